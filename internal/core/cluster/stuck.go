package cluster

import (
	"cmp"
	"context"
	"errors"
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
	return sortStuck(stuck)
}

// translation is work whose keys belong to no one cluster.
type translation struct {
	ctx  context.Context
	list func() []StuckObject
}

// AddTranslation has list called whenever the stuck keys are asked for, until ctx ends. It fails if the name is in use.
func (f *Fleet) AddTranslation(ctx context.Context, name string, list func() []StuckObject) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if other := f.translations[name]; other != nil && other.ctx.Err() == nil {
		return errors.New("the watcher has another translation of that name, and each would prune the other's outputs")
	}
	added := &translation{ctx, list}
	f.translations[name] = added
	context.AfterFunc(ctx, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.translations[name] == added {
			delete(f.translations, name)
		}
	})
	return nil
}

// StuckKeys is Stuck for the keys of translations.
func (f *Fleet) StuckKeys() (stuck []StuckObject) {
	f.mu.RLock()
	translations := maps.Clone(f.translations)
	f.mu.RUnlock()
	for name, t := range translations {
		for _, each := range t.list() {
			each.Loop = name
			stuck = append(stuck, each)
		}
	}
	return sortStuck(stuck)
}

func sortStuck(stuck []StuckObject) []StuckObject {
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
