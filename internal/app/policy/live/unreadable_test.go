package live

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/controller"
)

func TestAnUnreadableObjectHoldsTheTemplatesThatMayDependOnIt(t *testing.T) {
	for kind, last := range map[string]*placement.PlacementStatus{
		policy.KindPropagationPolicy: {Policy: &placement.Reference{Kind: policy.KindPropagationPolicy, Name: "p"}},
		policy.KindOverridePolicy:    {Overrides: []placement.Reference{{Kind: policy.KindOverridePolicy, Name: "p"}}},
		placementKind:                {Clusters: []placement.Copy{{Name: "east", Role: placement.RoleDependency}}},
	} {
		t.Run(kind, func(t *testing.T) {
			c := &reconciler{state: engine.NewState(engine.Options{}), unreadable: map[string]string{}}
			p := &pass{reconciler: c, record: &record{}, id: engine.ID{Namespace: "app", Name: "a"}}
			c.state.SetDecision(p.id, last)
			unread := controller.State{Health: cache.Health{NeverRead: &client.ObjectKey{Namespace: "app", Name: "p"}, Invalid: errors.New("app/p: not a number")}}

			c.setUnreadable(policy.KindClusterOverridePolicy, unread)
			assert.Empty(t, p.unreadableInput(), "another kind")
			c.setUnreadable(kind, unread)
			assert.Contains(t, p.unreadableInput(), "app/p: not a number")
			c.setUnreadable(kind, controller.State{})
			assert.Empty(t, p.unreadableInput(), "once it is readable or gone")
		})
	}
}
