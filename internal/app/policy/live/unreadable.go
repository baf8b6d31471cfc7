package live

import (
	"fmt"
	"slices"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/core/controller"
)

const placementKind = "Placement"

// setUnreadable notes whether a kind has objects that are missing from the cache because they do not decode.
func (c *reconciler) setUnreadable(kind string, state controller.State) {
	message := ""
	if state.NeverRead != nil {
		message = fmt.Sprintf("a %s on the hub cannot be read: %v", kind, state.Invalid)
	}
	if message != c.unreadable[kind] {
		c.unreadable[kind] = message
		c.enqueueAll()
	}
}

// unreadableInput is not empty if something that the last decision went by is missing, and may only be unreadable.
func (p *pass) unreadableInput() string {
	last := p.state.Decided(p.id)
	if last == nil || p.template == nil && p.record.deleted != "" {
		return ""
	}
	var used []engine.ID
	if owner, claimed := engine.PolicyOf(p.id, last); claimed {
		used = append(used, owner)
	}
	for _, ref := range last.Overrides {
		used = append(used, engine.PolicyID(ref.Kind, p.id.Namespace, ref.Name))
	}
	for _, id := range used {
		if message := p.unreadable[id.Kind]; message != "" && p.policies[id] == nil {
			return message
		}
	}
	// Only the Placements of its referrers say where a dependency is needed.
	if slices.ContainsFunc(last.Clusters, func(c placement.Copy) bool { return c.Role == placement.RoleDependency }) {
		return p.unreadable[placementKind]
	}
	return ""
}
