package cache

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/kube/content"
)

// effect is what a write has done to an object, as one informer sees it.
type effect int

const (
	effectUnknown effect = iota
	// effectPresent means that the watch will bring the write's version.
	effectPresent
	// effectAbsent means that the object is gone, or outside the informer's scope.
	effectAbsent
	// effectDeleting means that it is gone or terminating.
	effectDeleting
	// effectBound means that it is a Pod that has a node.
	effectBound
)

// write is a write that the server has accepted. Its version is empty if no event will have it.
type write struct {
	Identity
	effect effect
	// reused is true if the store has another state under the same version.
	reused bool
	// created is true for a create. Any other write may have changed nothing, and then its version is older than the write.
	created bool
	// maybeOutOfScope is true for a delete that may have no event.
	maybeOutOfScope bool
	// hasFinalizers is true for a delete that has left its object in place.
	hasFinalizers bool
	// gracePeriod, if set, is the longest with which a terminating object shows the write.
	gracePeriod *int64

	began, ended tick
	// Reads that begin after since must show the write. It is ended, or earlier if the write also stands for earlier ones.
	since tick
	// due is when reads stop waiting for the event.
	due time.Time
	// held is whether the store has had the object since the write began. A state that had the write's effect beforehand does not count.
	held bool
}

// observe reports whether a change to the write's object is that write, or is known to come after it.
func (w *write) observe(change Identity) bool {
	w.held = w.held || change.UID == w.UID
	return w.Version != "" && (change == w.Identity || content.CompareVersions(change.Version, w.Version) > 0)
}

// shownBy reports whether the store has taken a delete, an eviction or a binding, which have no version. With selectors, an object
// that the store has lost may only have left them for a while, so the write stays pending.
func (w *write) shownBy(current *object.Stored, selective bool) bool {
	switch {
	case w.Version != "" || !w.held || w.effect == effectUnknown || w.effect == effectPresent:
		return false
	case current == nil:
		if !w.hasFinalizers {
			w.effect = effectAbsent
		}
		return !selective
	default:
		return current.UID != w.UID || w.hasEffect(current)
	}
}

// hasEffect reports whether an object is terminating or bound, as the write has left it.
func (w *write) hasEffect(current *object.Stored) bool {
	switch {
	case w.effect == effectDeleting && current.Deleting:
		obj := current.Shared()
		grace := ptr.Deref(obj.GetDeletionGracePeriodSeconds(), 0)
		// A Pod that goes at once is first marked with a grace period of 0.
		return (len(obj.GetFinalizers()) > 0 || grace > 0) && grace <= ptr.Deref(w.gracePeriod, grace)
	case w.effect == effectBound:
		return hasNode(current.Shared())
	default:
		return false
	}
}

func hasNode(obj client.Object) bool {
	switch pod := obj.(type) {
	case *corev1.Pod:
		return pod.Spec.NodeName != ""
	case *unstructured.Unstructured:
		node, _, err := unstructured.NestedString(pod.Object, "spec", "nodeName")
		return err == nil && node != ""
	default:
		return false
	}
}
