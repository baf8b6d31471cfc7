package server

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestAHubThatCannotBeAskedIsNotTheCallersFault(t *testing.T) {
	for name, hub := range map[string]http.HandlerFunc{
		"it forbids reviews": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) },
		"it hangs up":        func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		server := httptest.NewServer(hub)
		t.Cleanup(server.Close)
		// This skips the wait for a client CA.
		ended, end := context.WithCancel(t.Context())
		end()
		var running errgroup.Group
		g, err := newAccessChecker(ended, &running, kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}))
		require.NoError(t, err)
		require.NoError(t, running.Wait())

		r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, Path, nil)
		assert.EqualValues(t, http.StatusUnauthorized, statusOf(g.check(r, authorizer.AttributesRecord{})).Code, name)
		r.Header.Set("Authorization", "Bearer token")
		assert.EqualValues(t, http.StatusServiceUnavailable, statusOf(g.check(r, authorizer.AttributesRecord{})).Code, name)
	}
}
