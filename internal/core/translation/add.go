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
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/marshal"
)

// digest stands for a desired object with its sources. It is short, since one is kept for each output. The zero value is none.
type digest [7]byte

type digested struct {
	content uint64
	sources string
	isInput bool
}

// desired is an object that a run has added.
type desired struct {
	ref
	sources string
	digest  digest
	// encoded is the object, unless that cannot be encoded exactly. Then whole is.
	encoded []byte
	whole   client.Object
	// isInput is set if the run has read someone else's object of that name.
	isInput bool
	// owners are the outputs that it names as its owners.
	owners []applier.Ref
	// noOwner is set, and nothing is encoded, if one of its owners is not there yet.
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
		return fmt.Errorf("a %s for %s is nil or has no name", out.kind.GVK.Kind, transport.Describe(cluster))
	}
	d := &desired{ref: ref{out, cluster, client.ObjectKeyFromObject(obj)}}
	// The server would drop the namespace, and then the object would be pruned.
	if d.name.Namespace != "" && out.clusterScoped.Load() {
		obj, d.name.Namespace = content.Copy(obj), ""
		obj.SetNamespace("")
	}
	d.isInput, d.owners = r.found.Has(d.ref), applier.OwnersOf(obj)
	if err := r.checkSources(from); err != nil {
		return fmt.Errorf("%s: %w", d.ref, err)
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

// checkSources refuses a misspelt cluster, which would leave an output with less protection than it has by default.
func (r *Run) checkSources(from []string) error {
	for _, cluster := range from {
		if _, read := r.sources[cluster]; read {
			continue
		}
		r.t.mu.Lock()
		registered := r.t.members[cluster] != nil
		r.t.mu.Unlock()
		if !registered {
			return fmt.Errorf("it is said to come from %s, which is not registered", transport.Describe(cluster))
		}
	}
	return nil
}

// checkOwners refuses an output that would wait for its owner for ever.
func (r *Run) checkOwners() error {
	for _, d := range r.added {
		for _, owner := range d.owners {
			out := r.t.outputOf(owner.GVK)
			if r.byRef[ref{out, d.cluster, owner.Key}] == nil && r.byRef[ref{out, d.cluster, Key{Name: owner.Key.Name}}] == nil {
				return fmt.Errorf("%s: its owner %s %s has no UID, and is no output of the key on that cluster", d.ref, owner.GVK.Kind, owner.Key.Name)
			}
		}
	}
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
	sum := maphash.Comparable(r.t.seed, digested{maphash.Bytes(r.t.seed, buffer), d.sources, d.isInput}) | 1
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
	if at.mayBeHidden() {
		r.unread = append(r.unread, unread{gap: &gap{whole: true}, kind: out.kind.GVK.Kind, cluster: cluster, namespace: name.Namespace})
	}
	return nil
}

// uidOf finds an owner among the key's outputs on a cluster.
func (r *Run) uidOf(cluster string, owner applier.Ref) types.UID {
	if out := r.t.outputOf(owner.GVK); out != nil {
		if obj := out.Get(r, cluster, owner.Key); obj != nil && !obj.Deleting {
			return obj.UID
		}
	}
	return ""
}
