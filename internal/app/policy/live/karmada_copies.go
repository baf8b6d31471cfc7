package live

import (
	"context"
	"fmt"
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
)

// lookupTimeout keeps a member that hangs from holding up a worker of the hub.
const lookupTimeout = 5 * time.Second

var karmadaLabel = applier.Label{Key: kinds.KarmadaLabel, Value: "true"}

// isKarmadas reports whether Karmada manages obj, and no hub of skein does.
func isKarmadas(obj *unstructured.Unstructured) bool {
	return karmadaLabel.On(obj) && metadataValue(obj, "labels", HubLabel) == ""
}

// findKarmadaCopies asks the members for Karmada's copies of a template that has yet to be placed, or has a conflict. The caches lack those.
func (p *pass) findKarmadaCopies(ctx context.Context) {
	if !p.opts.AdoptKarmada {
		return
	}
	var ref applier.Ref
	var clusters []string
	p.update(func() {
		template, _ := p.templateOf(p.record)
		if template == nil || !p.state.Selects(match.SubjectOf(template.Unstructured)) {
			return
		}
		conflicts := p.record.stored != nil && slices.ContainsFunc(p.record.stored.Status.Clusters, func(c placement.Copy) bool { return c.State == placement.StateConflict })
		if last := p.state.Decided(p.id); engine.IsPlaced(last) && last.Basis.UID == template.GetUID() && !conflicts {
			return
		}
		ref = applier.Ref{GVK: p.record.gvk, Key: client.ObjectKeyFromObject(template)}
		for name := range p.clusters {
			if cluster := p.state.Cluster(name); cluster != nil && cluster.Ready() {
				clusters = append(clusters, name)
			}
		}
	})

	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var asking sync.WaitGroup
	answers := make([]engine.Lookup, len(clusters))
	for n, name := range clusters {
		asking.Go(func() { answers[n] = p.lookUp(ctx, name, ref) })
	}
	asking.Wait()
	p.karmada = make(map[string]engine.Lookup, len(clusters))
	for n, name := range clusters {
		p.karmada[name] = answers[n]
	}
}

func (p *pass) lookUp(ctx context.Context, cluster string, ref applier.Ref) engine.Lookup {
	var found *unstructured.Unstructured
	member, err := p.members.Manager(cluster)
	if err == nil {
		found, err = applier.Writer{Client: member.GetClient()}.Get(ctx, ref)
	}
	switch {
	case err != nil && !meta.IsNoMatchError(err):
		_, failure := stateOf(err, "get", ref.GVK, ref.Key.Namespace)
		return engine.Lookup{Failure: failure}
	case found != nil && isKarmadas(found) && found.GetDeletionTimestamp() == nil:
		return engine.Lookup{Copy: found}
	default:
		return engine.Lookup{}
	}
}

// withKarmadaCopies returns the template, which may be nil, with what findKarmadaCopies has found.
func (p *pass) withKarmadaCopies() *engine.Template {
	if p.template == nil || p.karmada == nil {
		return p.template
	}
	template := *p.template
	template.Karmada = p.karmada
	return &template
}

// takeOverFromKarmada makes a request take the fields that Karmada has written. That removes Karmada's marks, so Karmada no longer deletes the copy.
func (a *attempt) takeOverFromKarmada(req *applier.Request) {
	adopts := a.copies.opts.AdoptKarmada
	if adopts || a.Overwrite && a.live == nil {
		req.Predecessor, req.LeaveSpec = karmadaLabel, kinds.HasImmutableSpec(a.GVK.GroupKind())
	}
	if adopts {
		req.ExpectAbsent, req.CheckTakeover = false, a.checkUnchanged
	}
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
