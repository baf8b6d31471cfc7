package output

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/internal/objectset"
	"github.com/skein/skein/internal/core/applier"
)

var errOwnerCycle = errors.New("its owner references lead to a cycle")

// writeDependents writes the outputs that name other outputs as their owners, each after those.
func (p *pass) writeDependents(ctx context.Context) {
	for progressed := true; progressed; {
		progressed = false
		for _, s := range p.kinds {
			ready := maps.Clone(s.dependents)
			maps.DeleteFunc(ready, func(_ client.ObjectKey, obj client.Object) bool {
				return slices.ContainsFunc(applier.OwnersOf(obj), func(ref applier.Ref) bool {
					owners, key := p.find(ref)
					return owners != nil && owners.dependents[key] != nil
				})
			})
			if len(ready) == 0 {
				continue
			}
			if s.write(ctx, ready); p.mustStop(ctx) {
				return
			}
			maps.DeleteFunc(s.dependents, func(key client.ObjectKey, _ client.Object) bool { return ready[key] != nil })
			progressed = true
		}
	}
	for _, s := range p.kinds {
		for _, obj := range s.dependents {
			p.failures = append(p.failures, &objectError{verb: applying, kind: s.kind, obj: obj, err: errOwnerCycle})
			p.report(Result{obj, Failed, errOwnerCycle})
		}
	}
}

// find returns the kind of an owner and its key there. The kind is nil if the pass has not read it.
func (p *pass) find(owner applier.Ref) (*kindPass, client.ObjectKey) {
	for _, s := range p.kinds {
		if s.resolved.GVK.GroupKind() == owner.GVK.GroupKind() {
			return s, s.scoped(owner.Key)
		}
	}
	return nil, owner.Key
}

// withOwners returns obj with the UIDs of the outputs that own it.
func (p *pass) withOwners(obj client.Object) (client.Object, error) {
	for _, ref := range applier.OwnersOf(obj) {
		owners, key := p.find(ref)
		isOutputKind := slices.ContainsFunc(p.snap.groups, func(group objectset.Group) bool {
			return group.Kind.GroupVersionKind().GroupKind() == ref.GVK.GroupKind() && hasAny(group.Set, p.cluster)
		})
		if !isOutputKind || owners != nil && owners.desired[key] == nil {
			return nil, fmt.Errorf("its owner %s %s has no UID, and is not an output for the same cluster and namespace", ref.GVK.Kind, ref.Key.Name)
		}
	}
	return applier.WithOwners(obj, func(ref applier.Ref) types.UID {
		if owners, key := p.find(ref); owners != nil {
			return owners.records[key].uid
		}
		return ""
	})
}
