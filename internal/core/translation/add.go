package translation

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/applier"
	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/marshal"
)

// digest stands for a desired object with its sources. It is short, since one is kept for each output. The zero value is none.
type digest [7]byte

// desired is an object that a run has added.
type desired struct {
	ref
	sources string
	digest  digest
	// encoded is the object, unless that cannot be encoded exactly. Then whole is.
	encoded []byte
	whole   client.Object
	// noOwner is set, and nothing else but ref, if one of its owners is not there yet.
	noOwner error
}

// Add makes obj an output of the run's key on a cluster. from, unless it is nil, names the clusters that obj comes from.
func (out *Output) Add(r *Run, cluster string, obj client.Object, from []string) {
	r.check(out.t)
	if err := out.add(r, cluster, obj, from); err != nil && r.mistake == nil {
		r.mistake = err
	}
}

func (out *Output) add(r *Run, cluster string, obj client.Object, from []string) error {
	if kind.IsNil(obj) || obj.GetName() == "" {
		return fmt.Errorf("a %s was added that is nil or has no name", out.kind.GVK.Kind)
	}
	d := &desired{ref: ref{out, cluster, client.ObjectKeyFromObject(obj)}}
	// The server would drop the namespace, and then the object would be pruned.
	if d.name.Namespace != "" && out.clusterScoped.Load() {
		obj, d.name.Namespace = content.Copy(obj), ""
		obj.SetNamespace("")
	}
	obj, d.noOwner = applier.WithOwners(obj, func(owner applier.Ref) types.UID { return r.uidOf(cluster, owner) })
	if d.noOwner == nil {
		d.sources = r.sources.format(cluster, from)
		if err := r.encode(d, obj); err != nil {
			return fmt.Errorf("encoding %s: %w", d.ref, err)
		}
	}
	if earlier := r.byRef[d.ref]; earlier != nil {
		return errors.New(d.String() + " was added twice")
	}
	r.added, r.byRef[d.ref] = append(r.added, d), d
	return nil
}

func (r *Run) encode(d *desired, obj client.Object) error {
	buffer, exact := marshal.Append(r.buffer[:0], reflect.ValueOf(obj))
	if r.buffer = buffer; exact {
		d.encoded = slices.Clone(buffer)
	} else {
		var err error
		if buffer, err = json.Marshal(obj); err != nil {
			return err
		}
		d.whole = content.Copy(obj)
	}
	sum := maphash.Comparable(r.t.seed, [2]uint64{maphash.Bytes(r.t.seed, buffer), maphash.String(r.t.seed, d.sources)}) | 1
	for n := range d.digest {
		d.digest[n] = byte(sum >> (8 * n))
	}
	return nil
}

// object returns what was added.
func (d *desired) object() (client.Object, error) {
	if d.whole != nil {
		return d.whole, nil
	}
	obj, err := d.kind.kind.New()
	if err == nil {
		obj = content.Empty(obj)
		marshal.Read(d.encoded, reflect.ValueOf(obj))
	}
	return obj, err
}

// Get reads one of the key's own outputs as the server has it, or nil.
func (out *Output) Get(r *Run, cluster string, name Key) *object.Stored {
	r.lock(out.t)
	defer r.t.mu.Unlock()
	r.subscribe(queryID{out.table, AllClusters, r.state.key})
	if out.clusterScoped.Load() {
		name.Namespace = ""
	}
	// It counts before the object exists too. Otherwise its creation would change the sources of the outputs that follow.
	r.sources.add(cluster, name.Namespace)
	at := ref{out, cluster, name}
	if o := at.find(); o != nil && o.key == r.state && o.exists() {
		return o.obj
	}
	if at.unlisted() {
		r.unread = append(r.unread, unread{&gap{whole: true}, out.kind.GVK.Kind, cluster, name.Namespace})
	}
	return nil
}

// uidOf finds an owner among the key's outputs on a cluster.
func (r *Run) uidOf(cluster string, owner applier.Ref) types.UID {
	for _, out := range r.t.outputs {
		if out.kind.GVK.GroupKind() == owner.GVK.GroupKind() {
			if obj := out.Get(r, cluster, owner.Key); obj != nil && !obj.Deleting {
				return obj.UID
			}
		}
	}
	return ""
}
