package multicluster

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/url"
	"slices"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	ctrlcluster "sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/kube/origin"
	"github.com/skein/skein/internal/kube/trim"
	"github.com/skein/skein/internal/util/goroutine"
)

// connection is a manager on a link, from a cluster's first successful probe.
type connection struct {
	*cluster.Connection
	link  *transport.Transport
	cache *cache.Cache
	// inUse is the claim whose credentials last passed a probe.
	inUse claim
}

// connect builds a manager on session and hands it to the subscribers. It makes no request.
func (m *member) connect(c claim, session *transport.Pool) (*connection, error) {
	conn := &connection{Connection: m.NewConnection(), inUse: c}
	conn.link = transport.New(m.Name, session, m.watcher.opts.RequestTimeout, m.suspect.Raise)
	mgr, err := conn.newManager(m.watcher)
	if err != nil {
		conn.close(err)
		return nil, fmt.Errorf("building the manager: %w", err)
	}
	conn.Open(mgr)
	return conn, nil
}

func (conn *connection) newManager(w *Watcher) (manager.Manager, error) {
	ctx, namespaces := conn.Context, conn.inUse.Namespaces
	config, err := conn.link.Config(conn.inUse.Config)
	if err != nil {
		return nil, err
	}
	server, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	config.Wrap(origin.StripTransport)
	if qps := w.opts.QPS; qps > 0 {
		// Without a shared limiter, client-go would give each kind its own.
		config.QPS, config.Burst = qps, cmp.Or(w.opts.Burst, int(math.Ceil(float64(qps))))
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(config.QPS, config.Burst)
	}

	cached := w.fleet.Metrics.Cache(conn.Cluster)
	context.AfterFunc(ctx, cached.Delete)
	inner, err := ctrlcluster.New(config, func(o *ctrlcluster.Options) {
		o.Scheme, o.Logger = w.opts.Scheme, logr.FromContextOrDiscard(ctx)
		o.MapperProvider = cache.NewMapper
		o.NewCache = func(config *rest.Config, given ctrlcache.Options) (_ ctrlcache.Cache, err error) {
			conn.cache, err = cache.New(ctx, config, cache.Options{
				Cluster: conn.Cluster, Scheme: given.Scheme, Mapper: given.Mapper, HTTPClient: given.HTTPClient,
				ReadTimeout: w.opts.RequestTimeout,
				Settings:    func(k kind.Kind) cache.Settings { return w.policy.settings(conn.Cluster, namespaces, k) },
				Count:       func(k kind.Kind, change int) { cached.Add(k.GVK.GroupKind().String(), change) },
			})
			if err != nil {
				return nil, err
			}
			return conn.cache, w.policy.govern(ctx, conn.cache)
		}
	})
	if err != nil {
		return nil, err
	}

	mgr := &memberManager{
		Cluster: inner, hub: w.hub, connection: conn.Connection, cache: conn.cache, view: conn.cache,
		client: origin.Strip(trim.Client{Client: inner.GetClient(), TransformOf: conn.cache.TransformOf}),
		ctx:    ctx, goroutines: &goroutine.Group{}, added: &atomic.Int64{},
	}
	forget, vacate := w.fleet.Metrics.UseServer(server), w.fleet.Occupy(conn.Cluster)
	// Until the end, starting the cluster would only wait: its cache runs by itself. What is left is its clean-up.
	w.goroutines.AfterFunc(ctx, func() {
		mgr.goroutines.Wait()
		if err := inner.Start(ctx); err != nil {
			logr.FromContextOrDiscard(ctx).Error(err, "Cannot stop the manager")
		}
		vacate()
		forget()
	})
	return mgr, nil
}

// serves reports whether c, from the same Secret, can take effect on the connection, or needs a new one.
func (conn *connection) serves(c claim) bool {
	return c.Config.Host == conn.inUse.Config.Host && slices.Equal(c.Namespaces, conn.inUse.Namespaces)
}

func (conn *connection) close(cause error) {
	conn.Close(cause)
	conn.link.Drop(cause)
}
