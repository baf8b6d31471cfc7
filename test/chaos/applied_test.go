package chaos_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// These are the checks of outputs and copies, which the controllers write and the test reads from the servers.

func outputName(cluster, input string) string { return cluster + "." + input }

// source returns the input of an output, or the template of a copy.
func (o object) source() object {
	if o.kind == copies {
		return object{o.cluster, templates, o.name}
	}
	cluster, name, _ := strings.Cut(o.name, ".")
	return object{cluster, configMaps, name}
}

// applied returns the outputs or the copy that an object asks for.
func (o object) applied() []object {
	switch name := outputName(o.cluster, o.name); o.kind {
	case configMaps:
		return []object{{o.cluster, outputs, name}, {controlCluster, outputs, name}}
	case templates:
		return []object{{o.cluster, copies, o.name}}
	default:
		return nil
	}
}

// willDeleteApplied comes before the test deletes an output or a copy, as drift.
func (c *checker) willDeleteApplied(o object, uid types.UID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drifted[o] = uid
}

// observeApplied takes all of one cluster's outputs, or all its copies. Calls for one cluster must be in the order of their reads.
// A new UID shows a deletion even if the object was written again at once.
func (c *checker) observeApplied(cluster string, k kind, now contents) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for o, before := range c.applied {
		if o.cluster != cluster || o.kind != k || now[o].UID == before.UID {
			continue
		}
		delete(c.applied, o)
		source := o.source()
		// A cluster that leaves takes its inputs out of the snapshot.
		sourceLeft := source.cluster != cluster && c.leaves[source.cluster] > c.leavesAtCheckpoint[source.cluster]
		if before.Incarnation > c.deletedUpTo[source] && !sourceLeft && c.drifted[o] != before.UID {
			c.violate("G12: %s was deleted at %+v, though %s exists", o, before, source)
		}
	}
	maps.Copy(c.applied, now)
}

// appliedMatch checks the outputs and the copies against their sources while nothing is written.
func (c *checker) appliedMatch(sources, applied contents) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var problems []error
	for source, want := range sources {
		for _, o := range source.applied() {
			if got := applied[o]; got.Incarnation != want.Incarnation || got.Value != want.Value {
				problems = append(problems, fmt.Errorf("convergence: %s is at %+v, but %s is at %+v", source, want, o, got))
			}
		}
	}
	for o, got := range applied {
		if _, wanted := sources[o.source()]; !wanted && !c.unmanaged[incarnation{o, got.Incarnation}] {
			problems = append(problems, fmt.Errorf("convergence: %s is gone, but %s stays at %+v", o.source(), o, got))
		}
	}
	return errors.Join(problems...)
}
