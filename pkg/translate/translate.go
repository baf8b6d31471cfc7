package translate

import (
	"context"
	"iter"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein/skein/internal/core/translation"
	"github.com/skein/skein/pkg/multicluster"
)

// Key names a unit of work on all clusters at once, or an object on one.
type Key = types.NamespacedName

// AllClusters makes a read cover every cluster.
const AllClusters = translation.AllClusters

// Options configure a [Translation].
type Options struct {
	// Workers is how many keys run at once. The default is 4.
	Workers int
}

// Translation is one function with its inputs and outputs.
type Translation struct{ engine *translation.Translation }

// New returns a translation over a watcher that is not sharded. A bad argument, here or in a declaration, is the error of [Translation.Each].
//
// name must be a label's value. It is the field manager and marks the outputs, so it must not change, and no other program may use it.
func New(name string, clusters multicluster.ClusterWatcher, opts Options) *Translation {
	return &Translation{translation.New(name, clusters, opts.Workers)}
}

// Keys says which keys there are. It comes from [Input.Keys] or [Index.Keys].
type Keys struct{ keys translation.Keys }

// Each starts the translation, and returns at once. Call it once, after the declarations. It runs until ctx ends or the watcher stops.
//
// translate is called for each key that some cluster has, on the leader only. The first calls wait until each cluster has been read or has
// failed, or for 5 s nothing more has been read. It is called again when the result of one of its reads changes, or someone edits
// one of its outputs. Different keys run at once; one never runs beside itself. When a key has gone, its outputs are pruned with no call.
//
// It should depend on nothing but its reads. After an error or a panic, the key keeps its earlier outputs, is named in
// the watcher's Status.Stuck, and is retried with backoff, unless the error is controller-runtime's TerminalError.
func (t *Translation) Each(ctx context.Context, keys Keys, translate func(ctx context.Context, key Key, run *Run) error) error {
	var function translation.Func
	if translate != nil {
		function = func(ctx context.Context, key Key, run *translation.Run) error { return translate(ctx, key, &Run{run}) }
	}
	return t.engine.Start(ctx, keys.keys, function)
}

// Run is one call of the function. It records the reads and collects the outputs. Use it from one goroutine, and only until the function returns.
type Run struct{ engine *translation.Run }

// Clusters reads the registered clusters and their labels, in order of name.
func (r *Run) Clusters() iter.Seq2[string, labels.Labels] {
	clusters := r.engine.Clusters()
	return func(yield func(string, labels.Labels) bool) {
		for _, each := range clusters {
			if !yield(each.Name, each.Labels) {
				return
			}
		}
	}
}
