package transport

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ErrRefused marks a probe that the server answered by turning the credentials down.
var ErrRefused = errors.New("the server refused the credentials")

var errNotKubernetes = errors.New("the server is not a Kubernetes API server: it answers /api with some other page, as a web console would")

const (
	// maxProbeBody bounds what a probe reads from a server that is not what it should be.
	maxProbeBody = 64 << 10
	// pluginTimeouts is how many of a probe's timeouts a login plugin gets by default.
	pluginTimeouts = 6
)

// Probe checks that an API server answers and accepts the credentials. The time that a login plugin takes is not part of timeout.
//
// On a slow link a probe can wait behind a large list. So one that times out while other responses are arriving has passed.
func (p *Pool) Probe(ctx context.Context, timeout time.Duration) error {
	before := p.received.Load()
	err := p.probe(ctx, timeout)
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, ErrPlugin) && ctx.Err() == nil && p.received.Load() > before {
		return nil
	}
	return err
}

func (p *Pool) probe(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	deadline := time.AfterFunc(timeout, func() { cancel(timeoutError(timeout)) })
	defer deadline.Stop()
	if p.hasPlugin {
		limit := cmp.Or(p.PluginTimeout, pluginTimeouts*timeout)
		defer time.AfterFunc(limit, func() { cancel(timeoutError(limit)) }).Stop()
		// The plugin runs before the request, and again after a 401.
		deadline.Stop()
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			GetConn: func(string) { deadline.Reset(timeout) }, GotFirstResponseByte: func() { deadline.Stop() },
		})
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, p.probeURL, http.NoBody)
	if err != nil {
		return fmt.Errorf("building the probe: %w", err)
	}
	resp, err := p.transport.RoundTrip(req)
	if err != nil {
		return causeOr(ctx, err)
	}
	if p.hasPlugin {
		deadline.Reset(timeout)
	}
	// The body stays out of errors: a proxy's error page may repeat the request's credentials.
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxProbeBody))
	if err := errors.Join(err, resp.Body.Close()); err != nil {
		return causeOr(ctx, err)
	}
	answer := fmt.Sprintf("%d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	switch resp.StatusCode {
	case http.StatusOK:
		var page metav1.APIVersions
		if json.Unmarshal(body, &page) != nil || page.Kind != "APIVersions" && len(page.Versions) == 0 {
			return errNotKubernetes
		}
		return nil
	case http.StatusTooManyRequests: // A busy server is alive, and dropping its watches would add to its load.
		return nil
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("%w (%s)", ErrRefused, answer)
	default:
		return fmt.Errorf("the server answered %s", answer)
	}
}
