package live

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/internal/core/applier"
	"github.com/skein/skein/internal/kube/content"
)

// lookupTimeout keeps a member that hangs from holding up a worker of the hub.
const lookupTimeout = 5 * time.Second

var karmadaLabel = applier.Label{Key: kinds.KarmadaLabel, Value: "true"}

// managedByKarmada reports whether Karmada manages obj, and no hub of skein does.
func managedByKarmada(obj client.Object) bool {
	return karmadaLabel.On(obj) && obj.GetLabels()[HubLabel] == ""
}

// adopts reports whether Karmada's copies of a template are taken over. An adoption that has begun goes on without the flag, or a restart
// would make the very placement or write that it has held back. A dependency may have no Placement yet, and follows its referrers.
func (c *reconciler) adopts(r *record) bool {
	begun := func(r *record) bool { return r != nil && r.stored != nil && r.stored.Status.Basis.AdoptingKarmada }
	return c.opts.AdoptKarmada || begun(r) ||
		slices.ContainsFunc(c.state.Referrers(r.id), func(referrer engine.ID) bool { return begun(c.records[c.opts.PlacementKey(referrer)]) })
}

// hasMoreToAdopt takes the reason of a Placement's condition Scheduled, and its copies.
func hasMoreToAdopt(reason string, copies []placement.Copy) bool {
	return reason == engine.ReasonChecking ||
		slices.ContainsFunc(copies, func(c placement.Copy) bool {
			return c.State != placement.StateApplied && c.Role != placement.RoleAvoided
		})
}

// isPlaced reports whether the last decision has placed this very template.
func (p *pass) isPlaced(template *engine.Template) bool {
	last := p.state.Decided(p.id)
	return engine.IsPlaced(last) && last.Basis.UID == template.GetUID()
}

// withAdoption adds what is known of Karmada's copies to a template that has yet to be placed, or whose shares a conflict puts in doubt.
// It returns any other as it is, also nil. It makes no request, and needs the lock.
func (p *pass) withAdoption(template *engine.Template) *engine.Template {
	p.karmada.waiting[p.id.GroupKind].Delete(p.record)
	allowed := p.adopts(p.record)
	if template == nil || !allowed && len(p.karmada.converted) == 0 || !p.state.Selects(match.SubjectOf(template.Unstructured)) {
		return template
	}
	var stored *placement.PlacementStatus
	if p.record.stored != nil {
		stored = &p.record.stored.Status
	}
	placed := p.isPlaced(template)
	inConflict := func(c placement.Copy) bool { return c.State == placement.StateConflict && c.Replicas != nil }
	if placed && (!allowed || stored == nil || !slices.ContainsFunc(stored.Clusters, inConflict)) {
		return template
	}

	p.karmada.wait(p.record)
	adoption := &engine.Adoption{Allowed: allowed, Converted: p.karmada.converted, Lookups: map[string]engine.Lookup{}}
	for _, name := range slices.Sorted(maps.Keys(p.clusters)) {
		switch cluster, had := p.state.Cluster(name), copyOn(stored, name); {
		case cluster == nil:
			adoption.Unjoined = append(adoption.Unjoined, match.TraitsOf(p.clusters[name]))
		case !cluster.Ready(), !allowed && !adoption.Converted.Has(name), placed && had != nil && !inConflict(*had):
		default:
			lookup, known := p.karmadaCopies[name]
			if !known {
				lookup, known = p.karmadaListFor(name, p.record).lookUp(p.id)
			}
			if known {
				adoption.Lookups[name] = lookup
			}
		}
	}
	own := *template
	own.Karmada = adoption
	return &own
}

// readKarmadaCopies reads the copies that the lists show, unless the decision has to wait anyway. A list has no replicas, and may be old.
func (p *pass) readKarmadaCopies(ctx context.Context) {
	var ref applier.Ref
	var clusters []string
	p.update(func() {
		if !p.adopts(p.record) {
			return
		}
		template, _ := p.templateOf(p.record)
		if template = p.withAdoption(template); template == nil || template.Karmada == nil || !p.isPlaced(template) && p.state.WaitsForKarmada(p.id, template) {
			return
		}
		ref = applier.Ref{GVK: p.record.gvk, Key: client.ObjectKeyFromObject(template)}
		for name, lookup := range template.Karmada.Lookups {
			if lookup.Found {
				clusters = append(clusters, name)
			}
		}
	})
	if len(clusters) == 0 {
		return
	}

	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var reading sync.WaitGroup
	p.karmadaCopies = make(map[string]engine.Lookup, len(clusters))
	for _, name := range clusters {
		reading.Go(func() {
			found, err := p.readCopy(ctx, name, ref)
			p.update(func() { p.noteCopy(name, ref, found, err) })
		})
	}
	reading.Wait()
}

func (p *pass) readCopy(ctx context.Context, cluster string, ref applier.Ref) (*unstructured.Unstructured, error) {
	member, err := p.members.Manager(cluster)
	if err != nil {
		return nil, err
	}
	return applier.Writer{Client: member.GetClient()}.Get(ctx, ref)
}

func (p *pass) noteCopy(cluster string, ref applier.Ref, found *unstructured.Unstructured, err error) {
	list := p.karmadaListFor(cluster, p.record)
	switch {
	case err != nil && !meta.IsNoMatchError(err):
		state, failure := stateOf(err, "get", ref.GVK, ref.Key.Namespace)
		p.karmadaCopies[cluster] = engine.Lookup{Found: true, Claim: list.copies[ref.Key], Failure: failure}
		if state == placement.StateUnreachable || state == placement.StateForbidden { // The other templates wait for a new list.
			list.failure = failure
			p.karmada.queue.Add(list.key)
		}
	case found != nil && managedByKarmada(found) && found.GetDeletionTimestamp() == nil:
		p.karmadaCopies[cluster] = engine.Lookup{Found: true, Claim: engine.KarmadaClaim(found), Copy: found}
	default:
		p.karmadaCopies[cluster] = engine.Lookup{}
		delete(list.copies, ref.Key)
	}
}

// takeOverFromKarmada makes a request take the fields that Karmada has written. That removes Karmada's marks, so Karmada no longer deletes the copy.
func (a *attempt) takeOverFromKarmada(req *applier.Request) {
	if a.AdoptKarmada {
		req.Predecessor, req.LeaveSpec = karmadaLabel, kinds.HasImmutableSpec(a.GVK.GroupKind())
		req.ExpectAbsent, req.CheckTakeover = false, a.checkUnchanged
	}
}

// removeKarmadaLabel keeps Karmada from deleting a copy that Overwrite has taken, which keeps all else that Karmada wrote.
// It does so once, since a Karmada that still runs may put the label back.
func (a *attempt) removeKarmadaLabel(ctx context.Context) error {
	if a.unlabelled || a.live == nil || metadataValue(a.live, "labels", karmadaLabel.Key) != karmadaLabel.Value || karmadaLabel.On(a.Object) {
		return nil
	}
	err := a.patchMetadata(ctx, content.Fields{"labels": content.Fields{karmadaLabel.Key: nil}})
	a.unlabelled = err == nil
	return ignoreConflict(err) // The other write brings an event.
}

// checkUnchanged refuses a takeover that would change more than the marks, as one would whose override has not arrived.
func (a *attempt) checkUnchanged(existing, result *unstructured.Unstructured) error {
	switch path := kinds.FirstChange(existing, result); {
	case path == "":
		return nil
	case a.live != nil:
		return conflict{fmt.Errorf("the copy has Karmada's label again, and another %s; stop Karmada, and then take the label %s off it", path, kinds.KarmadaLabel)}
	default:
		return conflict{fmt.Errorf("adopting Karmada's copy would change its %s; edit the template, an override or the copy until they agree", path)}
	}
}
