package translation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/skein/skein/internal/core/applier"
	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/util/goroutine"
)

var (
	errUncached      = errors.New("the server has it and the cache does not, so it could not be pruned after a restart; widen the cache's scope to the outputs")
	errClusterScoped = errors.New("its kind has no namespaces")
)

// attempt is one turn of a writer at an output. It has copies of all that it needs, so it works without the lock.
type attempt struct {
	*connection
	write
	at  ref
	key Key
	// cached is nil if the cache has no such output.
	cached *object.Stored

	// same is the result of compare and verify, and written that of apply.
	same, written bool
}

func (c *connection) writeOutput(ctx context.Context, at ref) workqueue.Outcome {
	t := c.t
	t.mu.Lock()
	o := at.find()
	if o == nil || !o.write().due() || at.unwritable() != nil {
		t.mu.Unlock()
		return workqueue.Outcome{}
	}
	w, seen := o.write(), o.obj
	if w.running = true; w.record == nil && (w.action == apply || w.action == prune) {
		w.record = &applier.OutputRecord{}
	}
	a := &attempt{connection: c, write: *w, at: at, key: o.key.key}
	if w.differs = false; o.exists() {
		a.cached = seen
	}
	t.mu.Unlock()

	err := goroutine.Recover(func() error { return a.run(ctx) })

	t.mu.Lock()
	defer t.unlock()
	if w.running = false; o.write() != w || w.changes != a.changes || ctx.Err() != nil {
		return workqueue.Outcome{} // Whatever took its place has been queued, and the next connection queues all.
	}
	if err != nil {
		return a.failed(ctx, o, o.obj != seen, err)
	}
	return a.succeeded(o, o.obj != seen)
}

func (a *attempt) run(ctx context.Context) error {
	switch a.action {
	case compare:
		a.same = a.cached != nil && content.Same(a.before.Shared(), a.cached.Shared(), a.at.kind.applied)
		return nil
	case prune:
		return a.prune(ctx)
	default:
		return a.apply(ctx)
	}
}

// applied picks the fields that an apply may have set.
func (out *Output) applied(fields content.Fields) content.Fields {
	picked, metadata := content.Body(fields), maps.Clone(content.Map(fields, "metadata"))
	for _, name := range []string{"resourceVersion", "generation", "managedFields"} {
		delete(metadata, name)
	}
	if picked["metadata"] = metadata; out.status {
		picked["status"] = fields["status"]
	}
	return picked
}

func (a *attempt) apply(ctx context.Context) error {
	t, out := a.t, a.at.kind
	obj, err := a.desired.object()
	if err != nil {
		return err
	}
	request := applier.Output{
		Object: obj, GVK: out.kind.GVK, Status: out.status, MayReplace: a.mayReplace,
		Labels:      map[string]string{NameLabel: t.name, applier.ClusterLabel: a.at.cluster},
		Annotations: map[string]string{KeyAnnotation: formatKey(a.key), SourcesAnnotation: a.desired.sources},
	}
	if out.recreate {
		request.Recreate = func(existing metav1.Object) bool {
			cluster, own := t.marked(labels.Set(existing.GetLabels()))
			return own && cluster == a.at.cluster
		}
	}
	if a.differs && a.cached != nil && !a.cached.Deleting {
		if done, err := a.applier.ApplyChange(ctx, a.record, request, a.cached.UID); done {
			a.written = err == nil
			return err
		}
	}
	var cached client.Object
	if a.cached != nil {
		cached = a.cached.Shared()
	} else if namespaced, err := apiutil.IsGVKNamespaced(out.kind.GVK, a.applier.Client.RESTMapper()); err != nil {
		return err
	} else if !namespaced && obj.GetNamespace() != "" {
		return errClusterScoped
	}
	if a.action == verify {
		if cached != nil {
			a.same, err = request.Matches(cached)
		}
		return err
	}
	// A new record goes by the desired fields alone, and would miss a key that someone has added to a map such as a Service's selector.
	if a.before != nil && cached != nil && !content.Same(a.before.Shared(), cached, content.Body) {
		a.record.Invalidate()
	}
	uid, _ := a.record.Last()
	request.ExpectAbsent = uid == "" && a.failure == nil
	result, err := a.applier.ApplyOutput(ctx, a.record, request, cached)
	a.written = result.Written
	if err == nil && cached == nil && !a.written && !a.appliedAt.IsZero() && time.Since(a.appliedAt) >= recheckAfter {
		return errUncached
	}
	return err
}

func (a *attempt) mayReplace(existing metav1.Object) error {
	switch cluster, own := a.t.marked(labels.Set(existing.GetLabels())); {
	case !own && !a.at.kind.overwrite:
		return ErrNotOwned
	case !own && a.desired.isInput:
		return errIsInput
	case own && cluster != a.at.cluster && a.t.fleet.Member(cluster) != nil:
		return fmt.Errorf("it is also an output for %s, which is the same server", transport.Describe(cluster))
	default:
		return nil
	}
}

func (a *attempt) prune(ctx context.Context) error {
	uid, version := a.record.Last()
	if a.cached != nil && a.cached.Deleting || a.cached == nil && uid == "" {
		return nil
	}
	// The cache may not have it yet.
	if a.cached != nil {
		uid, version = a.cached.UID, a.cached.Version
	}
	obj := applier.Ref{GVK: a.at.kind.kind.GVK, Key: a.at.name}.Object()
	obj.SetUID(uid)
	obj.SetResourceVersion(version)
	_, err := a.applier.Delete(ctx, &a.record.Record, obj)
	if apierrors.IsConflict(err) {
		return nil // It has changed, and the cache is about to show whether it is still an output.
	}
	return err
}

// succeeded needs t.mu. changed is whether the cache has shown a change meanwhile.
func (a *attempt) succeeded(o *output, changed bool) workqueue.Outcome {
	t, w := a.t, o.write()
	switch {
	case changed && (a.action == compare || a.action == verify && o.exists()):
		return workqueue.Outcome{Again: true}
	case a.action == compare && a.same:
		t.endWrite(o)
	case a.action == compare:
		t.enqueue(a.key)
	case a.action == verify && !o.exists():
		t.enqueue(a.key)
		t.drop(o)
	case a.action == verify:
		if t.endWrite(o); a.same {
			t.setHeld(o, false)
			o.set(confirmed|tried, true)
			o.digest = a.desired.digest
			t.enqueue(a.key) // Its statuses may have been held with the output.
		}
	case a.action == prune && !o.exists():
		t.drop(o)
	case a.action == prune:
		if t.setFailure(&w.failure, nil); !o.obj.Deleting {
			return workqueue.Outcome{Again: changed, After: recheckAfter}
		}
	default:
		return a.awaitCache(o, changed)
	}
	return workqueue.Outcome{}
}

// awaitCache keeps the write until the cache shows it, so that its event is not taken for someone else's change.
func (a *attempt) awaitCache(o *output, changed bool) workqueue.Outcome {
	w := o.write()
	if a.written && (w.before != nil || !w.appliedAt.IsZero()) {
		w.keepUntil = time.Now().Add(applier.ResetAfter)
	}
	if w.before = nil; w.appliedAt.IsZero() {
		w.appliedAt = time.Now()
	}
	if w.uid, w.version = a.record.Last(); w.shownBy(o.obj) {
		a.t.settle(o)
		return workqueue.Outcome{After: max(time.Until(w.keepUntil), 0)}
	}
	return workqueue.Outcome{Again: changed && !w.newerThan(o.obj), After: recheckAfter}
}

// failed needs t.mu.
func (a *attempt) failed(ctx context.Context, o *output, changed bool, err error) workqueue.Outcome {
	t := a.t
	if errors.Is(err, errClusterScoped) {
		a.at.kind.clusterScoped.Store(true)
		t.enqueue(a.key)
		return workqueue.Outcome{}
	}
	// The next event of the object is a reason to try again, unless it shows what the cache had lacked.
	if w := o.write(); !errors.Is(err, errUncached) {
		w.uid = ""
	}
	t.setResult(o, err)
	if damped, is := errors.AsType[applier.DampedError](err); is {
		return workqueue.Outcome{After: damped.Delay}
	}
	if isWaiting(err) {
		return workqueue.Outcome{Again: changed}
	}
	logFailure(ctx, err, zap.Stringer("output", a.at))
	return workqueue.Outcome{Retry: true}
}
