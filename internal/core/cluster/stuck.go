package cluster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// StuckObject is an object whose hook has failed or is slow. Package multicluster explains the fields.
type StuckObject struct {
	Loop     string
	Object   client.ObjectKey
	Failures int
	Running  bool
	Message  string
	Since    time.Time
}

// ListStuck has list called whenever the cluster's stuck objects are asked for. It need not fill in Loop.
func (r *Run) ListStuck(list func() []StuckObject) {
	c := r.Connection
	c.member.mu.Lock()
	defer c.member.mu.Unlock()
	if r.Context.Err() == nil {
		c.listStuck[r.Name] = list
	}
}

// Stuck returns a cluster's stuck objects: those whose hook is running first, and then the oldest.
func (f *Fleet) Stuck(cluster string) (stuck []StuckObject) {
	c := f.Connection(cluster)
	if c == nil {
		return nil
	}
	c.member.mu.Lock()
	lists := maps.Clone(c.listStuck)
	c.member.mu.Unlock()
	for loop, list := range lists {
		for _, each := range list() {
			each.Loop = loop
			stuck = append(stuck, each)
		}
	}
	slices.SortFunc(stuck, func(a, b StuckObject) int {
		switch {
		case a.Running == b.Running:
			return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Loop, b.Loop), cmp.Compare(a.Object.Name, b.Object.Name))
		case a.Running:
			return -1
		default:
			return 1
		}
	})
	return stuck
}
