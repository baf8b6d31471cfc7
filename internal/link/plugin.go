package link

import (
	"context"
	"net/http"
)

// abandonable lets a request end with its context while a credential plugin hangs.
// client-go gives a plugin no context, so the goroutine that waits for one ends only with the plugin.
type abandonable struct{ next http.RoundTripper }

func (a abandonable) RoundTrip(req *http.Request) (*http.Response, error) {
	type answer struct {
		resp *http.Response
		err  error
	}
	ctx, answered := req.Context(), make(chan answer)
	go func() {
		resp, err := a.next.RoundTrip(req)
		select {
		case answered <- answer{resp, err}:
		case <-ctx.Done():
			if err == nil {
				_ = resp.Body.Close() // Nobody is left to tell.
			}
		}
	}()
	select {
	case got := <-answered:
		return got.resp, got.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
