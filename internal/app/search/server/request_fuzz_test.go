package server

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Every refusal is the client's fault, and the namespace in the path is the one that is searched.
func FuzzParseRequest(f *testing.F) {
	f.Add("api/v1/namespaces/shop/pods", "labelSelector=a+in+(b)&fieldSelector=metadata.namespace%3Dother&limit=5&cluster=a&cluster=b")
	f.Add("apis/apps/v1/deployments/web", "text=a+b&watch=true&resourceVersion=7&timeoutSeconds=1")
	f.Add("api/v1/namespaces/shop", "continue=eyJWZXJzaW9uIjoxfQ")
	f.Add("apis", "%zz")
	f.Fuzz(func(t *testing.T, path, query string) {
		for _, namespace := range []string{"", "shop"} {
			full := Path + "/" + path
			if namespace != "" {
				full = Path + "/api/v1/namespaces/shop/pods"
			}
			req, err := parseRequest(&http.Request{Method: http.MethodGet, URL: &url.URL{Path: full, RawQuery: query}})
			if err != nil {
				require.True(t, apierrors.IsBadRequest(err) || apierrors.IsNotFound(err), err)
				continue
			}
			require.GreaterOrEqual(t, req.options.Limit, int64(0))
			if namespace != "" {
				require.Equal(t, namespace, req.query.Namespace)
			}
		}
	})
}

func FuzzContinueToken(f *testing.F) {
	for _, seed := range []string{`{"Version":1}`, `{"After":{"Cluster":"east","Namespace":"a","Name":"b"},"Version":18446744073709551615}`, `{"Version":0}`, "null"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, token := range []string{text, base64.RawURLEncoding.EncodeToString([]byte(text))} {
			var first, second cursor
			if first.decode(token) != nil {
				continue
			}
			require.NotZero(t, first.Version)
			again, err := first.encode()
			require.NoError(t, err)
			require.NoError(t, second.decode(again))
			require.Equal(t, first, second)
		}
	})
}
