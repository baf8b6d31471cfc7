package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	"github.com/skein/skein/internal/kube/lifetime"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// ReasonConfigureFailed is exported and explained by package multicluster.
const ReasonConfigureFailed = "ConfigureFailed"

var errConfigure = errors.New("option Configure")

// configureCall is one call of Options.Configure.
type configureCall struct {
	given *rest.Config
	// done is closed once config and err may be read.
	done   chan struct{}
	config *rest.Config
	err    error
}

// configure returns the registration with what Options.Configure makes of its Config. That is called once for each Config, unless it fails.
func (m *Member) configure(ctx context.Context, r Registration) (Registration, error) {
	opts := m.fleet.Options
	if opts.Configure == nil {
		return r, nil
	}
	call := m.configureCall
	if call == nil || !sameConfig(call.given, r.Config) {
		call = &configureCall{given: r.Config, done: make(chan struct{}), config: CopyConfig(r.Config)}
		m.configureCall = call
		// Nothing can cancel the call, so neither the probes nor a removal wait for its end.
		go func() {
			defer close(call.done)
			call.err = goroutine.Recover(func() error { return opts.Configure(m.name, call.config) })
		}()
	}
	select {
	case <-call.done:
	case <-time.After(opts.ProbeTimeout):
		return r, fmt.Errorf("%w has not returned within %v", errConfigure, opts.ProbeTimeout)
	case <-ctx.Done():
		return r, context.Cause(ctx)
	}
	if call.err != nil {
		m.configureCall = nil
		logging.From(ctx).Error("Configure failed; it will be retried", goroutine.LogFields(call.err)...)
		return r, fmt.Errorf("%w failed: %w", errConfigure, call.err)
	}
	if call.config.BearerToken != r.Config.BearerToken || !bytes.Equal(call.config.CertData, r.Config.CertData) {
		r.Issued, r.Expires = lifetime.Of(call.config)
	}
	r.unconfigured, r.Config = r.Config, call.config
	return r, nil
}
