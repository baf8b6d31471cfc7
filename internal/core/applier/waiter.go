package applier

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/watch"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/logging"
)

const (
	minCheckDelay = time.Second
	maxCheckDelay = 10 * time.Second
	// maxWait ends a wait that nobody needs any more. Whoever still does applies again, which renews it.
	maxWait = 5 * time.Minute
)

// Waiter tells when the objects that wait on one cluster are worth another attempt. It is safe for concurrent use.
//
// A Writer that has one sends nothing more for a namespace that the server has refused. The Waiter watches
// the Namespaces meanwhile if it may, and otherwise makes dry runs, which need no other permission than the write.
type Waiter struct {
	ctx   context.Context
	wake  func(namespace string)
	queue *workqueue.Queue[Ref]
	// openWatch is nil if there is only a client.
	openWatch func(context.Context) (watch.Interface, error)

	mu sync.Mutex
	// waits has a namespace under a Ref with no kind and no name.
	waits map[Ref]wait
	// watch is nil unless a namespace is waited for.
	watch *namespaceWatch
}

type wait struct {
	// isOver is nil once the wait has ended. It is kept until its next check, so that one that is renewed keeps its backoff, and is not logged again.
	isOver func(context.Context) bool
	// since is when it began or was renewed.
	since time.Time
	// delayed is set once the first check has been put off.
	delayed bool
}

// namespaceWatch is guarded by Waiter.mu.
type namespaceWatch struct {
	stop  context.CancelFunc
	waits int
	// active are the namespaces that can be written to. It is nil while no watch is open.
	active sets.Set[string]
}

// NewWaiter returns a waiter that works until ctx ends. mgr is the cluster's manager, or nil.
// wake is called with the namespace of each wait that has ended, and must not block.
func NewWaiter(ctx context.Context, mgr manager.Manager, wake func(namespace string)) *Waiter {
	w := &Waiter{ctx: ctx, wake: wake, waits: map[Ref]wait{}}
	w.queue = workqueue.New(ctx, workqueue.Options{Workers: workers, Backoff: workqueue.Backoff{Min: minCheckDelay, Max: maxCheckDelay}}, w.check)
	if mgr != nil {
		// An informer that RBAC forbids would make the cluster Degraded.
		w.openWatch = func(ctx context.Context) (watch.Interface, error) {
			core, err := coreclient.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
			if err != nil {
				return nil, err
			}
			return core.Namespaces().Watch(ctx, metav1.ListOptions{})
		}
	}
	return w
}

// Poll waits for an object until isOver, which is called at intervals, reports true. It returns at once.
func (w *Waiter) Poll(ref Ref, isOver func(context.Context) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.addLocked(ref, isOver)
}

func (w *Waiter) addLocked(ref Ref, isOver func(context.Context) bool) (isNew bool) {
	earlier, found := w.waits[ref]
	if earlier.isOver == nil {
		w.waits[ref] = wait{isOver: isOver, since: time.Now(), delayed: found}
	}
	if !found {
		w.queue.Add(ref)
	}
	return !found
}

func namespaceRef(name string) Ref { return Ref{Key: client.ObjectKey{Namespace: name}} }

func (w *Waiter) waitsFor(namespace string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.waits[namespaceRef(namespace)].isOver != nil
}

// refusedForNamespace reports whether err is a server's answer to a create in namespace, which is missing or terminating.
func refusedForNamespace(err error, namespace string) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(err) {
		details := status.ErrStatus.Details
		// A webhook may miss another namespace, and one with an invalid name will never exist.
		return details != nil && details.Group == "" && details.Kind == "namespaces" && details.Name == namespace && len(validation.IsDNS1123Label(namespace)) == 0
	}
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// waitForNamespace takes the object that c could not create.
func (w *Waiter) waitForNamespace(c client.Client, refused Ref) {
	namespace := refused.Key.Namespace
	isOver := func(ctx context.Context) bool {
		// A server checks the namespace before the object, so another refusal is a reason to try the write again.
		err := c.Create(ctx, Ref{GVK: refused.GVK, Key: client.ObjectKey{Namespace: namespace}}.Object(), client.DryRunAll)
		status, answered := errors.AsType[*apierrors.StatusError](err)
		return err == nil || answered && status.ErrStatus.Code < http.StatusTooManyRequests && !refusedForNamespace(err, namespace)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.addLocked(namespaceRef(namespace), isOver) {
		return
	}
	logging.From(w.ctx).Info("Outputs wait for a namespace that does not exist, or is being deleted", zap.String("namespace", namespace))
	if w.watch == nil {
		ctx, stop := context.WithCancel(w.ctx)
		w.watch = &namespaceWatch{stop: stop}
		if w.openWatch != nil {
			go w.follow(ctx, w.watch)
		}
	}
	w.watch.waits++
}

func (w *Waiter) check(ctx context.Context, ref Ref) workqueue.Outcome {
	w.mu.Lock()
	waiting := w.waits[ref]
	if waiting.isOver == nil {
		w.dropLocked(ref)
		w.mu.Unlock()
		return workqueue.Outcome{}
	}
	w.waits[ref] = wait{isOver: waiting.isOver, since: waiting.since, delayed: true}
	knownAbsent := ref.GVK.Empty() && w.watch.active != nil && !w.watch.active.Has(ref.Key.Namespace)
	w.mu.Unlock()

	if waiting.delayed && (time.Since(waiting.since) >= maxWait || !knownAbsent && waiting.isOver(ctx)) {
		w.mu.Lock()
		w.waits[ref] = wait{}
		w.mu.Unlock()
		w.wake(ref.Key.Namespace)
	}
	return workqueue.Outcome{Retry: true}
}

func (w *Waiter) dropLocked(ref Ref) {
	if _, found := w.waits[ref]; found && ref.GVK.Empty() {
		if w.watch.waits--; w.watch.waits == 0 {
			w.watch.stop()
			w.watch = nil
		}
	}
	delete(w.waits, ref)
}

// follow watches the Namespaces until ctx ends or that is forbidden. Dry runs take the place of a watch that is not open.
func (w *Waiter) follow(ctx context.Context, state *namespaceWatch) {
	_ = workqueue.Retry(ctx, workqueue.Backoff{Min: minCheckDelay}, nil, func(ctx context.Context) error { // The error is ctx's.
		err := w.watchOnce(ctx, state)
		logging.From(ctx).Debug("The watch of Namespaces has ended", zap.Error(err))
		if apierrors.IsForbidden(err) {
			return nil
		}
		return err
	})
}

func (w *Waiter) watchOnce(ctx context.Context, state *namespaceWatch) error {
	ctx, cancel := context.WithTimeout(ctx, maxWait) // A watch can go silent.
	defer cancel()
	events, err := w.openWatch(ctx)
	if err != nil {
		return err
	}
	defer events.Stop()
	setActive := func(active sets.Set[string]) {
		w.mu.Lock()
		defer w.mu.Unlock()
		state.active = active
	}
	// A watch from no version starts with an event for each object that exists.
	setActive(sets.New[string]())
	defer setActive(nil)
	for event := range events.ResultChan() {
		namespace, ok := event.Object.(*corev1.Namespace)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		w.mu.Lock()
		if state.active.Delete(namespace.Name); event.Type != watch.Deleted && namespace.DeletionTimestamp == nil {
			state.active.Insert(namespace.Name)
			w.queue.Add(namespaceRef(namespace.Name))
		}
		w.mu.Unlock()
	}
	return errors.New("it was closed")
}
