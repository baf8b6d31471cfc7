package search_test

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/test/internal/await"
)

// askBackend goes straight to OpenSearch, and requires a success.
func askBackend[T any](t require.TestingT, method, path, body string) (answer T) {
	request, err := http.NewRequestWithContext(context.Background(), method, backend.URL+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	page, err := io.ReadAll(response.Body)
	require.NoError(t, errors.Join(err, response.Body.Close()))
	require.Less(t, response.StatusCode, http.StatusMultipleChoices, "%s", page)
	require.NoError(t, json.Unmarshal(page, &answer))
	return answer
}

type hit struct {
	ID     string         `json:"_id"`
	Source content.Fields `json:"_source"`
}

func documents(t require.TestingT, index, query string) []hit {
	askBackend[struct{}](t, http.MethodPost, "/"+index+"/_refresh", "")
	return askBackend[struct{ Hits struct{ Hits []hit } }](t, http.MethodPost, "/"+index+"/_search", `{"size":10000,"query":`+query+`}`).Hits.Hits
}

func (r *fixture) documents(t require.TestingT, index string) []hit {
	return documents(t, index, r.expand(`{"terms":{"cluster":["$east","$west"]}}`))
}

func nameOf(document hit) string {
	return fmt.Sprint(document.Source["cluster"], "/", content.Map(document.Source, "metadata")["name"])
}

func (r *fixture) awaitIndexed(index string, want ...string) {
	r.Helper()
	await.That(r, func(c *assert.CollectT) {
		var names []string
		for _, document := range r.documents(c, index) {
			names = append(names, r.shorten(nameOf(document)))
		}
		assert.ElementsMatch(c, want, names)
	})
}

func store(secret string, addresses ...string) string {
	return fmt.Sprintf(`backendStore: {openSearch: {addresses: ["%s"], secretRef: {namespace: $ns, name: %s}}}`, strings.Join(addresses, `", "`), secret)
}

func secret(name, values string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: $ns, name: %s}, stringData: {%s}}", name, values)
}

// plainStore is OpenSearch itself, with an empty Secret.
func (r *fixture) plainStore() string {
	r.hub.apply(secret("anonymous", ""))
	return store("anonymous", backend.URL)
}

// backendProxy is a proxy for OpenSearch. It adds the TLS and the passwords that the test build lacks, and injects faults.
type backendProxy struct {
	*httptest.Server

	mu        sync.Mutex
	intercept func(w http.ResponseWriter, r *http.Request, body []byte) (answered bool)
}

func newBackendProxy(t *testing.T) *backendProxy {
	target, err := url.Parse(backend.URL)
	require.NoError(t, err)
	f, forward, silent := &backendProxy{}, httputil.NewSingleHostReverseProxy(target), log.New(io.Discard, "", 0)
	f.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		f.mu.Lock()
		intercept := f.intercept
		f.mu.Unlock()
		if err == nil && (intercept == nil || !intercept(w, r, body)) {
			forward.ServeHTTP(w, r)
		}
	}))
	f.Config.ErrorLog, forward.ErrorLog = silent, silent
	f.StartTLS()
	t.Cleanup(func() {
		f.CloseClientConnections()
		f.Close()
	})
	return f
}

func (f *backendProxy) authority() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.Certificate().Raw}))
}

func (f *backendProxy) set(intercept func(w http.ResponseWriter, r *http.Request, body []byte) (answered bool)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.intercept = intercept
}

// requireAuth makes the proxy ask for a password. Its refusal repeats the credentials, as a careless proxy might.
func (f *backendProxy) requireAuth(user, password string) {
	f.set(func(w http.ResponseWriter, r *http.Request, _ []byte) bool {
		gotUser, got, _ := r.BasicAuth()
		if gotUser != user || got != password {
			http.Error(w, "wrong password "+got, http.StatusUnauthorized)
		}
		return gotUser != user || got != password
	})
}
