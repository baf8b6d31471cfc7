package input

import (
	"context"
	"slices"

	"github.com/skein/skein/internal/core/controller"
)

// listener is a reconciler's interest in a source. It is told of a change only after the store has it.
type listener struct {
	objectChanged  func(ctx context.Context, cluster string, change controller.Change)
	clusterChanged func(cluster string)
}

// listen has f told of changes until ctx ends.
func (s *Source) listen(ctx context.Context, f *listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(slices.Clip(s.listeners), f)
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.listeners = slices.DeleteFunc(slices.Clone(s.listeners), func(other *listener) bool { return other == f })
	})
}

func (s *Source) currentListeners() []*listener {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listeners
}

func (s *Source) objectChanged(ctx context.Context, cluster string, change controller.Change) {
	for _, f := range s.currentListeners() {
		f.objectChanged(ctx, cluster, change)
	}
}

func (s *Source) clusterChanged(cluster string) {
	s.firstRead.Progress()
	for _, f := range s.currentListeners() {
		f.clusterChanged(cluster)
	}
}
