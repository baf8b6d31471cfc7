package courier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/apply"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/revision"
)

// calmAfter is how long a copy must go without a repair for the next to be made at once. Sooner ones are spaced like retries.
const calmAfter = 2 * workqueue.DefaultMaxBackoff

// receipt is what the server made of the last apply, with its defaults and its webhooks' changes.
type receipt struct {
	uid     types.UID
	version string
	body    content.Digest
}

func applied() Outcome {
	return Outcome{State: placement.StateApplied, Observation: engine.Observation{Current: true}}
}

func (t *trip) apply(ctx context.Context) (Outcome, error) {
	var stranger *unstructured.Unstructured
	var err error
	// The cache holds only this hub's copies. A name that has been taken, or whose copy the cache has yet to show, is asked for.
	if t.live == nil && (t.receipt != nil || t.Started || t.last.State == placement.StateConflict) {
		stranger, err = t.look(ctx)
	}
	if err != nil {
		return Outcome{}, err
	}
	outcome, err := t.applyOver(ctx, stranger)
	if !apierrors.IsConflict(err) {
		return outcome, err
	}
	if stranger, err = t.look(ctx); err != nil {
		return Outcome{}, err
	}
	return t.applyOver(ctx, stranger)
}

func (t *trip) applyOver(ctx context.Context, stranger *unstructured.Unstructured) (Outcome, error) {
	if err := t.mayTake(stranger); err != nil {
		return Outcome{}, err
	}
	existing := cmp.Or(t.live, stranger)
	if t.live != nil && t.Replaces != "" && templateOf(t.live) == t.Replaces && t.gvk != namespaceKind {
		if err := t.delete(ctx); err != nil {
			return Outcome{}, err
		}
		return Outcome{State: placement.StateWaiting, Message: "the copy of the template's predecessor is being deleted"}, nil
	}
	if existing != nil && existing.GetDeletionTimestamp() != nil {
		t.after = workqueue.DefaultMaxBackoff // A stranger goes with no event.
		return Outcome{State: placement.StateWaiting, Message: "it is being deleted, and is made again when it has gone"}, nil
	}

	if existing == nil && (t.Started || t.receipt != nil && kinds.RunsOnce(t.Object)) {
		return Outcome{State: placement.StateHeld, Observation: engine.Observation{Finished: kinds.Vanished, Template: t.Template}}, nil
	}
	if t.live != nil && t.live.GetLabels()[retainedLabel] != "" {
		if err := t.patchMetadata(ctx, content.Fields{"labels": content.Fields{retainedLabel: nil}}); err != nil {
			return Outcome{}, err
		}
	}

	manifest := t.manifest(existing)
	if t.live != nil && t.holds(manifest) {
		return applied(), nil
	}
	if t.receipt != nil {
		if t.after = time.Until(t.repaired.Add(workqueue.Backoff{Min: minBackoff}.Delay(t.repairs))); t.after > 0 {
			return Outcome{State: placement.StateWaiting, Message: "something on the cluster keeps changing it, so its repairs are spaced out"}, nil
		}
		if time.Since(t.repaired) > calmAfter {
			t.repairs = 0
		}
		t.repairs, t.repaired = t.repairs+1, time.Now()
	}
	only := apply.Absent()
	if existing != nil && t.gvk == namespaceKind { // Its maker's annotation may just have been taken off.
		only = apply.Unchanged(existing)
	} else if existing != nil {
		only = apply.SameUID(existing)
	}
	if err := t.send(ctx, manifest, only); err != nil {
		return Outcome{}, err
	}
	return applied(), nil
}

func (t *trip) mayTake(stranger *unstructured.Unstructured) error {
	switch {
	case stranger == nil:
		return nil
	case stranger.GetUID() == t.Template:
		return conflict{errors.New("the object there is the template itself, since the cluster is the hub")}
	case t.Overwrite, t.gvk == namespaceKind && t.madeByHub(stranger):
		return nil
	case stranger.GetLabels()[HubLabel] != "":
		return conflict{fmt.Errorf("the object there belongs to the hub %s; set conflictResolution to Overwrite to take it", stranger.GetLabels()[HubLabel])}
	default:
		return conflict{errors.New("the cluster has an object of this name that skein did not make; set conflictResolution to Overwrite to take it")}
	}
}

func (t *trip) madeByHub(namespace *unstructured.Unstructured) bool {
	return namespace.GetAnnotations()[makerAnnotation] == t.opts.Hub
}

func (t *trip) manifest(existing *unstructured.Unstructured) *unstructured.Unstructured {
	obj := t.Object
	if kinds.Retains(t.gvk.GroupKind()) {
		obj = obj.DeepCopy()
		kinds.Retain(obj, existing)
	}
	// Later writes leave the replicas alone, or they would fight the member's autoscaler.
	if replicas := kinds.RetainedReplicas(obj); replicas != nil && *replicas < t.RaiseTo && t.receipt == nil {
		kinds.SetReplicas(obj, "", t.RaiseTo)
	}
	return marked(obj, t.opts.Hub, t.Template, t.gvk == namespaceKind && (existing == nil || t.madeByHub(existing)))
}

// holds reports whether applying manifest would change nothing. What the member has added is its own.
func (t *trip) holds(manifest *unstructured.Unstructured) bool {
	written := t.receipt != nil && t.receipt.uid == t.live.GetUID()
	if written && revision.Compare(t.live.GetResourceVersion(), t.receipt.version) <= 0 {
		return true
	}
	if !content.CoversMetadata(t.live, manifest) {
		return false
	}
	body := content.Body(t.live.Object)
	if content.Covers(body, content.Body(manifest.Object)) {
		return true
	}
	digest, err := content.DigestOf(body)
	return written && err == nil && digest == t.receipt.body
}

// send makes the namespace if it has to.
func (t *trip) send(ctx context.Context, manifest *unstructured.Unstructured, only apply.Precondition) error {
	applier := apply.Applier{Client: t.client, FieldManager: engine.FieldManager}
	write := func() (*unstructured.Unstructured, error) {
		t.writing("create and patch")
		return applier.Apply(ctx, manifest, only)
	}
	stored, err := write()
	if apierrors.IsNotFound(err) && t.key.Namespace != "" {
		if err = t.makeNamespace(ctx); err == nil {
			stored, err = write()
		}
	}
	if err != nil {
		return err
	}
	if t.Overwrite {
		if err := applier.OwnAlone(ctx, stored); err != nil {
			return fmt.Errorf("taking its fields over: %w", err)
		}
	}
	stored.SetManagedFields(nil)
	t.live, t.receipt = stored, &receipt{uid: stored.GetUID(), version: stored.GetResourceVersion()}
	t.receipt.body, err = content.DigestOf(content.Body(stored.Object))
	return err
}

var namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")

func (t *trip) makeNamespace(ctx context.Context) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: t.key.Namespace, Annotations: map[string]string{makerAnnotation: t.opts.Hub}}}
	t.writing("create the Namespace for")
	return client.IgnoreAlreadyExists(t.client.Create(ctx, namespace, client.FieldOwner(engine.FieldManager)))
}
