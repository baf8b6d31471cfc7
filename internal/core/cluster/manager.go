package cluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"sync/atomic"

	"github.com/go-logr/logr"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlcluster "sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
)

// memberManager is a member's manager.Manager. Where controller-runtime's stops everything
// when one runnable fails, this one reports the failure and carries on.
type memberManager struct {
	ctrlcluster.Cluster
	hub        manager.Manager // may be nil
	client     client.Client
	connection *Connection
	cache      *cache.Cache
	view       ctrlcache.Cache
	ctx        context.Context
	goroutines *goroutine.Group
	added      *atomic.Int64
}

var errHubOnly = errors.New("a member's manager serves no endpoints; add this to the hub's manager")

// ManagerUntil returns a view of the connection's manager whose runnables and event handlers stop when ctx ends.
// After SetLocal it returns the manager itself.
func (c *Connection) ManagerUntil(ctx context.Context) manager.Manager {
	m, ok := c.Manager.(*memberManager)
	if !ok {
		return c.Manager
	}
	limited := *m
	limited.ctx, limited.view = ctx, cache.Until(ctx, DeferEvents(m.cache))
	return &limited
}

func (m *memberManager) GetCache() ctrlcache.Cache { return m.view }
func (m *memberManager) GetClient() client.Client  { return m.client }

func (m *memberManager) fleet() *Fleet { return m.connection.member.fleet }

// Add starts r at once or, if r needs that, when the replica leads.
func (m *memberManager) Add(r manager.Runnable) error {
	if kind.IsNil(r) {
		return fmt.Errorf("cluster %q: the runnable is nil", m.connection.Cluster)
	}
	source := fmt.Sprintf("runnable %d", m.added.Add(1))
	started := m.ctx.Err() == nil && m.goroutines.Go(func() {
		ctx, cancel := context.WithCancel(m.ctx)
		defer cancel()
		instrument(ctx, r, m.connection)
		err := goroutine.Recover(func() error { return m.startRunnable(ctx, r) })
		if err == nil || m.ctx.Err() != nil && errors.Is(err, context.Canceled) {
			return
		}
		logging.From(ctx).Error("Runnable failed", goroutine.LogFields(err)...)
		m.connection.Report(source, ReasonRunnableFailed, fmt.Sprintf("it stopped, and will run again with the next connection: %v", err))
		context.AfterFunc(m.ctx, func() { m.connection.Report(source, "", "") })
	})
	if !started {
		return fmt.Errorf("cluster %q: the manager has stopped: %w", m.connection.Cluster, context.Cause(m.ctx))
	}
	return nil
}

func (m *memberManager) Start(context.Context) error {
	return fmt.Errorf("cluster %q: the watcher has started this manager already", m.connection.Cluster)
}

// Elected is closed from the start, except on a warm standby.
func (m *memberManager) Elected() <-chan struct{} { return m.fleet().Elected() }

func (m *memberManager) GetControllerOptions() config.Controller {
	var options config.Controller
	if m.hub != nil {
		options = m.hub.GetControllerOptions()
	}
	options.Logger = m.GetLogger()
	options.SkipNameValidation = new(true)
	options.RecoverPanic = new(true)
	// A controller that times out cannot be started again, and its kind may be installed at any time.
	options.CacheSyncTimeout = math.MaxInt64
	if m.fleet().Standby() {
		// The hub's own controllers may run on every replica by default. A member's does so only if it asks to.
		options.NeedLeaderElection = nil
		// Only the view from ManagerUntil defers events. Without that, a warm-up would queue them without a bound.
		options.EnableWarmup = new(m.view != ctrlcache.Cache(m.cache))
	}
	return options
}

func (m *memberManager) GetLogger() logr.Logger { return logr.FromContextOrDiscard(m.ctx) }

// GetWebhookServer returns the hub's. With no hub it returns one that never starts, since it cannot fail.
func (m *memberManager) GetWebhookServer() webhook.Server {
	if m.hub == nil {
		m.GetLogger().Error(nil, "A watcher with no hub serves no webhooks")
		return webhook.NewServer(webhook.Options{})
	}
	return m.hub.GetWebhookServer()
}

func (m *memberManager) GetConverterRegistry() conversion.Registry {
	if m.hub == nil {
		return conversion.NewRegistry()
	}
	return m.hub.GetConverterRegistry()
}

func (*memberManager) AddHealthzCheck(string, healthz.Checker) error { return errHubOnly }
func (*memberManager) AddReadyzCheck(string, healthz.Checker) error  { return errHubOnly }

func (*memberManager) AddMetricsServerExtraHandler(string, http.Handler) error { return errHubOnly }
