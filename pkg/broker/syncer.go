package broker

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/dynamic"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/cache"

	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/broker/internal/endpoint"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

// Syncer syncs objects between one member and the broker. It is safe for concurrent use, and runs once.
type Syncer struct {
	local, broker                   *endpoint.Endpoint
	localNamespace, brokerNamespace string
	clusterID                       string
	scheme                          *runtime.Scheme
	namespaces                      cache.SharedInformer
	workers                         int
	gracePeriod                     time.Duration
	logger                          logr.Logger
	metrics                         *syncerMetrics
	connections                     []*connection
	pipelines                       []*pipeline
	watches                         watches

	goroutines goroutine.Group
	stopped    chan struct{} // closed when the syncer is told to stop

	mu       sync.Mutex
	ctx      context.Context // nil until it starts
	stop     context.CancelCauseFunc
	stopCh   <-chan struct{}
	launches []func() // put off until it starts
}

// NewSyncer checks config and probes the broker. A broker that is down or refuses the credentials is no error, since
// the syncer keeps trying; one whose certificate is not trusted is. Any other error names the field that is wrong.
func NewSyncer(config SyncerConfig) (*Syncer, error) {
	s, err := newSyncer(config)
	if err != nil {
		return nil, fmt.Errorf("broker syncer: %w", err)
	}
	return s, nil
}

func newSyncer(config SyncerConfig) (*Syncer, error) {
	config.Scheme = cmp.Or(config.Scheme, clientscheme.Scheme)
	config.BrokerNamespace = cmp.Or(config.BrokerNamespace, os.Getenv(namespaceVariable))
	s := &Syncer{
		local:          &endpoint.Endpoint{Name: "the local cluster", Annotation: wire.BrokerSourceAnnotation, WatchTimeout: config.WatchTimeout},
		broker:         &endpoint.Endpoint{Name: "the broker", Annotation: wire.LocalSourceAnnotation, WatchTimeout: config.WatchTimeout},
		localNamespace: config.LocalNamespace, brokerNamespace: config.BrokerNamespace, clusterID: config.LocalClusterID,
		scheme: config.Scheme, namespaces: config.NamespaceInformer, workers: cmp.Or(config.Workers, defaultWorkers),
		gracePeriod: cmp.Or(config.GracePeriod, defaultGracePeriod), logger: config.Logger, stopped: make(chan struct{}),
	}
	s.watches.syncer = s
	if s.clusterID != "" {
		s.local.Name = transport.Describe(s.clusterID)
	}
	directions, err := config.directions(s.local, s.broker)
	if err != nil {
		return nil, err
	}
	if err := s.connect(config); err != nil {
		return nil, err
	}
	if s.metrics, err = newSyncerMetrics(config.Registerer, cmp.Or(config.Name, config.LocalClusterID)); err != nil {
		return nil, inField("Registerer", err)
	}
	if err := s.assemble(directions, config.Name); err != nil {
		return nil, err
	}
	return s, s.registerCounters(config)
}

// assemble builds the pipelines. It creates the mirrors of sources first, so that the target indexes can share them.
func (s *Syncer) assemble(directions []direction, name string) (err error) {
	for _, l := range directions {
		p := &pipeline{
			direction: l, syncer: s, sources: s.watches.exactly(l.from), series: s.metrics.pipeline(l.directionLabel(), kindName(l.from.GVK)),
			sourceTemplate: wire.Source{Kind: l.from.GVK.GroupKind().String(), Syncer: name},
			records:        map[wire.Key]*record{}, failing: map[wire.Key]*record{}, targetIndexes: map[schema.GroupVersionKind]*targetIndex{},
			unlocated: 1, located: make(chan struct{}), refilled: map[string]time.Time{}, cleaned: utilcache.NewExpiring(),
		}
		if name == "" {
			if p.sourceTemplate.Scope, err = scopeDigest(directions, l); err != nil {
				return err
			}
		}
		s.pipelines = append(s.pipelines, p)
	}
	for _, p := range s.pipelines {
		p.siblings = slices.DeleteFunc(slices.Clone(s.pipelines), func(other *pipeline) bool { return other.up != p.up })
		first := p.targetIndexFor(p.toKinds[0])
		if len(p.toKinds) > 1 && p.toKinds[1] != p.toKinds[0] {
			s.launch(func() { p.findCopiesOfBrokerKind(first) })
		}
	}
	return nil
}

// scopeDigest is a digest of everything that the syncer selects of l's kind in l's direction.
func scopeDigest(directions []direction, l direction) (string, error) {
	var scopes []string
	for _, other := range directions {
		if other.up == l.up && other.from.GVK.GroupKind() == l.from.GVK.GroupKind() {
			scopes = append(scopes, fmt.Sprintf("%q %q %q %q", other.from.Namespace, other.from.Labels, other.from.Fields, other.toNamespace))
		}
	}
	slices.Sort(scopes)
	digest, err := content.DigestOf(slices.Compact(scopes))
	return hex.EncodeToString(digest[:6]), err
}

// Ready returns nil while the syncer runs and all of its watches follow their servers.
// Otherwise it says which do not and why, wrapping the server's error. The failure of an object does not count.
func (s *Syncer) Ready() error {
	s.mu.Lock()
	ctx := s.ctx
	s.mu.Unlock()
	switch {
	case ctx == nil:
		return errors.New("the syncer has not been started")
	case ctx.Err() != nil:
		return errStopped
	}
	var errs []error
	for _, m := range s.watches.all() {
		errs = append(errs, watchError(m))
	}
	return errors.Join(errs...)
}

// GetBrokerClient returns the client for the broker.
func (s *Syncer) GetBrokerClient() dynamic.Interface { return s.broker.Client }

// GetLocalClient returns the client for the local cluster.
func (s *Syncer) GetLocalClient() dynamic.Interface { return s.local.Client }

// GetBrokerNamespace returns the namespace that holds the copies.
func (s *Syncer) GetBrokerNamespace() string { return s.brokerNamespace }
