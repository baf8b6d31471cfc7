package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlcluster "sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/kube/origin"
	"github.com/skein/skein/internal/kube/trim"
	"github.com/skein/skein/internal/util/goroutine"
)

// Options say how a fleet connects to its members. Package multicluster explains the numbers and gives their defaults.
type Options struct {
	// Hub gives the members' managers their controller options and webhook server. It is nil for a fleet with no hub.
	Hub manager.Manager
	// Configure, if set, edits a copy of each registration's Config.
	Configure func(cluster string, config *rest.Config) error
	// Client is for the members' clients. It has nothing that belongs to one cluster.
	Client client.Options

	ProbeInterval, ProbeTimeout, RequestTimeout, WatchTimeout time.Duration

	QPS   float32
	Burst int

	// CacheSettings says what is cached of a kind. namespaces are the registration's.
	CacheSettings func(cluster string, namespaces []string, k kind.Kind) cache.Settings
	// AddIndexes is called with each new cache, and a context that ends with it.
	AddIndexes func(ctx context.Context, c *cache.Cache) error
}

// Connection is a member's manager, from a successful probe until the member is removed or pointed at another server.
// It lasts through outages and rotations.
type Connection struct {
	Cluster string
	// Context ends with the connection, or when the cluster begins to leave. Its cause says why.
	Context context.Context
	Manager manager.Manager

	member   *Member
	provider string
	// open ends with the connection.
	open             context.Context
	cancel, stopWork context.CancelCauseFunc

	// Only the member's goroutine uses these.
	transport *transport.Transport
	cache     *cache.Cache
	inUse     Registration // whose credentials last passed a probe

	// member.mu guards these. Their keys are subscriptions' names, and other sources of problems.
	problems   map[string]Problem
	working    sets.Set[string]
	onRecovery map[string]func()
	listStuck  map[string]func() []StuckObject
}

func (m *Member) newConnection() *Connection {
	c := &Connection{
		Cluster: m.name, member: m, problems: map[string]Problem{}, working: sets.New[string](),
		onRecovery: map[string]func(){}, listStuck: map[string]func() []StuckObject{},
	}
	c.open, c.cancel = context.WithCancelCause(m.ctx)
	c.Context, c.stopWork = context.WithCancelCause(c.open)
	return c
}

// open builds a connection on pool and hands it to the subscriptions. It makes no request.
func (m *Member) open(registration Registration, pool *transport.Pool) (err error) {
	c := m.newConnection()
	c.provider = registration.Provider
	c.inUse, c.transport = registration, transport.New(m.name, pool, m.fleet.Options.RequestTimeout, m.probeNow.Raise)
	if c.Manager, err = c.newManager(); err != nil {
		c.close(err)
		return fmt.Errorf("building the manager: %w", err)
	}
	m.setConnection(c)
	return nil
}

func (c *Connection) newManager() (manager.Manager, error) {
	ctx, f := c.open, c.member.fleet
	config, err := c.transport.Config(c.inUse.Config)
	if err != nil {
		return nil, err
	}
	server, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	config.Wrap(origin.StripTransport)
	config.Wrap(f.Metrics.DropLateRequests(ctx, server))
	if qps := f.Options.QPS; qps > 0 {
		// Without a shared limiter, client-go would give each kind its own.
		config.QPS, config.Burst = qps, cmp.Or(f.Options.Burst, int(math.Ceil(float64(qps))))
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(config.QPS, config.Burst)
	}
	inner, err := ctrlcluster.New(config, func(o *ctrlcluster.Options) {
		o.Scheme, o.Logger = f.Scheme, logr.FromContextOrDiscard(ctx)
		o.MapperProvider, o.NewCache, o.NewClient = cache.NewMapper, c.newCache, cache.NewClient
		if o.Client = f.Options.Client; o.Client.Cache != nil {
			o.Client.Cache = new(*o.Client.Cache) // controller-runtime puts this member's cache into it.
		}
	})
	if err != nil {
		return nil, err
	}

	mgr := &memberManager{
		Cluster: inner, hub: f.Options.Hub, connection: c, cache: c.cache, view: c.cache,
		client: origin.Strip(trim.Client{Client: inner.GetClient(), TransformOf: c.cache.TransformOf}),
		ctx:    c.Context, goroutines: &goroutine.Group{}, added: &atomic.Int64{},
	}
	releaseSeries, done := f.Metrics.UseServer(server), f.beginWork(c.Cluster)
	cleanUp := func() {
		mgr.goroutines.Wait()
		// The cache runs by itself, so Start is needed only for what it stops when it returns.
		if err := inner.Start(ctx); err != nil {
			logr.FromContextOrDiscard(ctx).Error(err, "Cannot stop the manager")
		}
		done()
		releaseSeries()
	}
	if !f.goroutines.AfterFunc(ctx, cleanUp) {
		cleanUp() // The fleet has closed, which has ended ctx.
	}
	return mgr, nil
}

// newCache builds the connection's cache.
func (c *Connection) newCache(config *rest.Config, given ctrlcache.Options) (_ ctrlcache.Cache, err error) {
	f, namespaces := c.member.fleet, c.inUse.Namespaces
	series := f.Metrics.Cache(c.Cluster)
	context.AfterFunc(c.open, series.Delete)
	c.cache, err = cache.New(c.open, config, cache.Options{
		Cluster: c.Cluster, Scheme: given.Scheme, Mapper: given.Mapper, HTTPClient: given.HTTPClient,
		ReadTimeout: f.Options.RequestTimeout, WatchTimeout: f.Options.WatchTimeout, Report: c.Report, RequestProbe: c.member.probeNow.Raise,
		Settings: func(k kind.Kind) cache.Settings { return f.Options.CacheSettings(c.Cluster, namespaces, k) },
		Count:    func(k kind.Kind, change int) { series.Add(k.GVK.GroupKind().String(), change) },
	})
	if err != nil {
		return nil, err
	}
	return c.cache, f.Options.AddIndexes(c.open, c.cache)
}

// Contested reports whether the name may turn out to be another provider's, and so another server's.
func (c *Connection) Contested() bool {
	contested := c.member.fleet.Contested
	return contested != nil && contested(c.Cluster, c.provider)
}

// Cache returns the member's cache. It is nil after SetLocal, whose manager has its own.
func (c *Connection) Cache() *cache.Cache { return c.cache }

// use moves the connection to a new pool, and has whatever failed on the old one try again.
func (c *Connection) use(pool *transport.Pool, registration Registration) {
	c.transport.Use(pool)
	c.inUse = registration
	c.cache.Retry()
	c.member.mu.Lock()
	callbacks := slices.Collect(maps.Values(c.onRecovery))
	c.member.mu.Unlock()
	for _, callback := range callbacks {
		callback()
	}
}

func (c *Connection) close(cause error) {
	c.cancel(cause)
	c.transport.Drop(cause)
}

// Report records source's problem, in place of any other. With no reason, it records that there is none. It does not block.
func (c *Connection) Report(source, reason, message string) {
	c.member.mu.Lock()
	defer c.member.mu.Unlock()
	c.reportLocked(source, reason, message)
}

func (c *Connection) reportLocked(source, reason, message string) {
	old := c.problems[source]
	switch reason {
	case "":
		delete(c.problems, source)
	case old.Reason:
		c.problems[source] = Problem{Source: source, Reason: reason, Message: message, Since: old.Since}
	default:
		c.problems[source] = Problem{Source: source, Reason: reason, Message: message, Since: time.Now()}
	}
	if reason != old.Reason || message != old.Message {
		c.member.publishLocked()
	}
}
