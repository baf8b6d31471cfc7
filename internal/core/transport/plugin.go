package transport

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"

	"k8s.io/client-go/rest"
)

// ErrPlugin marks a request that was never sent, since its login plugin failed or did not finish.
var ErrPlugin = errors.New("the login plugin")

// pluginName is empty if config has no plugin. It leaves out the arguments, which may hold a credential.
func pluginName(config *rest.Config) string {
	switch {
	case config.ExecProvider != nil:
		return config.ExecProvider.Command
	case config.AuthProvider != nil:
		return config.AuthProvider.Name
	default:
		return ""
	}
}

// pluginTransport is for a login plugin that client-go runs. It names one that is at fault, and lets a request end with its context while one hangs.
// client-go gives a plugin no context, so the goroutine that waits for one ends only with the plugin.
type pluginTransport struct {
	name string
	next http.RoundTripper
}

func (p pluginTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	type answer struct {
		resp *http.Response
		err  error
	}
	// client-go asks for a connection only once the plugin has given it credentials.
	var loggedIn atomic.Bool
	ctx := httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{GetConn: func(string) { loggedIn.Store(true) }})
	answered := make(chan answer)
	go func() {
		resp, err := p.next.RoundTrip(req.WithContext(ctx))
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
		if got.err != nil && !loggedIn.Load() && ctx.Err() == nil {
			// client-go passes the plugin's standard error on, and keeps no copy.
			return nil, fmt.Errorf("%w %s failed: %w; what it said is on standard error", ErrPlugin, p.name, got.err)
		}
		return got.resp, got.err
	case <-ctx.Done():
		if !loggedIn.Load() {
			return nil, fmt.Errorf("%w %s has not finished: %w; run it by hand to see what it waits for", ErrPlugin, p.name, context.Cause(ctx))
		}
		return nil, context.Cause(ctx)
	}
}
