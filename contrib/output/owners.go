package output

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	k8ssets "k8s.io/apimachinery/pkg/util/sets"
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
			if p.mustStop(ctx) {
				return
			}
			s.write(ctx, ready)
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

// holdOwners keeps an unwanted object while an output that stays still names it as an owner, since the garbage collector
// would delete that output too. It may be held itself, or have failed or be waiting to get another owner.
func (p *pass) holdOwners() {
	if !slices.ContainsFunc(p.kinds, func(s *kindPass) bool { return len(s.unwanted) > 0 }) {
		return
	}
	for held := true; held; {
		held = false
		needed := k8ssets.New[types.UID]()
		for _, s := range p.kinds {
			s.addNeededOwners(needed)
		}
		for _, s := range p.kinds {
			for key, obj := range s.unwanted {
				if needed.Has(obj.GetUID()) {
					s.hold(key)
					held = true
				}
			}
		}
	}
}

func (s *kindPass) addNeededOwners(needed k8ssets.Set[types.UID]) {
	for key, obj := range s.cached {
		if len(obj.GetOwnerReferences()) == 0 || s.unwanted[key] != nil || s.ownUID(obj) == "" {
			continue
		}
		if r := s.records[key]; r != nil && (r.JustDeleted(obj) || r.NewerThan(obj) || s.desired[key] != nil && r.uid != "" && r.uid != obj.GetUID()) {
			continue // It has been deleted, written or recreated since it was listed.
		}
		for _, owner := range obj.GetOwnerReferences() {
			// An output that gives the UID itself may be desired only because that owner exists.
			if desired := s.desired[key]; desired == nil || !slices.ContainsFunc(desired.GetOwnerReferences(), func(given metav1.OwnerReference) bool { return given.UID == owner.UID }) {
				needed.Insert(owner.UID)
			}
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
