package chaos_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"math/rand/v2"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/skein/skein/pkg/events"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

const (
	// Several workers, and hooks that take a while, give hooks the chance to overlap.
	workers     = 3
	longestWork = 60 * time.Millisecond
	maxBackoff  = time.Second
	// One hook in failureOdds fails, so that retries are always under way.
	failureOdds = 10
)

var (
	errHookFailure = errors.New("injected failure")
	errHookPanic   = errors.New("injected panic")
)

// hooks are a controller's. They write each start and end to the journal.
type hooks struct {
	sending sync.Mutex
	journal *json.Encoder

	mu          sync.Mutex
	hookFault   map[string]hookFault
	changed     chan struct{} // closed and replaced when hookFault changes
	connections map[string]context.Context
}

func newHooks(journal io.Writer) *hooks {
	return &hooks{
		journal: json.NewEncoder(journal), hookFault: map[string]hookFault{},
		changed: make(chan struct{}), connections: map[string]context.Context{},
	}
}

func (h *hooks) addTo(ctx context.Context, w *multicluster.Watcher, sharded bool) error {
	w.RegisterClusterHandler(h)
	if sharded {
		isCanary := predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetName() == canaryName })
		return errors.Join(addLoop[*corev1.Secret](ctx, h, w, finalizerLoop), addLoop[*corev1.ConfigMap](ctx, h, w, holdingLoop, isCanary))
	}
	return errors.Join(
		addLoop[*corev1.ConfigMap](ctx, h, w, loop{reconciling, configMaps}),
		addLoop[*corev1.Secret](ctx, h, w, loop{reconciling, secrets}),
		addLoop[*unstructured.Unstructured](ctx, h, w, loop{reconciling, widgets}),
		addLoop[*Gadget](ctx, h, w, loop{reconciling, gadgets}),
		addHandlers[*corev1.ConfigMap](ctx, h, w, loop{watching, configMaps}),
		addHandlers[*corev1.Secret](ctx, h, w, loop{watching, secrets}),
	)
}

func addLoop[T client.Object](ctx context.Context, h *hooks, w *multicluster.Watcher, l loop, predicates ...predicate.Predicate) error {
	all := reconcile.Hooks[T]{
		Reconcile: func(ctx context.Context, cluster string, obj T) (reconcile.Result, error) {
			return reconcile.Result{}, h.runOn(ctx, entry{Hook: hookReconcile, Loop: l, Cluster: cluster}, obj)
		},
		Deleted: func(ctx context.Context, cluster string, req reconcile.Request) error {
			return h.run(ctx, entry{Hook: hookDeleted, Loop: l, Cluster: cluster, Name: req.Name})
		},
		ClusterRemoved: h.clusterRemoved(l),
	}
	if l.Role == finalizing {
		all.FinalizerName, all.Finalize = finalizerName, objectHook[T](h, l, hookFinalize)
	}
	opts := reconcile.Options{GVK: l.Kind.gvk(), Workers: workers, MaxBackoff: maxBackoff}
	return reconcile.NewLoop[T](l.String(), w, opts).Add(ctx, all, predicates...)
}

func addHandlers[T client.Object](ctx context.Context, h *hooks, w *multicluster.Watcher, l loop) error {
	return events.NewWatcher[T](l.String(), w, events.Options{Workers: workers, MaxBackoff: maxBackoff}).Add(ctx, events.Handlers[T]{
		Create: objectHook[T](h, l, hookCreate),
		Delete: objectHook[T](h, l, hookDelete),
		Update: func(ctx context.Context, cluster string, old, updated T) error {
			return h.runOn(ctx, entry{Hook: hookUpdate, Loop: l, Cluster: cluster, OldVersion: intactStateOf(old).Version}, updated)
		},
		ClusterRemoved: h.clusterRemoved(l),
	})
}

func objectHook[T client.Object](h *hooks, l loop, name hook) func(context.Context, string, T) error {
	return func(ctx context.Context, cluster string, obj T) error {
		return h.runOn(ctx, entry{Hook: name, Loop: l, Cluster: cluster}, obj)
	}
}

func (h *hooks) clusterRemoved(l loop) func(context.Context, string) error {
	return func(_ context.Context, cluster string) error {
		e := entry{Hook: hookClusterRemoved, Loop: l, Cluster: cluster}
		h.note(e)
		e.Ended = true
		h.note(e)
		return nil
	}
}

// intactStateOf ends the process on a damaged object. An error or a panic would only be retried.
func intactStateOf(obj client.Object) state {
	s, err := stateOf(obj)
	if err != nil {
		log.Fatalf("a hook got a damaged object: %v: %+v", err, obj)
	}
	return s
}

func (h *hooks) runOn(ctx context.Context, e entry, obj client.Object) error {
	e.Name, e.State = obj.GetName(), intactStateOf(obj)
	return h.run(ctx, e)
}

func (h *hooks) run(ctx context.Context, e entry) error {
	e.HookFault, _ = h.hookFaultOf(e.Cluster)
	h.note(e)
	e.Ended, e.Failed = true, true
	defer func() { h.note(e) }()
	err := h.work(ctx, e)
	e.Failed = err != nil
	return err
}

func (h *hooks) work(ctx context.Context, e entry) error {
	if e.Loop.Role == holding {
		<-ctx.Done()
		return context.Cause(ctx)
	}
	if e.HookFault == panics {
		panic(errHookPanic)
	}
	for current, changed := h.hookFaultOf(e.Cluster); current == blocks; current, changed = h.hookFaultOf(e.Cluster) {
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	select {
	case <-time.After(rand.N(longestWork)):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if rand.N(failureOdds) == 0 {
		return errHookFailure
	}
	return nil
}

func (h *hooks) AddCluster(ctx context.Context, cluster string, _ manager.Manager) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.connections[cluster] = ctx
	h.note(entry{Hook: hookAddCluster, Cluster: cluster, Ended: true})
}

func (h *hooks) RemoveCluster(cluster string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	e := entry{Hook: hookRemoveCluster, Cluster: cluster, Ended: true}
	if ctx, ok := h.connections[cluster]; ok {
		cause := context.Cause(ctx)
		e.HandedOver = errors.Is(cause, multicluster.ErrHandedOver) || errors.Is(cause, multicluster.ErrShutdown)
	}
	delete(h.connections, cluster)
	h.note(e)
}

func (h *hooks) setHookFault(cluster string, s hookFault) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.hookFault[cluster] = s
	close(h.changed)
	h.changed = make(chan struct{})
}

func (h *hooks) hookFaultOf(cluster string) (current hookFault, changed <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.hookFault[cluster], h.changed
}

func (h *hooks) note(e entry) {
	e.At = time.Now()
	h.send(message{Entry: &e})
}

// send does not buffer, so a kill loses nothing that a hook has done.
func (h *hooks) send(m message) {
	h.sending.Lock()
	err := h.journal.Encode(m)
	h.sending.Unlock()
	if err != nil {
		log.Fatalf("writing the journal: %v", err)
	}
}
