package live

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/kube/content"
)

// record is what the controller knows of one template. The controller's lock guards it.
type record struct {
	id  engine.ID
	key client.ObjectKey
	gvk schema.GroupVersionKind

	// stored is the Placement as last written or seen, or nil. Nobody may change it.
	stored *placement.Placement
	// cachedVersion is that of the Placement's last event.
	cachedVersion string
	// unread names a Placement that has turned up since the start, and may be a late event of one that has been deleted.
	unread client.ObjectKey
	// former is the Placement under the template's other key, while it has yet to be deleted after a move, or nil.
	former *placement.Placement
	// sent is whether this process has given Copies its Works, and ahead whether it has made a decision since.
	sent, ahead bool

	// undecided is whether something has changed that may change the Works. statusDirtyAt is when the first outcome came that is not yet stored.
	undecided     bool
	statusDirtyAt time.Time
	// deleted is the UID of a template whose deletion is not yet decided on, and replaced that of the last one whose is.
	deleted, replaced types.UID
	results           map[engine.ID]policyResult
	// firstCheck is when it was first asked whether the hub runs the template that has the UID checkedUID.
	firstCheck time.Time
	checkedUID types.UID
}

// byNamespace is a set of records.
type byNamespace map[string]sets.Set[*record]

func (all byNamespace) add(r *record) {
	if all[r.id.Namespace] == nil {
		all[r.id.Namespace] = sets.New[*record]()
	}
	all[r.id.Namespace].Insert(r)
}

func (all byNamespace) remove(r *record) {
	if all[r.id.Namespace].Delete(r).Len() == 0 {
		delete(all, r.id.Namespace)
	}
}

func (c *reconciler) record(id engine.ID) *record {
	key := c.opts.PlacementKey(id)
	if c.records[key] == nil {
		c.records[key] = &record{id: id, key: key}
		c.inNamespace.add(c.records[key])
	}
	return c.records[key]
}

func (c *reconciler) forget(r *record) {
	delete(c.records, r.key)
	c.inNamespace.remove(r)
}

// enqueue queues a new decision about a template.
func (c *reconciler) enqueue(id engine.ID) {
	if c.started {
		c.enqueueRecord(c.record(id))
	}
}

func (c *reconciler) enqueueRecord(r *record) {
	if c.started && !r.undecided {
		c.setUndecided(r, true)
		c.planning.Add(r.key)
	}
}

func (c *reconciler) setUndecided(r *record, undecided bool) {
	if undecided && !r.undecided {
		c.undecided++
	} else if r.undecided && !undecided {
		c.undecided--
	}
	r.undecided = undecided
}

// enqueueStatus queues an update of the status, which may be delayed. r may be nil.
func (c *reconciler) enqueueStatus(r *record) {
	if r != nil && c.started && r.statusDirtyAt.IsZero() {
		r.statusDirtyAt = time.Now()
		c.planning.Add(r.key)
	}
}

func (c *reconciler) enqueueAll() {
	for _, r := range c.records {
		c.enqueueRecord(r)
	}
}

func (c *reconciler) enqueueFailing() {
	for _, records := range c.failing {
		c.enqueueEach(records)
	}
}

func (c *reconciler) enqueueEach(records sets.Set[*record]) {
	for r := range records {
		c.enqueueRecord(r)
	}
}

// enqueueWaitingFor takes a Namespace or a dependency.
func (c *reconciler) enqueueWaitingFor(id engine.ID) {
	if id.GroupKind == namespaceKind.GroupKind() {
		c.enqueueEach(c.waiting[id.Name])
	}
	if len(c.waiting[id.Namespace]) == 0 {
		return
	}
	for _, referrer := range c.state.Referrers(id) {
		if r := c.records[c.opts.PlacementKey(referrer)]; c.waiting[id.Namespace].Has(r) {
			c.enqueueRecord(r)
		}
	}
}

// reported is called when the outcome of one of a template's copies changes.
func (c *reconciler) reported(id engine.ID) {
	c.update(func() {
		c.enqueueStatus(c.records[c.opts.PlacementKey(id)])
		c.enqueueWaitingFor(id)
	})
}

func (c *reconciler) diagnosed(id engine.ID) {
	c.update(func() { c.enqueueStatus(c.records[c.opts.PlacementKey(id)]) })
}

// enqueueReferrers is for a dependency that has come to the hub, or gone from it.
func (c *reconciler) enqueueReferrers(id engine.ID) {
	for _, referrer := range c.state.Referrers(id) {
		c.enqueueStatus(c.records[c.opts.PlacementKey(referrer)])
	}
}

// refersTo reports whether r has a dependency of the kind.
func (c *reconciler) refersTo(r *record, gvk schema.GroupVersionKind) bool {
	status := c.state.Decided(r.id)
	return status != nil && gvk.Group == "" && slices.ContainsFunc(status.Dependencies, func(ref placement.Reference) bool { return ref.Kind == gvk.Kind })
}

// placementChanged takes decisions from the first list. After that the engine's own state counts, and others' edits are undone.
func (c *reconciler) placementChanged(obj *placement.Placement, deleted bool) {
	id, valid := c.opts.TemplateOf(obj)
	key := client.ObjectKeyFromObject(obj)
	r := c.records[key]
	if valid {
		r = c.records[c.opts.PlacementKey(id)]
	}
	restored := false
	if r != nil {
		// A cache may lag behind the last write, but it goes back only when the hub has been restored.
		restored, r.cachedVersion = content.CompareVersions(obj.ResourceVersion, r.cachedVersion) < 0, obj.ResourceVersion
	}
	newer := r != nil && r.stored != nil && content.CompareVersions(obj.ResourceVersion, r.stored.ResourceVersion) > 0
	switch {
	case r == nil && (deleted || !valid):
	case !c.started && !deleted && valid:
		c.restore(c.record(id), obj)
	case r == nil, r.stored == nil && valid && !deleted && engine.StatusOf(obj).Basis.Restored:
		c.record(id).unread = key
		c.enqueue(id)
	case r.stored == nil || r.stored.UID != obj.UID:
	case deleted && (!c.started || key != r.key && templateIsGone(c.state.Decided(r.id))): // To delete a tombstone gives its copies up.
		c.state.SetDecision(r.id, nil)
		r.stored = nil
		c.enqueue(r.id)
	case deleted && isProtected(obj) && isProtected(r.stored), !deleted && (restored || newer && obj.Generation < r.stored.Generation):
		c.stop(errRestored)
	case deleted:
		r.stored = nil
		c.enqueue(r.id)
	case newer:
		r.stored = obj
		c.enqueueStatus(r)
	case obj.ResourceVersion == r.stored.ResourceVersion:
		r.stored = obj // The cache has it too.
	}
}

func (c *reconciler) restore(r *record, stored *placement.Placement) {
	// A move between the template's two keys was cut short. The one in the template's namespace has all that the other has.
	if r.stored != nil && r.stored.Name != stored.Name {
		if stored.Name != r.key.Name {
			r.former = stored
			return
		}
		r.former = r.stored
	}
	r.stored, r.gvk = stored, schema.FromAPIVersionAndKind(stored.Spec.APIVersion, stored.Spec.Kind)
	r.cachedVersion = stored.ResourceVersion
	c.state.SetDecision(r.id, engine.StatusOf(stored))
}

func templateIsGone(status *placement.PlacementStatus) bool {
	return status == nil || status.Basis.UID == ""
}

// copyOn returns nil if status, which may be nil, does not list the cluster.
func copyOn(status *placement.PlacementStatus, cluster string) *placement.Copy {
	if status == nil {
		return nil
	}
	n, found := slices.BinarySearchFunc(status.Clusters, cluster, func(c placement.Copy, name string) int { return strings.Compare(c.Name, name) })
	if !found {
		return nil
	}
	return &status.Clusters[n]
}
