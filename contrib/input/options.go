package input

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/internal/objectset"
)

// KindOptions say what a snapshot holds of one kind.
type KindOptions struct {
	// ListOptions select by namespace and labels, which takes a look at every object of the kind.
	// The watcher's cache scopes select on the server, and cost a snapshot nothing.
	ListOptions []client.ListOption

	// Optional counts a cluster that does not serve the kind as having none of it, and not as missing. [NotServed] names those clusters.
	// From the first snapshot that sets it, the kind's absence no longer makes a cluster degraded or holds up readiness.
	Optional bool
}

// Option is the [KindOptions] of one kind. Make one with [For].
type Option struct {
	kind    objectset.Kind
	options KindOptions
}

// For applies options to the kind of T.
func For[T client.Object](options KindOptions) Option {
	return Option{objectset.KindOf[T](schema.GroupVersion{}), options}
}

// arrange returns the options of each of the groups.
func arrange(options []Option, groups objectset.Groups) ([]KindOptions, error) {
	byKind := make([]KindOptions, len(groups))
	for _, option := range options {
		n := groups.Index(option.kind)
		if n < 0 {
			return nil, fmt.Errorf("an option is for %s, which is not among the kinds", option.kind.GroupVersionKind().Kind)
		}
		byKind[n] = option.options
	}
	return byKind, nil
}

// narrow deletes from set what o does not select.
func (o KindOptions) narrow(set *objectset.Set) error {
	if len(o.ListOptions) == 0 {
		return nil
	}
	list := (&client.ListOptions{}).ApplyOptions(o.ListOptions)
	if list.FieldSelector != nil && !list.FieldSelector.Empty() || list.Limit != 0 || list.Continue != "" || list.Raw != nil {
		return errors.New("a snapshot selects by namespace and labels only; select fields with a scope on the watcher's cache")
	}
	for e := range set.All() {
		elsewhere := list.Namespace != "" && e.Namespace != "" && e.Namespace != list.Namespace
		if elsewhere || list.LabelSelector != nil && !list.LabelSelector.Matches(labels.Set(e.Object.GetLabels())) {
			set.Delete(e.ID)
		}
	}
	return nil
}
