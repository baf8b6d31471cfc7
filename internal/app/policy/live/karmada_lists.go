package live

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inventory "github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/content"
)

const (
	// relistInterval is how often a list is repeated while a template waits. Karmada has been stopped, so its copies rarely change.
	relistInterval = time.Minute
	listTimeout    = time.Minute
)

// karmadaLists knows which copies Karmada has on the members, from one list for each cluster and kind, which all templates share.
// The members' informers cannot tell, since they select only this hub's copies. The controller's lock guards it.
type karmadaLists struct {
	// queue has workers of its own, so that a member that hangs delays no other template.
	queue *workqueue.Queue[karmadaListKey]
	lists map[string]map[karmadaListKey]*karmadaList // by cluster
	// waiting are the records whose last decision went by the lists.
	waiting map[schema.GroupKind]sets.Set[*record]
	// converted are the clusters with inventory.FromKarmadaAnnotation.
	converted sets.Set[string]
}

type karmadaListKey struct {
	cluster   string
	gvk       schema.GroupVersionKind
	namespace string
}

// karmadaList has neither copies nor a failure until its first list has ended.
type karmadaList struct {
	key karmadaListKey
	// copies has the policy that each one names.
	copies    map[client.ObjectKey]placement.Reference
	failure   string
	forbidden bool
}

func newKarmadaLists(c *reconciler) karmadaLists {
	return karmadaLists{
		queue: workqueue.New(c.ctx, workqueue.Options{Workers: hubWorkers, Backoff: workqueue.Backoff{Min: time.Second}}, c.refreshKarmadaList),
		lists: map[string]map[karmadaListKey]*karmadaList{}, waiting: map[schema.GroupKind]sets.Set[*record]{}, converted: sets.New[string](),
	}
}

// wait has r decided again when what the lists say of it changes.
func (k *karmadaLists) wait(r *record) {
	if k.waiting[r.id.GroupKind] == nil {
		k.waiting[r.id.GroupKind] = sets.New[*record]()
	}
	k.waiting[r.id.GroupKind].Insert(r)
}

// get starts the list if there is none.
func (k *karmadaLists) get(key karmadaListKey) *karmadaList {
	if k.lists[key.cluster] == nil {
		k.lists[key.cluster] = map[karmadaListKey]*karmadaList{}
	}
	if k.lists[key.cluster][key] == nil {
		k.lists[key.cluster][key] = &karmadaList{key: key}
		k.queue.Add(key)
	}
	return k.lists[key.cluster][key]
}

// karmadaListFor returns the list that covers r's template. An account that is limited to some namespaces needs one for each.
func (c *reconciler) karmadaListFor(cluster string, r *record) *karmadaList {
	if all := c.karmada.get(karmadaListKey{cluster: cluster, gvk: r.gvk}); !all.forbidden {
		return all
	}
	return c.karmada.get(karmadaListKey{cluster, r.gvk, r.id.Namespace})
}

func (l *karmadaList) lookUp(id engine.ID) (lookup engine.Lookup, known bool) {
	if l.failure != "" {
		return engine.Lookup{Failure: l.failure}, true
	}
	lookup.Claim, lookup.Found = l.copies[client.ObjectKey{Namespace: id.Namespace, Name: id.Name}]
	return lookup, l.copies != nil
}

func (c *reconciler) refreshKarmadaList(ctx context.Context, key karmadaListKey) workqueue.Outcome {
	var list *karmadaList
	c.update(func() {
		if len(c.karmada.waiting[key.gvk.GroupKind()]) == 0 {
			delete(c.karmada.lists[key.cluster], key)
		}
		list = c.karmada.lists[key.cluster][key]
	})
	if list == nil {
		return workqueue.Outcome{}
	}
	next := karmadaList{key: key}
	var err error
	if next.copies, err = c.listKarmadaCopies(ctx, key); err != nil {
		_, next.failure = stateOf(err, "list", key.gvk, key.namespace)
		next.forbidden = apierrors.IsForbidden(err)
	}
	c.update(func() {
		for r := range c.karmada.waiting[key.gvk.GroupKind()] {
			before, known := list.lookUp(r.id)
			if after, _ := next.lookUp(r.id); (!known || after != before) && (key.namespace == "" || key.namespace == r.id.Namespace) {
				c.enqueueRecord(r)
			}
		}
		*list = next
	})
	if err != nil {
		return workqueue.Outcome{Retry: true}
	}
	return workqueue.Outcome{After: relistInterval}
}

func (c *reconciler) listKarmadaCopies(ctx context.Context, key karmadaListKey) (map[client.ObjectKey]placement.Reference, error) {
	member, err := c.members.Manager(key.cluster)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	copies, empty := map[client.ObjectKey]placement.Reference{}, &metav1.PartialObjectMetadataList{}
	empty.SetGroupVersionKind(key.gvk.GroupVersion().WithKind(key.gvk.Kind + "List"))
	err = content.EachListed(ctx, member.GetAPIReader(), empty, func(obj *metav1.PartialObjectMetadata) error {
		if managedByKarmada(obj) && obj.DeletionTimestamp == nil {
			copies[client.ObjectKeyFromObject(obj)] = engine.KarmadaClaim(obj)
		}
		return nil
	}, client.InNamespace(key.namespace), client.MatchingLabels{karmadaLabel.Key: karmadaLabel.Value})
	if err != nil && !meta.IsNoMatchError(err) {
		return nil, err
	}
	return copies, nil
}

// dropListsIfNotReady has a cluster listed again when it returns, since it may be another server by then.
func (c *reconciler) dropListsIfNotReady(name string) {
	if cluster := c.state.Cluster(name); cluster == nil || !cluster.Ready() {
		delete(c.karmada.lists, name)
	}
}

// noteConverted takes each event of a KubernetesCluster. The engine's state has neither the annotation nor the clusters that have not joined.
func (c *reconciler) noteConverted(cluster *inventory.KubernetesCluster, deleted bool) {
	converted := !deleted && cluster.Annotations[inventory.FromKarmadaAnnotation] == "true"
	if converted != c.karmada.converted.Has(cluster.Name) {
		if c.karmada.converted.Delete(cluster.Name); converted {
			c.karmada.converted.Insert(cluster.Name)
		}
		c.enqueueAll()
	} else if c.state.Cluster(cluster.Name) == nil {
		for _, records := range c.karmada.waiting {
			c.enqueueEach(records)
		}
	}
}
