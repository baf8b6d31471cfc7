package fleettest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/go-multierror"

	"github.com/skein/skein/pkg/kubeconfig"
)

// Members returns the members, joined or not, sorted by name.
func (f *Fleet) Members() []*Cluster {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.SortedFunc(maps.Values(f.members), func(a, b *Cluster) int { return cmp.Compare(a.Name, b.Name) })
}

// Member returns the member of that name. It panics if there is none, which is a mistake in the test.
func (f *Fleet) Member(name string) *Cluster {
	member, err := f.member(name)
	if err != nil {
		panic("fleettest: " + err.Error())
	}
	return member
}

func (f *Fleet) member(name string) (*Cluster, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if member := f.members[name]; member != nil {
		return member, nil
	}
	return nil, fmt.Errorf("the fleet has no member %q, only %q", name, slices.Sorted(maps.Keys(f.members)))
}

// AddMember starts another member, and joins it unless [Options.Unjoined] is set. A fork cannot start servers.
func (f *Fleet) AddMember(ctx context.Context, name string) (*Cluster, error) {
	if f.servers == nil {
		return nil, fmt.Errorf("cluster %q: a fork cannot start servers; add the member to the fleet before forking it", name)
	}
	if _, err := f.member(name); err == nil {
		return nil, fmt.Errorf("cluster %q is a member already", name)
	}
	if err := validateMembers([]string{name}); err != nil {
		return nil, err
	}
	if err := f.open(ctx, name, f.servers.add); err != nil {
		return nil, err
	}
	member, err := f.member(name)
	if err == nil && !f.opts.Unjoined {
		err = member.Join(ctx)
	}
	return member, err
}

// RemoveMember makes a member [Cluster.Leave] and, unless f is a fork, stops its API server.
func (f *Fleet) RemoveMember(ctx context.Context, name string) error {
	member, err := f.member(name)
	if err != nil {
		return err
	}
	if err := member.Leave(ctx); err != nil {
		return err
	}
	f.mu.Lock()
	delete(f.members, name)
	f.mu.Unlock()
	err = member.proxy.Close()
	if f.servers != nil {
		err = errors.Join(err, member.server.stop())
	}
	return member.named(err)
}

func validateMembers(names []string) error {
	for n, name := range names {
		if err := kubeconfig.ValidateName(name); err != nil {
			return err
		}
		if name == HubName {
			return fmt.Errorf("no member can be called %q, which is the hub's name", name)
		}
		if slices.Contains(names[:n], name) {
			return fmt.Errorf("the member %q is given twice", name)
		}
	}
	return nil
}

// populate sets up the hub and the members at once, and then joins the members.
func (f *Fleet) populate(ctx context.Context, members []string, serverOf func(ctx context.Context, name string) (*server, error)) error {
	var opening multierror.Group
	for _, name := range append([]string{HubName}, members...) {
		opening.Go(func() error { return f.open(ctx, name, serverOf) })
	}
	if err := opening.Wait().ErrorOrNil(); err != nil || f.opts.Unjoined {
		return err
	}
	for _, member := range f.Members() {
		if err := member.Join(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (f *Fleet) open(ctx context.Context, name string, serverOf func(ctx context.Context, name string) (*server, error)) error {
	s, err := serverOf(ctx, name)
	if err != nil {
		return fmt.Errorf("cluster %q: %w", name, err)
	}
	c, err := newCluster(ctx, f, name, s)
	if err != nil {
		return fmt.Errorf("cluster %q: %w", name, err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case name == HubName:
		f.Hub = c
	case f.members[name] != nil:
		return errors.Join(fmt.Errorf("cluster %q was added twice", name), c.proxy.Close())
	default:
		f.members[name] = c
	}
	return nil
}
