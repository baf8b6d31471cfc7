package interop

import (
	"context"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/test/bench/internal/requests"
)

// member is a cluster whose syncer can be stopped, and started with either library.
type member struct {
	*fleettest.Cluster
	fleet *fleet
	// sources holds the member's own objects, and imports its copies of the other's.
	sources, imports location

	stop                      context.CancelFunc
	localWrites, brokerWrites journal
	synced                    *journal
}

func (m *member) start(lib library) {
	t := m.fleet.t
	ctx, stop := context.WithCancel(t.Context())
	synced := &journal{}
	m.stop, m.synced = stop, synced
	s := settings{
		local: recording(ctx, m.Config(), &m.localWrites), broker: recording(ctx, m.fleet.broker.cluster.Config(), &m.brokerWrites),
		clusterID: m.Name, sourceNamespace: m.sources.namespace, importNamespace: m.imports.namespace, brokerNamespace: m.fleet.broker.namespace,
		synced: func(obj runtime.Object) {
			if budget, ok := obj.(*policyv1.PodDisruptionBudget); ok {
				synced.add(budget.Name)
			}
		},
	}
	if m.fleet.scope == allNamespaces {
		s.sourceNamespace, s.selector = "", fleetLabel+"="+m.fleet.name
	}
	lib.start(t, ctx, s)
}

// recording notes all writes but those of barriers. It also cuts a stopped syncer off, since admiral's cannot be waited for.
func recording(ctx context.Context, config *rest.Config, writes *journal) *rest.Config {
	config.QPS = -1
	return requests.Tap(config, func(request *http.Request) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if name := path.Base(strings.TrimSuffix(request.URL.Path, "/status")); requests.IsWrite(request) && !isBarrier(name) {
			writes.add(request.Method + " " + request.URL.Path)
		}
		return nil
	})
}

// takeWrites returns the write requests to either server since the last call.
func (m *member) takeWrites() []string {
	return slices.Concat(m.localWrites.take(), m.brokerWrites.take())
}

// awaitSynced waits until the running syncer has dealt with each object. A barrier alone could overtake its first list.
func (m *member) awaitSynced(names ...string) {
	m.fleet.t.Helper()
	var seen []string
	require.EventuallyWithT(m.fleet.t, func(t *assert.CollectT) {
		seen = append(seen, m.synced.take()...)
		assert.Subset(t, seen, names)
	}, awaitTimeout, pollInterval)
}

type journal struct {
	mu      sync.Mutex
	entries []string
}

func (j *journal) add(entry string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, entry)
}

func (j *journal) take() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	taken := j.entries
	j.entries = nil
	return taken
}
