package engine

import (
	"slices"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
)

// workloadCounts counts the copies that may have Pods, by policy and cluster.
type workloadCounts map[ID]map[string]int

func runsPods(id ID, status *placement.PlacementStatus) bool {
	return status.Basis.RunsPods || status.Basis.Replicas != nil || kinds.PodSpecPath(id.GroupKind) != nil
}

// PolicyOf names the policy that has claimed a template. status may be nil.
func PolicyOf(id ID, status *placement.PlacementStatus) (owner ID, claimed bool) {
	if status == nil || status.Policy == nil {
		return owner, false
	}
	return PolicyID(status.Policy.Kind, id.Namespace, status.Policy.Name), true
}

func (all workloadCounts) count(id ID, status *placement.PlacementStatus, sign int) {
	owner, claimed := PolicyOf(id, status)
	if !claimed || !runsPods(id, status) {
		return
	}
	counts := all[owner]
	if counts == nil {
		counts = map[string]int{}
		all[owner] = counts
	}
	for n := range status.Clusters {
		if c := &status.Clusters[n]; mayHavePods(c) {
			if counts[c.Name] += sign; sign < 0 && counts[c.Name] == 0 {
				delete(counts, c.Name)
			}
		}
	}
	if len(counts) == 0 {
		delete(all, owner)
	}
}

func mayHavePods(c *placement.Copy) bool { return c.Role != placement.RoleAvoided && c.Finished == "" }

// on reports whether a template's policy has a workload on the cluster.
func (all workloadCounts) on(id ID, status *placement.PlacementStatus, cluster string) bool {
	owner, claimed := PolicyOf(id, status)
	return claimed && all[owner][cluster] > 0
}

// lastWorkloadRemoved reports whether a superseded decision had its policy's last workload on some cluster.
func (all workloadCounts) lastWorkloadRemoved(id ID, status *placement.PlacementStatus) bool {
	return status.Policy != nil && runsPods(id, status) &&
		slices.ContainsFunc(status.Clusters, func(c placement.Copy) bool { return mayHavePods(&c) && !all.on(id, status, c.Name) })
}
