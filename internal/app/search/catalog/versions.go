package catalog

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// OtherVersions returns the selected kinds that differ from kind only by their version.
func (c *Catalog) OtherVersions(kind *Kind) []*Kind {
	return slices.DeleteFunc(c.Selected(), func(other *Kind) bool { return other == kind || other.GVK.GroupKind() != kind.GVK.GroupKind() })
}

// VersionGaps returns a gap for each cluster whose objects a query misses, since they are cached only at another version.
func (c *Catalog) VersionGaps(kind *Kind, q *Query) (gaps []SourceStatus) {
	others := c.OtherVersions(kind)
	if len(others) == 0 {
		return nil
	}
	covered := sets.New[string]()
	for _, status := range kind.servingSources(q) {
		covered.Insert(status.Cluster)
	}
	for _, other := range others {
		for _, status := range other.servingSources(q) {
			if !covered.Has(status.Cluster) {
				covered.Insert(status.Cluster)
				status.State, status.Condition = Missing, Condition{"OtherVersion", fmt.Sprintf("it is cached only at version %s", other.GVK.Version)}
				gaps = append(gaps, status)
			}
		}
	}
	return gaps
}

// servingSources returns those that a query reaches, and whose cluster may have the kind.
func (k *Kind) servingSources(q *Query) []SourceStatus {
	return k.statusesWhere(func(s SourceStatus) bool {
		return s.State != NotServed && overlap(s.Namespace, q.Namespace) && (len(q.Clusters) == 0 || q.Clusters.Has(s.Cluster))
	})
}
