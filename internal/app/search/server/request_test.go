package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func parse(t *testing.T, path string) (*request, error) {
	return parseRequest(httptest.NewRequestWithContext(t.Context(), http.MethodGet, Path+path, nil))
}

// What is searched must never be wider than what the hub is asked about.
func TestARequestSearchesWhatItAsksPermissionFor(t *testing.T) {
	for path, want := range map[string]string{
		"/api/v1/pods":         `list pods / in ""`,
		"/api/v1/pods?watch=1": `watch pods / in ""`,
		"/api/v1/pods?fieldSelector=metadata.namespace%3Da":           `list pods / in "a"`,
		"/apis/apps/v1/namespaces/a/deployments/web":                  `get deployments a/web in "a"`,
		"/api/v1/namespaces/a/pods?fieldSelector=metadata.name%3Dweb": `list pods a/web in "a"`,
		"/api/v1/namespaces/a":                                        `get namespaces a/a in ""`,
		"/api/v1/namespaces/a/namespaces":                             `list namespaces a/ in "a"`,
		"/api/v1/namespaces/a/namespaces/b":                           `get namespaces a/b in "a"`,
	} {
		req, err := parse(t, path)
		require.NoError(t, err, path)
		var confined string
		if req.query.Fields != nil {
			confined, _ = req.query.Fields.RequiresExactMatch("metadata.name")
		}
		assert.Equal(t, req.attributes.Name, confined, path)
		got := fmt.Sprintf("%s %s %s/%s in %q", req.attributes.Verb, req.attributes.Resource, req.attributes.Namespace, req.attributes.Name, req.query.Namespace)
		assert.Equal(t, want, got, path)
	}
}

func TestNoParameterIsIgnored(t *testing.T) {
	token, err := cursor{Version: 1}.encode()
	require.NoError(t, err)
	for query, want := range map[string]string{
		"limit=-1":                            "cannot be negative",
		"limit=many":                          "many",
		"text=a&text=b":                       "text is given twice",
		"cluster=":                            "cluster is empty",
		"resourceVersion=abc":                 "resourceVersion: it is not",
		"resourceVersionMatch=Exact":          `no parameter "resourceVersionMatch"`,
		"watch=true&continue=" + token:        "continue goes with neither",
		"resourceVersion=1&continue=" + token: "continue goes with neither",
		"includeObject=all":                   "includeObject must be None, Metadata or Object",
		"text=%zz":                            "invalid URL escape",
	} {
		_, err := parse(t, "/api/v1/pods?"+query)
		require.ErrorContains(t, err, want, query)
		assert.EqualValues(t, http.StatusBadRequest, statusOf(err).Code, query)
	}
}
