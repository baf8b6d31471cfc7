package transport

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	// bulkTimeout is above the minute after which an API server gives up on a list by itself.
	bulkTimeout = 90 * time.Second
	// minWatchAge is above the second under which client-go takes a watch's end for a fault, and lists again.
	minWatchAge = 1100 * time.Millisecond
	// minCredentials keeps a toy token such as "a" from blotting out the page.
	minCredentials = 8
	// maxErrorPage has room for a Status that quotes the largest object.
	maxErrorPage = 8 << 20
)

type bulkKey struct{}

// Bulk marks the requests made with ctx as ones that may carry a whole collection, and need longer.
func Bulk(ctx context.Context) context.Context { return context.WithValue(ctx, bulkKey{}, true) }

// send makes a request that was counted on s. It stays counted until its body is closed.
func (s *Pool) send(req *http.Request, timeout time.Duration) (*http.Response, error) {
	if req.Context().Value(bulkKey{}) != nil {
		timeout = max(timeout, bulkTimeout)
	}
	began := time.Now()
	ctx, cancel := context.WithCancelCause(req.Context())
	deadline := time.AfterFunc(timeout, func() { cancel(timeoutError(timeout)) })
	ignoreClose := context.AfterFunc(s.open, func() { cancel(context.Cause(s.open)) })
	done := func() {
		deadline.Stop()
		ignoreClose()
		cancel(nil)
		s.count(-1)
	}

	resp, err := s.transport.RoundTrip(req.WithContext(ctx))
	if err == nil && resp.StatusCode >= http.StatusBadRequest {
		err = hideCredentials(resp)
	}
	if err != nil {
		err = causeOr(s.open, causeOr(ctx, err))
		done()
		return nil, err
	}
	body := &responseBody{ReadCloser: resp.Body, ctx: ctx, session: s, done: sync.OnceFunc(done)}
	resp.Body = body

	query := req.URL.Query()
	body.watch = query.Get("watch") == "true"
	if resp.StatusCode == http.StatusOK && (body.watch || query.Get("follow") == "true") {
		deadline.Stop()
	}
	if body.watch {
		body.ignoreRetirement = context.AfterFunc(s.current, func() {
			select {
			case <-time.After(minWatchAge - time.Since(began)):
				cancel(errRetired)
			case <-ctx.Done():
			}
		})
	}
	return resp, nil
}

// hideCredentials blots the request's credentials out of an error page. A proxy's may
// repeat them, and client-go quotes the page in its error, which goes on into logs and Events.
func hideCredentials(resp *http.Response) error {
	if resp.Request == nil {
		return nil
	}
	_, credentials, _ := strings.Cut(resp.Request.Header.Get("Authorization"), " ")
	if len(credentials) < minCredentials {
		return nil
	}
	page, err := io.ReadAll(io.LimitReader(resp.Body, maxErrorPage))
	if err := errors.Join(err, resp.Body.Close()); err != nil {
		return err
	}
	// The length stays the same, which a page in protobuf needs.
	page = bytes.ReplaceAll(page, []byte(credentials), bytes.Repeat([]byte("*"), len(credentials)))
	resp.Body = io.NopCloser(bytes.NewReader(page))
	return nil
}

type responseBody struct {
	io.ReadCloser
	ctx              context.Context
	session          *Pool
	done             func()
	watch            bool
	ignoreRetirement func() bool
}

func (b *responseBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	switch {
	case err == nil || err == io.EOF:
		return n, err
	case b.watch && (b.ctx.Err() != nil || b.session.open.Err() != nil):
		// To its client, a watch that we ended looks like one that the server ended.
		return n, io.EOF
	default:
		return n, causeOr(b.session.open, causeOr(b.ctx, err))
	}
}

func (b *responseBody) Close() error {
	defer b.done()
	if b.watch {
		b.ignoreRetirement()
	}
	return b.ReadCloser.Close()
}
