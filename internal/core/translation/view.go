package translation

import (
	"context"

	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/kube/kind"
)

// ViewOptions say where a kind is followed.
type ViewOptions struct {
	// Clusters, if set, selects clusters by name.
	Clusters func(cluster string) bool
	// Optional counts a cluster that does not serve the kind as having none.
	Optional bool
}

// view is what inputs and outputs have in common: one kind, followed on the clusters.
type view struct {
	ViewOptions
	// t is nil if the kind was declared too late, or is not valid.
	t      *Translation
	kind   kind.Kind
	states map[string]viewState
	// selected counts the registered clusters that its filter selects.
	selected int
}

// viewState is how well a view knows one cluster. The fields after Sync are from the last list.
type viewState struct {
	controller.Sync
	// unlisted are the namespaces that the cluster refuses to list, and confinedTo those that the cache is confined to.
	unlisted, confinedTo []string
	// invalid are the namespaces with an object that has never been read.
	invalid []string
}

// join adds the view to t. It needs t.mu.
func (v *view) join(t *Translation, kindOf KindFunc) (err error) {
	if v.kind, err = kindOf(t.fleet.Scheme); err != nil {
		return err
	}
	v.t, v.states, t.views = t, map[string]viewState{}, append(t.views, v)
	return v.kind.Check()
}

// watch starts the view. reported and removed are called under t.mu, once states has been brought up to date.
func (v *view) watch(
	ctx context.Context, config controller.Config, changed func(string, controller.Change), reported func(cluster string, old viewState), removed func(cluster string),
) error {
	t := v.t
	config.Kind, config.Clusters = v.kind, v.Clusters
	config.Reported = func(cluster string, state controller.State) {
		defer t.firstRead.Progress()
		t.mu.Lock()
		defer t.unlock()
		old := v.states[cluster]
		now := old
		if now.Sync = old.Next(state); state.Synced {
			now = viewState{Sync: now.Sync, unlisted: state.Unlisted, invalid: state.NeverReadIn}
			for name, found := range state.Namespaces {
				if _, named := t.found[name]; !named {
					t.found[name] = false
				}
				if now.confinedTo = append(now.confinedTo, name); found {
					t.foundNamespace(name)
				}
			}
		}
		v.states[cluster] = now
		reported(cluster, old)
	}
	config.Removed = func(_ context.Context, cluster string) error {
		t.mu.Lock()
		defer t.unlock()
		delete(v.states, cluster)
		removed(cluster)
		return nil
	}
	started, err := controller.Watch(ctx, t.fleet, config, changed)
	if err == nil && v.Optional {
		started.MakeOptional()
	}
	return err
}

// unchanged reports whether a new connection has only shown the same state again. No other update fails to pass a view with no predicates.
func unchanged(change controller.Change) bool {
	return change.Type == controller.Update && !change.Passed
}
