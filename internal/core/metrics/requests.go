package metrics

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// countDelay is ample time for client-go to count a request after its transport has returned.
const countDelay = time.Second

// DropLateRequests wraps a transport to server. A request that fails because ctx has ended is counted
// like any other, which would bring the server's series back for good. This drops them again.
func (m *Metrics) DropLateRequests(ctx context.Context, server *url.URL) func(http.RoundTripper) http.RoundTripper {
	return func(next http.RoundTripper) http.RoundTripper {
		return lateRequests{next, ctx, func() { time.AfterFunc(countDelay, m.UseServer(server)) }}
	}
}

type lateRequests struct {
	next      http.RoundTripper
	ctx       context.Context
	dropLater func()
}

func (l lateRequests) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := l.next.RoundTrip(req)
	if l.ctx.Err() != nil {
		l.dropLater()
	}
	return resp, err
}
