package translate

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/translation"
	"github.com/skein/skein/internal/core/transport"
)

var (
	// ErrConflict means that another key makes the same object, and had it first. The error names both.
	ErrConflict = translation.ErrConflict
	// ErrNotOwned means that someone else's object has the output's name.
	ErrNotOwned = translation.ErrNotOwned
)

// OutputOptions configure an [Output].
type OutputOptions struct {
	// Clusters selects the clusters to write and prune on, by name. The default is all.
	Clusters func(cluster string) bool
	// Optional keeps a cluster that does not serve the kind from being degraded. An output for it still fails.
	Optional bool
	// GVK is needed only for an unstructured type.
	GVK schema.GroupVersionKind
	// Status writes each object's status too, which needs patch on that subresource.
	Status bool
	// Recreate deletes an object and creates it again when an immutable field changes. Otherwise that is an error.
	Recreate bool
	// Overwrite takes over someone else's object of an output's name, unless the key has read that as an input. Otherwise it is [ErrNotOwned].
	Overwrite bool
}

// Output is one kind that the translation writes and prunes.
type Output[T client.Object] struct{ engine *translation.Output }

// Write declares an output. The objects of a kind that is no longer declared stay as they are.
func Write[T client.Object](t *Translation, opts OutputOptions) *Output[T] {
	return &Output[T]{t.engine.Write(kindOf[T](opts.GVK), translation.OutputOptions{
		ViewOptions: translation.ViewOptions{Clusters: opts.Clusters, Optional: opts.Optional},
		Status:      opts.Status, Recreate: opts.Recreate, Overwrite: opts.Overwrite,
	})}
}

// AddOption is an option of [Output.Add].
type AddOption struct{ from []string }

// From says that, besides its own cluster, an object depends on these clusters alone. It is then held only while one of them is unread.
// Without it, an object comes from every cluster of which the run has read something before the Add.
// A cluster that is not registered fails the run.
func From(clusters ...string) AddOption { return AddOption{clusters} }

// Add makes obj an output of the key on a cluster, if the run succeeds. It keeps a copy, so obj may be changed and added for another cluster.
// Adding one object twice fails the run.
//
// An owner reference with no UID names another output of the key on that cluster. The object is written once that exists.
// If the run does not add that output, it fails.
func (out *Output[T]) Add(run *Run, cluster string, obj T, opts ...AddOption) {
	var from []string
	if len(opts) > 0 {
		from = []string{}
	}
	for _, opt := range opts {
		from = append(from, opt.from...)
	}
	out.engine.Add(run.engine, cluster, obj, from)
}

// Get reads one of the key's own outputs as the server has it, as for a Service's cluster IP.
// The key then runs again when any of its outputs of this kind changes.
func (out *Output[T]) Get(run *Run, cluster string, name Key) (obj T, found bool) {
	if stored := out.engine.Get(run.engine, cluster, name); stored != nil {
		return as[T](stored.Copy()), true
	}
	return obj, false
}

// OutputError says why an output is not as its key has made it.
type OutputError struct {
	Cluster string
	Kind    schema.GroupVersionKind
	Name    Key
	// Waiting is set if nothing has failed. The output waits for its namespace, its owner, the end of a deletion or its cluster's first list.
	Waiting bool
	Err     error
}

func (e *OutputError) Error() string {
	return fmt.Sprintf("%s %s on %s: %v", e.Kind.Kind, strings.TrimPrefix(e.Name.String(), "/"), transport.Describe(e.Cluster), e.Err)
}

func (e *OutputError) Unwrap() error { return e.Err }

// Errors reads the results of the outputs that the run has added so far, as of the last attempt at each.
// tried is false while some have had no attempt, as after a restart: leave a condition as it is then.
// The key runs again when either changes. An output that is held, or is for a leaving cluster, has no error.
func (r *Run) Errors() (failed []*OutputError, tried bool) {
	all, tried := r.engine.Errors()
	for _, each := range all {
		failed = append(failed, new(OutputError(each)))
	}
	return failed, tried
}
