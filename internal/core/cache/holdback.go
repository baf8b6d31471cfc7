package cache

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/internal/core/object"
)

// Holdback keeps the objects of outdated namespaces from an event handler, after a standby's takeover. Only that handler's goroutine may use it.
type Holdback struct {
	outdated []string
	held     object.Tree[struct{}]
	synced   bool
}

// NewHoldback returns one that holds all new objects until the first Release.
func NewHoldback() *Holdback {
	return &Holdback{outdated: []string{metav1.NamespaceAll}, held: object.NewTree[struct{}]()}
}

func (h *Holdback) isOutdated(obj *object.Stored) bool {
	return slices.Contains(h.outdated, metav1.NamespaceAll) || slices.Contains(h.outdated, obj.Key.Namespace)
}

// Hold reports whether it has taken the event. It takes none about an object that the handler has already.
func (h *Holdback) Hold(event Event) bool {
	obj := cmp.Or(event.New, event.Old)
	switch {
	case !h.isOutdated(obj) || event.Old != nil && h.held.Get(obj.Key).Stored == nil:
		return false
	case event.New == nil:
		h.held.Remove(obj.Key)
	default:
		h.held.Put(obj, struct{}{})
	}
	return true
}

// Release takes a result of Health.Cold, and adds the objects that are no longer outdated. It reports whether the outdated namespaces have changed.
func (h *Holdback) Release(ctx context.Context, cold Health, add func(Event)) bool {
	initial := !h.synced
	if h.synced = h.synced || cold.Synced; slices.Equal(h.outdated, cold.outdated) {
		return false
	}
	objects := h.held
	h.outdated, h.held = cold.outdated, object.NewTree[struct{}]()
	for obj := range objects.Objects {
		if event := (Event{New: obj, Initial: initial}); ctx.Err() == nil && !h.Hold(event) {
			runHandler(ctx, func() { add(event) })
		}
	}
	return true
}
