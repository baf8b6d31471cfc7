package apiclient_test

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/internal/app/search/apiclient"
)

func TestTheTokenFollowsNoRedirect(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		assert.Fail(t, "the redirect was followed", r.Header.Get("Authorization"))
	}))
	defer elsewhere.Close()
	redirector := httptest.NewTLSServer(http.RedirectHandler(elsewhere.URL, http.StatusFound))
	defer redirector.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: redirector.Certificate().Raw})

	api, err := apiclient.New(&rest.Config{BearerToken: "token"}, redirector.URL, authority, rest.NoWarnings{})
	require.NoError(t, err)
	_, err = api.List(t.Context(), apiclient.Query{Resource: corev1.SchemeGroupVersion.WithResource("pods")}, 0, "")
	require.ErrorContains(t, err, "302")
	_, err = api.Discovery.ServerGroups()
	require.ErrorContains(t, err, "302")

	_, err = apiclient.New(&rest.Config{BearerToken: "token"}, elsewhere.URL, nil, rest.NoWarnings{})
	require.ErrorContains(t, err, "must be an https URL")
}
