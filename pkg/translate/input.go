package translate

import (
	"iter"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/translation"
	"github.com/skein/skein/internal/kube/kind"
)

// InputOptions configure an [Input].
type InputOptions struct {
	// Clusters selects the clusters to read, by name. The default is all.
	Clusters func(cluster string) bool
	// Optional counts a cluster that does not serve the kind as having none. Otherwise it is unread, and degraded.
	Optional bool
	// GVK is needed only for an unstructured or metadata-only type.
	GVK schema.GroupVersionKind
}

// Input is one kind on the clusters, without the translation's own outputs.
//
// Its reads give copies that the caller may change, each with its cluster, in order of cluster, namespace and name.
// A read is made and recorded when it is called. An object is decoded only when the loop gets to it.
type Input[T client.Object] struct{ engine *translation.Input }

// Watch declares an input.
func Watch[T client.Object](t *Translation, opts InputOptions) *Input[T] {
	return &Input[T]{t.engine.Watch(kindOf[T](opts.GVK), translation.ViewOptions{Clusters: opts.Clusters, Optional: opts.Optional})}
}

func kindOf[T client.Object](gvk schema.GroupVersionKind) translation.KindFunc {
	return func(scheme *runtime.Scheme) (kind.Kind, error) { return kind.For[T](scheme, gvk) }
}

// Keys returns the names that an object has on some cluster.
func (in *Input[T]) Keys() Keys { return Keys{in.engine.Keys()} }

// Get reads one object on one cluster.
func (in *Input[T]) Get(run *Run, cluster string, name Key) (obj T, found bool) {
	if all := in.engine.Named(run.engine, cluster, name); len(all) > 0 {
		return as[T](all[0].Copy()), true
	}
	return obj, false
}

// Named reads the object of that name on every cluster that has one.
func (in *Input[T]) Named(run *Run, name Key) iter.Seq2[string, T] {
	return decoded[T](in.engine.Named(run.engine, AllClusters, name))
}

// List reads the objects that match a selector. cluster may be [AllClusters], an empty namespace is all, and a nil selector matches everything.
//
// It looks at each object of the namespace, and each change there is matched with every selector in use. An [Index] does neither.
func (in *Input[T]) List(run *Run, cluster, namespace string, selector labels.Selector) iter.Seq2[string, T] {
	if selector == nil {
		selector = labels.Everything()
	}
	return decoded[T](in.engine.List(run.engine, cluster, namespace, selector))
}

// SetStatus has the status of obj written, if the run succeeds and has changed it. obj is one that this run has read on that cluster.
// Fields that T lacks stay. It needs update on the kind's status.
//
// While the stored status may have come from a cluster that is unread, only an object with no status gets one.
func (in *Input[T]) SetStatus(run *Run, cluster string, obj T) {
	in.engine.SetStatus(run.engine, cluster, obj)
}

// Index finds an input's objects by keys of your choice.
type Index[T client.Object] struct{ engine *translation.Index }

// Index declares an index. keysOf is called at each change of an object, also on a standby and for several clusters at once.
// It must not change the object. If it panics, the object keeps its earlier keys, and is named in the watcher's Status.Stuck.
func (in *Input[T]) Index(keysOf func(T) []Key) *Index[T] {
	if keysOf == nil {
		return &Index[T]{in.engine.Index(nil)}
	}
	return &Index[T]{in.engine.Index(func(obj client.Object) []Key { return keysOf(as[T](obj)) })}
}

// Keys returns the keys that some object has.
func (x *Index[T]) Keys() Keys { return Keys{x.engine.Keys()} }

// List reads the objects that have a key, on one cluster or on [AllClusters].
func (x *Index[T]) List(run *Run, cluster string, key Key) iter.Seq2[string, T] {
	return decoded[T](x.engine.List(run.engine, cluster, key))
}

func decoded[T client.Object](found []translation.Found) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for _, each := range found {
			if !yield(each.Cluster, as[T](each.Copy())) {
				return
			}
		}
	}
}

func as[T client.Object](obj client.Object) T {
	return obj.(T) //nolint:forcetypeassert // The view's kind is that of T.
}
