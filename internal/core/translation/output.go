package translation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/third_party/forked/golang/btree"

	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/core/transport"
)

// OutputOptions say how a kind is written. Package translate explains them.
type OutputOptions struct {
	ViewOptions
	Status, Recreate, Overwrite bool
}

// Output is a kind that runs add.
type Output struct {
	view
	status, recreate, overwrite bool
	table                       *table
	// clusterScoped is set once a server has shown that.
	clusterScoped atomic.Bool

	targets map[string]*target
	// probe saves a search of a target from allocating.
	probe output
}

// Write adds an output kind.
func (t *Translation) Write(kindOf KindFunc, opts OutputOptions) *Output {
	out := &Output{
		view: view{ViewOptions: opts.ViewOptions}, status: opts.Status, recreate: opts.Recreate, overwrite: opts.Overwrite,
		targets: map[string]*target{}, probe: output{obj: &object.Stored{}},
	}
	t.declare(func() error {
		err := out.join(t, kindOf)
		if err == nil && t.outputOf(out.kind.GVK) != nil {
			err = errors.New(out.kind.GVK.Kind + " is declared as an output twice, and each would prune the other's objects")
		}
		out.table, t.outputs = &table{out.kind.GVK.Kind + " outputs of"}, append(t.outputs, out)
		return err
	})
	return out
}

// outputOf returns nil if no version of the kind is an output.
func (t *Translation) outputOf(gvk schema.GroupVersionKind) *Output {
	for _, out := range t.outputs {
		if out.kind.GVK.GroupKind() == gvk.GroupKind() {
			return out
		}
	}
	return nil
}

// ref names an output.
type ref struct {
	kind    *Output
	cluster string
	name    Key
}

func (r ref) String() string {
	return fmt.Sprintf("%s %s on %s", r.kind.kind.GVK.Kind, strings.TrimPrefix(r.name.String(), "/"), transport.Describe(r.cluster))
}

func (r ref) find() *output {
	target := r.kind.targets[r.cluster]
	if target == nil {
		return nil
	}
	r.kind.probe.obj.Key = r.name
	o, _ := target.outputs.Get(&r.kind.probe)
	return o
}

// target is the outputs of one kind on one cluster. It lasts while there are any.
type target struct {
	kind    *Output
	cluster string
	outputs *btree.BTree[*output]
	// writes are for the outputs that are not known to be up to date.
	writes map[*output]*write
}

func (t *target) all(yield func(*output) bool) { t.outputs.Ascend(yield) }

// output is an object that a key makes, or has made. There may be a million, so it is kept to 32 bytes.
type output struct {
	key    *keyState
	target *target
	// obj is the cache's object. If there is none, it has only the name.
	obj *object.Stored
	// digest is that of what has been written, or is about to be.
	digest digest
	flags  flags
}

type flags uint8

const (
	// wanted is set if the key's last committed run made the output.
	wanted flags = 1 << iota
	// held is set if that run may have missed a source of the output, and so has left it alone.
	held
	// confirmed is set once this process has made the output with none of its sources unread. What is unread after that cannot be among them.
	confirmed
	// tried is set once a write has failed, or the cache has shown that none is needed.
	tried
)

func (o *output) is(f flags) bool { return o.flags&f != 0 }

func (o *output) set(f flags, on bool) {
	if o.flags &^= f; on {
		o.flags |= f
	}
}

func (o *output) exists() bool { return o.obj.UID != "" }

func (o *output) ref() ref { return ref{o.target.kind, o.target.cluster, o.obj.Key} }

func (o *output) write() *write { return o.target.writes[o] }

const treeDegree = 128

// newOutput gives k an output that does not exist yet.
func (t *Translation) newOutput(at ref, k *keyState) *output {
	targets := at.kind.targets
	if targets[at.cluster] == nil {
		less := func(a, b *output) bool { return compareKeys(a.obj.Key, b.obj.Key) < 0 }
		targets[at.cluster] = &target{kind: at.kind, cluster: at.cluster, outputs: btree.New(treeDegree, less)}
	}
	o := &output{key: k, target: targets[at.cluster], obj: &object.Stored{Key: at.name}}
	o.target.outputs.ReplaceOrInsert(o)
	k.outputs = append(k.outputs, o)
	return o
}

// drop forgets an output. Its object, if any, stays as it is.
func (t *Translation) drop(o *output) {
	t.endWrite(o)
	t.setHeld(o, false)
	if o.target.outputs.Delete(o); o.target.outputs.Len() == 0 {
		delete(o.target.kind.targets, o.target.cluster)
	}
	o.key.outputs = remove(o.key.outputs, o)
	t.forgetIfUnused(o.key)
	t.enqueueConflictingKeys(o.ref())
}

func (t *Translation) setHeld(o *output, now bool) {
	switch {
	case now == o.is(held):
	case now:
		t.heldOutputs++
	default:
		t.heldOutputs--
	}
	o.set(held, now)
}

func (out *Output) follow(ctx context.Context) error {
	config := controller.Config{Name: out.t.name + "/output/" + out.kind.GVK.Kind, Prepare: out.prepare}
	deleted := func(cluster string, change controller.Change) {
		out.t.mu.Lock()
		defer out.t.unlock()
		out.gone(ref{out, cluster, change.Key()})
	}
	return out.watch(ctx, config, deleted, out.reported, out.removeCluster)
}

// prepare finds out whether an object is an output, and whose.
func (out *Output) prepare(cluster string, change controller.Change) func() {
	t, obj := out.t, change.Object
	at := ref{out, cluster, obj.Key}
	if obj.Key.Namespace == "" {
		out.clusterScoped.Store(true)
	}
	writtenFor, own := t.marked(obj.Labels())
	own = own && writtenFor == cluster
	var key Key
	var hasKey bool
	if own {
		key, hasKey = parseKey(obj.Shared().GetAnnotations()[KeyAnnotation])
	}
	return func() {
		t.mu.Lock()
		defer t.unlock()
		switch o := at.find(); {
		case !own || o == nil && !hasKey:
			out.gone(at)
		case hasKey && (o == nil || !o.exists() && (!o.write().sent() || at.unlisted())):
			out.discovered(at, obj, key)
		case unchanged(change):
			o.obj = obj
		default:
			t.observed(o, obj)
		}
	}
}

// discovered takes in an object that this process has not written. Whatever was decided without knowing of it is decided again.
func (out *Output) discovered(at ref, obj *object.Stored, key Key) {
	t := out.t
	if o := at.find(); o != nil {
		t.enqueue(o.key.key)
		t.drop(o)
	}
	t.newOutput(at, t.stateOf(key)).obj = obj
	t.enqueue(key)
}

// gone is for a name that no output has, or has any more.
func (out *Output) gone(at ref) {
	switch o := at.find(); {
	case o == nil:
	case o.exists():
		out.t.observed(o, &object.Stored{Key: at.name})
	default:
		out.t.enqueueWrite(o) // Someone else's object may have been in its way.
	}
}

// observed takes in a change of an output's object.
func (t *Translation) observed(o *output, obj *object.Stored) {
	before, w := o.obj, o.write()
	o.obj = obj
	t.notify(o.target.kind.table, AllClusters, o.key.key)
	t.dependentChanged(o.key)
	switch {
	case w != nil && w.running: // The writer looks at it afterwards.
	case o.is(held) || w == nil && !o.is(wanted):
		t.enqueue(o.key.key)
		if t.endWrite(o); !o.exists() {
			t.drop(o)
		}
	case w == nil:
		t.setWrite(o, compare, nil).before = before
	case w.action == prune && !o.exists():
		t.drop(o)
	case w.shownBy(obj):
		t.settle(o)
	case !w.newerThan(obj):
		t.enqueueWrite(o)
	}
}

func (out *Output) reported(cluster string, old viewState) {
	now := out.states[cluster]
	if now.Read != old.Read || now.Refused != old.Refused || !slices.Equal(now.unlisted, old.unlisted) {
		out.t.gapsChanged()
		out.writableChanged(cluster)
	}
	if queue := out.t.writers[cluster]; queue != nil && now.Current && !old.Current {
		queue.RetryNow()
	}
}

// writableChanged is for a change in what ref.unwritable gives on a cluster.
func (out *Output) writableChanged(cluster string) {
	if target := out.targets[cluster]; target != nil {
		for o := range target.writes {
			out.t.enqueueWrite(o)
			out.t.errorsChanged(o.key)
		}
	}
}

// removeCluster leaves the outputs on a cluster that has left the fleet as they are.
func (out *Output) removeCluster(cluster string) {
	for target := out.targets[cluster]; target != nil && target.outputs.Len() > 0; {
		o, _ := target.outputs.Max()
		out.t.enqueue(o.key.key)
		out.t.drop(o)
	}
}
