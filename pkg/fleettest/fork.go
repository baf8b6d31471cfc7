package fleettest

import (
	"context"
	"errors"
)

// Fork returns a fleet on the same API servers, for one test, and stops it in t's clean-up. It has a
// new Namespace and its own proxies, credentials and Secrets, so forks can run in parallel and fail independently.
// It has the named members of f, or else all of them.
func (f *Fleet) Fork(t T, members ...string) *Fleet {
	t.Helper()
	if len(members) == 0 {
		for _, member := range f.Members() {
			members = append(members, member.Name)
		}
	}
	fork := &Fleet{Namespace: uniqueName("test"), opts: f.opts, members: map[string]*Cluster{}}
	err := validateMembers(members)
	if err == nil {
		err = fork.populate(context.Background(), members, func(_ context.Context, name string) (*server, error) {
			if name == HubName {
				return f.Hub.server, nil
			}
			member, err := f.member(name)
			if err != nil {
				return nil, err
			}
			return member.server, nil
		})
	}
	if err != nil {
		err = errors.Join(err, fork.Stop())
	}
	return stopWith(t, fork, err)
}
