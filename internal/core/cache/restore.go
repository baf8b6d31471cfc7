package cache

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/skein/skein/internal/kube/content"
)

// checkHistory asks whether the server still has what the store was told. A restored server accepts a watch from a version
// in its future, and sends nothing. Its own version shows that, until other writes have raised it again.
// So it is asked for the objects that changed last.
//
// If an object may only have changed once more, the result is the change that the watch must now deliver.
func (r *Reflector[T]) checkHistory(ctx context.Context) (*expectedEvent, error) {
	for _, last := range r.history.nextCheck() {
		if expected, err := r.checkObject(ctx, last); expected != nil || err != nil {
			return expected, err
		}
	}
	return nil, nil
}

// checkObject compares an object on the server with last, which has no name if the store has never had one.
func (r *Reflector[T]) checkObject(ctx context.Context, last Identity) (*expectedEvent, error) {
	namespace, opts := r.Namespace, metav1.ListOptions{LabelSelector: r.Labels, FieldSelector: r.Fields, Limit: 1}
	if key := last.Key; key.Name != "" {
		namespace, opts = key.Namespace, r.optionsFor(key.Name)
	}
	var found Identity
	page, err := r.ListerWatcher.List(ctx, namespace, opts, func(received runtime.Object) error {
		id, err := identify(received)
		if last.Key.Name == "" || id.Key == last.Key {
			found = id
		}
		return err
	})
	switch {
	case apierrors.IsTooManyRequests(err):
		return nil, nil // A busy server is spared a list. The next renewal asks again.
	case err != nil:
		return nil, fmt.Errorf("%w: checking the server's history: %w", errRelist, err)
	case content.CompareVersions(page.GetResourceVersion(), r.version) < 0:
		return nil, r.noteRestore()
	case found.Version == last.Version:
		return nil, nil
	case found.Version == r.version || content.CompareVersions(found.Version, r.version) < 0:
		return nil, r.noteRestore()
	case last.Key.Name == "":
		return nil, nil
	default:
		return &expectedEvent{last: last, by: page.GetResourceVersion(), timer: time.NewTimer(overdueAfter)}, nil
	}
}

// optionsFor lists the object of one name, if the selectors match it.
func (r *Reflector[T]) optionsFor(name string) metav1.ListOptions {
	named := fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
	return metav1.ListOptions{LabelSelector: r.Labels, FieldSelector: strings.TrimSuffix(named+","+r.Fields, ",")}
}

func (r *Reflector[T]) noteRestore() error {
	r.restored = true
	return fmt.Errorf("%w: the server seems to have been restored from a backup", errRelist)
}

// expectedEvent is a change to one object that a list has shown and the watch has not. A nil one stands for none.
type expectedEvent struct {
	// last is the state that the store has.
	last Identity
	// by is the list's version. A watch that gets there without the change has another history than the store.
	by    string
	timer *time.Timer
}

func (o *expectedEvent) overdue() <-chan time.Time {
	if o == nil {
		return nil
	}
	return o.timer.C
}

// after returns what is still expected after an event, or reports that the watch has passed the change by.
func (o *expectedEvent) after(event watch.EventType, changed Identity, version string) (left *expectedEvent, skipped bool) {
	if o == nil {
		return nil, false
	}
	if event != watch.Bookmark && changed.Key == o.last.Key {
		// Another object under that name, with no deletion before it, is from another history.
		return nil, o.last.Version != "" && changed.UID != o.last.UID
	}
	o.timer.Reset(overdueAfter)
	return o, content.CompareVersions(version, o.by) > 0
}

// errIfOutstanding is the error of a watch that ends.
func (o *expectedEvent) errIfOutstanding() error {
	if o == nil {
		return nil
	}
	return fmt.Errorf("%w: the watch ended before a change to %s came", errRelist, o.last.Key)
}
