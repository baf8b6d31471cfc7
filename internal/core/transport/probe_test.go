package transport_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/internal/core/transport"
)

// answer is a server that gives each request a body.
type answer func(*http.Request) io.Reader

func (a answer) RoundTrip(req *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(a(req))}, nil
}

func poolOn(t *testing.T, server answer) *transport.Pool {
	pool, err := transport.NewPool(t.Context(), &rest.Config{Host: "http://server", WrapTransport: func(http.RoundTripper) http.RoundTripper { return server }})
	require.NoError(t, err)
	return pool
}

// trickle gives a byte a second, and then nothing until its request ends.
type trickle struct {
	req  *http.Request
	left int
}

func (r *trickle) Read([]byte) (int, error) {
	var next <-chan time.Time
	if r.left--; r.left >= 0 {
		next = time.After(time.Second)
	}
	select {
	case <-next:
		return 1, nil
	case <-r.req.Context().Done():
		return 0, r.req.Context().Err()
	}
}

func TestOnlyAnAPIServerPassesTheProbe(t *testing.T) {
	for page, passes := range map[string]bool{
		`{"kind":"APIVersions","versions":["v1"]}`: true, `{"versions":["v1"]}`: true,
		"<html>Sign in</html>": false, `{"status":"ok"}`: false, "": false,
	} {
		err := poolOn(t, func(*http.Request) io.Reader { return strings.NewReader(page) }).Probe(t.Context(), time.Minute)
		if passes {
			assert.NoError(t, err, page)
		} else {
			assert.ErrorContains(t, err, "not a Kubernetes API server", page)
		}
	}
}

func TestConnectionIsAliveWhileAListMakesProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const length = 600
		pool := poolOn(t, func(req *http.Request) io.Reader { return &trickle{req, map[string]int{"/list": length}[req.URL.Path]} })
		req, err := http.NewRequestWithContext(transport.Bulk(t.Context()), http.MethodGet, "http://server/list", http.NoBody)
		require.NoError(t, err)
		resp, err := transport.New("east", pool, 20*time.Second, func() {}).RoundTrip(req)
		require.NoError(t, err)
		defer func() { assert.NoError(t, resp.Body.Close()) }()
		read := make(chan int64)
		go func() {
			n, err := io.Copy(io.Discard, resp.Body)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			read <- n
		}()

		require.NoError(t, pool.Probe(t.Context(), 5*time.Second))
		assert.EqualValues(t, length, <-read, "the list fails only once it has stalled")
		require.ErrorIs(t, pool.Probe(t.Context(), 5*time.Second), context.DeadlineExceeded)
	})
}
