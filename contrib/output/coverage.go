package output

import (
	"slices"

	k8ssets "k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/internal/fleet"
)

// Input is something that an output was translated from. Every input snapshot is one.
type Input interface {
	// ClusterNames returns the clusters that the input is of.
	ClusterNames() []string
	// UnreadClusters returns those whose objects the translation should have seen, and has not.
	UnreadClusters() []string
}

// NoInput is the [Input] of an output that depends on no cluster's objects.
type NoInput struct{}

// ClusterNames returns none.
func (NoInput) ClusterNames() []string { return nil }

// UnreadClusters returns none.
func (NoInput) UnreadClusters() []string { return nil }

// coverage is which clusters an output was translated from. Nothing changes it.
type coverage struct {
	read   k8ssets.Set[string]
	unread []string
}

func coverageOf(inputs []Input) *coverage {
	read, unread := k8ssets.New[string](), k8ssets.New[string]()
	for _, input := range inputs {
		read.Insert(input.ClusterNames()...)
		unread.Insert(input.UnreadClusters()...)
	}
	return &coverage{read: read.Difference(unread), unread: k8ssets.List(unread)}
}

func (c *coverage) complete() bool { return len(c.unread) == 0 }

// readAllKnown is complete, but for clusters that the watcher has no name for.
func (c *coverage) readAllKnown() bool {
	return c.complete() || slices.Equal(c.unread, []string{fleet.Unnamed})
}

// lacksAnyOf reports whether a cluster that was read then is unread now.
func (c *coverage) lacksAnyOf(then *coverage) bool {
	return slices.ContainsFunc(c.unread, then.read.Has)
}
