package output

import (
	"slices"
	"strings"

	k8ssets "k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/internal/core/cluster"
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

// inputState is which clusters an output was translated from. Nothing changes it.
type inputState struct {
	read   k8ssets.Set[string]
	unread []string
	// notFound is what a misspelt name or a failed read may have hidden: cluster.Unnamed, or a namespace or an object after "cluster/".
	notFound []string
}

func stateOf(inputs []Input) *inputState {
	read, unread := k8ssets.New[string](), k8ssets.New[string]()
	for _, input := range inputs {
		read.Insert(input.ClusterNames()...)
		unread.Insert(input.UnreadClusters()...)
	}
	c := &inputState{read: read.Difference(unread)}
	for _, name := range k8ssets.List(unread) {
		if name == cluster.Unnamed || strings.Contains(name, "/") {
			c.notFound = append(c.notFound, name)
		} else {
			c.unread = append(c.unread, name)
		}
	}
	return c
}

// mayBeIncomplete reports whether an object may be unwanted only for what was not read. sources are the object's, or nil if it has not been seen desired.
func (c *inputState) mayBeIncomplete(sources *inputState) bool {
	if sources == nil {
		return len(c.unread) > 0 || len(c.notFound) > 0
	}
	return slices.ContainsFunc(c.unread, sources.read.Has) || slices.ContainsFunc(c.notFound, func(name string) bool {
		cluster, _, _ := strings.Cut(name, "/")
		return sources.read.Has(cluster) && !slices.Contains(sources.notFound, name)
	})
}
