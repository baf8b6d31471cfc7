package live

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	kubestatus "github.com/skein/skein/internal/kube/status"
)

// otherStatusWriter names a controller of the hub's own that writes the template's status, or returns "".
func (p *pass) otherStatusWriter() string {
	if p.template == nil || !kinds.HasStatus(p.id.GroupKind) {
		return ""
	}
	return kinds.StatusWriter(p.template.Unstructured, engine.FieldManager)
}

func (p *pass) hubNotes() []string {
	if writer := p.otherStatusWriter(); writer != "" {
		return []string{fmt.Sprintf("the template also runs on the hub: %.128s writes its status, so skein does not", writer)}
	}
	return nil
}

// gatherStatus writes the sum of the copies' statuses to the template, once each has been looked at.
func (p *pass) gatherStatus(ctx context.Context) error {
	if p.template == nil || p.status == nil || p.status.Basis.UID == "" || !kinds.HasStatus(p.id.GroupKind) || p.otherStatusWriter() != "" {
		return nil
	}
	copies, current, complete := p.gatherCopies()
	if !complete || len(copies) == 0 {
		return nil
	}
	status, err := kinds.Aggregate(p.template.Unstructured, copies, current)
	if err != nil {
		return wrapStatus(err)
	}
	next := &unstructured.Unstructured{Object: maps.Clone(p.template.Object)}
	next.Object["status"] = status
	_, err = kubestatus.ByUpdate(p.hub.GetClient(), client.FieldOwner(engine.FieldManager)).Write(ctx, p.template.Unstructured, next)
	return wrapStatus(ignoreConflict(err))
}

// gatherCopies returns the arguments of kinds.Aggregate. complete is false while a copy has yet to be looked at.
func (p *pass) gatherCopies() (copies []*unstructured.Unstructured, current, complete bool) {
	outcomes, scheduled := p.copies.outcomes(p.id), p.decision.Scheduled()
	current = scheduled.Status == metav1.ConditionTrue || scheduled.Reason == engine.ReasonUnknownCluster
	for _, o := range p.decision.Works {
		if outcomes[o.Cluster.Name].State == placement.StatePending && o.Cluster.Ready() {
			return nil, false, false
		}
	}
	for _, c := range p.status.Clusters {
		switch outcome := outcomes[c.Name]; {
		case c.Role != placement.RolePlaced && c.Role != placement.RoleDependency && (c.Finished == "" || c.FormerRole != placement.RolePlaced):
		case c.Finished != "" && outcome.Copy == nil:
			copies = append(copies, kinds.FinishedCopy(p.template.Unstructured, c.Finished, c.Completions))
		case c.Finished == "" && outcome.Finished != "": // It is that of the template's predecessor, or has only just ended.
			copies = append(copies, nil)
		default:
			copies, current = append(copies, outcome.Copy), current && outcome.Current
		}
	}
	divided := slices.ContainsFunc(p.status.Clusters, func(c placement.Copy) bool { return c.Completions != nil })
	if (divided || p.decision.Divided && len(copies) == 1) && !kinds.CoverCompletions(p.template.Unstructured, copies) {
		copies = append(copies, nil) // A share is missing, so the Job is not complete.
	}
	return copies, current, true
}

// ignoreConflict is for a write that a change of its object was in the way of. That change queues the work again.
func ignoreConflict(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

func wrapStatus(err error) error {
	if err != nil {
		return fmt.Errorf("gathering its copies' status: %w", err)
	}
	return nil
}
