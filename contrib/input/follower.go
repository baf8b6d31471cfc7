package input

import (
	"context"
	"slices"

	"github.com/skein/skein/internal/core/controller"
)

// follower is a reconciler's interest in a source. It is told of a change only after the store has it.
type follower struct {
	objectChanged  func(ctx context.Context, cluster string, change controller.Change)
	clusterChanged func(cluster string)
}

// tell has f told of changes until ctx ends.
func (s *Source) tell(ctx context.Context, f *follower) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followers = append(slices.Clip(s.followers), f)
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.followers = slices.DeleteFunc(slices.Clone(s.followers), func(other *follower) bool { return other == f })
	})
}

func (s *Source) currentFollowers() []*follower {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.followers
}

func (s *Source) objectChanged(ctx context.Context, cluster string, change controller.Change) {
	for _, f := range s.currentFollowers() {
		f.objectChanged(ctx, cluster, change)
	}
}

func (s *Source) clusterChanged(cluster string) {
	s.progress.Raise()
	for _, f := range s.currentFollowers() {
		f.clusterChanged(cluster)
	}
}
