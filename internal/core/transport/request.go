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
	// minCredentials keeps a toy token such as "a" from masking all of the page.
	minCredentials = 8
	// maxErrorPage has room for a Status that quotes the largest object.
	maxErrorPage = 8 << 20
)

type bulkKey struct{}

// Bulk marks the requests made with ctx as ones that may carry a whole collection. Each may take as long as it makes progress.
func Bulk(ctx context.Context) context.Context { return context.WithValue(ctx, bulkKey{}, true) }

type drainKey struct{}

// OnDrain has drained called before a watch that was made with the result is ended for a rotation, so that its client can tell that from a fault.
func OnDrain(ctx context.Context, drained func()) context.Context {
	return context.WithValue(ctx, drainKey{}, drained)
}

// send makes a request that was counted on p. It stays counted until its body is closed.
func (p *Pool) send(req *http.Request, timeout time.Duration) (*http.Response, error) {
	bulk := req.Context().Value(bulkKey{}) != nil
	if bulk {
		timeout = max(timeout, bulkTimeout)
	}
	began := time.Now()
	ctx, cancel := context.WithCancelCause(req.Context())
	deadline := time.AfterFunc(timeout, func() { cancel(timeoutError(timeout)) })
	ignoreClose := context.AfterFunc(p.open, func() { cancel(context.Cause(p.open)) })
	done := func() {
		deadline.Stop()
		ignoreClose()
		cancel(nil)
		p.count(-1)
	}

	resp, err := p.transport.RoundTrip(req.WithContext(ctx))
	if err == nil && resp.StatusCode >= http.StatusBadRequest {
		err = hideCredentials(resp)
	}
	if err != nil {
		err = causeOr(p.open, causeOr(ctx, err))
		done()
		return nil, err
	}
	body := &responseBody{ReadCloser: resp.Body, ctx: ctx, pool: p, done: sync.OnceFunc(done)}
	resp.Body = body

	query := req.URL.Query()
	body.watch = query.Get("watch") == "true"
	if resp.StatusCode == http.StatusOK && (body.watch || query.Get("follow") == "true") {
		deadline.Stop()
	} else if bulk {
		body.progressed = func() { deadline.Reset(timeout) }
	}
	if body.watch {
		body.unhookDrain = context.AfterFunc(p.current, func() {
			select {
			case <-time.After(minWatchAge - time.Since(began)):
				if drained, ok := ctx.Value(drainKey{}).(func()); ok && p.open.Err() == nil {
					drained()
				}
				cancel(errDrained)
			case <-ctx.Done():
			}
		})
	}
	return resp, nil
}

// hideCredentials masks the request's credentials in an error page. A proxy's may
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
	ctx         context.Context
	pool        *Pool
	done        func()
	progressed  func() // may be nil
	watch       bool
	unhookDrain func() bool
}

func (b *responseBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if n > 0 {
		b.pool.received.Add(int64(n))
		if b.progressed != nil {
			b.progressed()
		}
	}
	switch {
	case err == nil || err == io.EOF:
		return n, err
	case b.watch && (b.ctx.Err() != nil || b.pool.open.Err() != nil):
		// To its client, a watch that we ended looks like one that the server ended.
		return n, io.EOF
	default:
		return n, causeOr(b.pool.open, causeOr(b.ctx, err))
	}
}

func (b *responseBody) Close() error {
	defer b.done()
	if b.watch {
		b.unhookDrain()
	}
	return b.ReadCloser.Close()
}
