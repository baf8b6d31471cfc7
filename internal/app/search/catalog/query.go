package catalog

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/core/object"
)

// The fields that a query can select by.
const (
	NameField      = "metadata.name"
	NamespaceField = "metadata.namespace"
)

// Query selects objects of one kind. Its zero value selects all.
type Query struct {
	Clusters  sets.Set[string]
	Namespace string
	Labels    labels.Selector
	Fields    fields.Selector
	Text      Text
}

func (q *Query) reaches(at Position) bool {
	return (len(q.Clusters) == 0 || q.Clusters.Has(at.Cluster)) && (q.Namespace == "" || q.Namespace == at.Namespace)
}

// Matches applies the labels, the fields and the text. It returns false for nil.
func (q *Query) Matches(obj *object.Stored) bool {
	return obj != nil &&
		(q.Labels == nil || q.Labels.Matches(obj.Labels())) &&
		(q.Fields == nil || q.Fields.Matches(fields.Set{NameField: obj.Key.Name, NamespaceField: obj.Key.Namespace})) &&
		q.Text.matches(obj)
}

// NotCachedError means that a query asks for what no registry selects, so that an empty answer would mislead.
type NotCachedError struct {
	// Cluster and Namespace are set if others are cached.
	Cluster, Namespace string
}

func (e *NotCachedError) Error() string { return "no ResourceRegistry caches it" + e.Where() }

// Where returns words such as ` in namespace "web"`, or none.
func (e *NotCachedError) Where() (where string) {
	if e.Namespace != "" {
		where = fmt.Sprintf(" in namespace %q", e.Namespace)
	}
	if e.Cluster != "" {
		where += fmt.Sprintf(" from cluster %q", e.Cluster)
	}
	return where
}

// Snapshot is one cluster's objects of a kind at one moment.
type Snapshot struct {
	cluster    string
	objects    tree
	statuses   map[string]SourceStatus
	incomplete Namespaces
	// ruledOut is set in a view whose query none of the objects can match.
	ruledOut bool
}

// All yields the objects.
func (s Snapshot) All(yield func(*object.Stored) bool) {
	s.objects.Objects(yield)
}

// Listed reports whether the watch that covers a namespace has had its first list.
func (s Snapshot) Listed(namespace string) bool { return covering(s.statuses, namespace).listed }

// Complete reports whether an object that the snapshot lacks in a namespace is known to be gone.
func (s Snapshot) Complete(namespace string) bool {
	return s.Listed(namespace) && !s.incomplete.Overlaps(namespace)
}

// AnyListed reports whether some namespace has been listed.
func (s Snapshot) AnyListed() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(s.statuses)), s.Listed)
}

func (k *Kind) snapshot(cluster string) Snapshot {
	s := k.byCluster[cluster]
	if s == nil {
		return Snapshot{cluster: cluster, objects: object.NewTree[bloomFilter]()}
	}
	statuses := make(map[string]SourceStatus, len(s.sources))
	var incomplete Namespaces
	for namespace, source := range s.sources {
		statuses[namespace], incomplete = source.status, append(incomplete, source.incomplete...)
	}
	return Snapshot{cluster: cluster, objects: s.objects.Clone(), statuses: statuses, incomplete: incomplete}
}

// SourceStatuses returns the status of each source that overlaps a scope, sorted by cluster and namespace.
func (k *Kind) SourceStatuses(scope Scope) []SourceStatus {
	return k.statusesWhere(func(s SourceStatus) bool { return scope[s.Cluster].Overlaps(s.Namespace) })
}

func (k *Kind) statusesWhere(wanted func(SourceStatus) bool) (statuses []SourceStatus) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, cluster := range k.clusters {
		for _, namespace := range k.scope[cluster] {
			if status := k.byCluster[cluster].sources[namespace].status; wanted(status) {
				statuses = append(statuses, status)
			}
		}
	}
	return statuses
}

// View is a snapshot of the clusters that a query searches.
type View struct {
	Version uint64
	// Gaps are the sources that are stale or missing.
	Gaps []SourceStatus
	// Served is whether any cluster may have the kind.
	Served bool
	// Partial are the clusters of which only some namespaces are cached, if the query is for all.
	Partial []string

	query     *Query
	prefilter prefilter
	snapshots []Snapshot
}

// View fails with a *NotCachedError if no registry selects what q asks for. Its cost grows with the clusters, not with the objects.
func (k *Kind) View(q *Query) (*View, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.view(q)
}

func (k *Kind) view(q *Query) (*View, error) {
	if k.scope == nil {
		return nil, &NotCachedError{}
	}
	v := &View{Version: k.journal.version, query: q, prefilter: k.prefilterOf(q.Labels)}
	clusters, named := k.clusters, len(q.Clusters) > 0
	if named {
		clusters = slices.Sorted(maps.Keys(q.Clusters))
	}
	for _, cluster := range clusters {
		switch {
		case k.scope[cluster].Overlaps(q.Namespace):
			s := k.snapshot(cluster)
			s.ruledOut = !v.prefilter.passesAny(k.byCluster[cluster].labels)
			v.add(s, k.scope[cluster])
		case named:
			return nil, &NotCachedError{Cluster: cluster, Namespace: q.Namespace}
		}
	}
	if len(v.snapshots) == 0 && len(clusters) > 0 {
		return nil, &NotCachedError{Namespace: q.Namespace}
	}
	return v, nil
}

// Clusters returns how many clusters are searched.
func (v *View) Clusters() int { return len(v.snapshots) }

func (v *View) add(s Snapshot, namespaces Namespaces) {
	v.snapshots = append(v.snapshots, s)
	if v.query.Namespace == "" && namespaces[0] != "" {
		v.Partial = append(v.Partial, s.cluster)
	}
	for _, namespace := range namespaces {
		if status := s.statuses[namespace]; overlap(namespace, v.query.Namespace) && status.State != NotServed {
			v.Served = true
			if status.State != Synced {
				v.Gaps = append(v.Gaps, status)
			}
		}
	}
}

// Hit is an object that a query has found.
type Hit struct {
	Cluster string
	*object.Stored
	staleSince time.Time
}

// Position returns its place in the order of results.
func (h Hit) Position() Position { return Position{h.Cluster, h.Key} }

// Result returns a copy of the object, annotated with its cluster and whether it is stale.
func (h Hit) Result() client.Object {
	obj := h.Copy()
	annotations := obj.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[search.ClusterAnnotation] = h.Cluster
	if delete(annotations, search.StaleAnnotation); !h.staleSince.IsZero() {
		annotations[search.StaleAnnotation] = h.staleSince.Format(time.RFC3339)
	}
	obj.SetAnnotations(annotations)
	return obj
}

// Hits yields the matches that come after a position, by cluster, namespace and name. It stops early if ctx ends.
func (v *View) Hits(ctx context.Context, after Position) iter.Seq[Hit] {
	return func(yield func(Hit) bool) {
		for _, s := range v.snapshots {
			if s.ruledOut || s.cluster < after.Cluster {
				continue
			}
			if s.cluster > after.Cluster {
				after = Position{}
			}
			for e := range s.objects.Within(v.query.Namespace, after.ObjectKey) {
				if v.prefilter.passes(e.Value) && (ctx.Err() != nil || v.query.Matches(e.Stored) && !yield(s.hit(e.Stored))) {
					return
				}
			}
		}
	}
}

func (s Snapshot) hit(obj *object.Stored) Hit {
	hit := Hit{Cluster: s.cluster, Stored: obj}
	if status := covering(s.statuses, obj.Key.Namespace); status.State != Synced {
		hit.staleSince = status.Since
	}
	return hit
}
