package live

import (
	"context"
	"fmt"
	"maps"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/courier"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/content"
)

// otherStatusWriter names a controller of the hub's own that writes the template's status, or returns "".
func (p *pass) otherStatusWriter() string {
	if p.template == nil || !kinds.HasStatus(p.id.GroupKind) {
		return ""
	}
	entries, _ := content.Map(p.template.Object, "metadata")["managedFields"].([]any)
	for _, item := range entries {
		entry, _ := item.(content.Fields)
		if manager, _ := entry["manager"].(string); entry["subresource"] == "status" && manager != courier.FieldManager {
			return manager
		}
	}
	return ""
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
	outcomes, current := p.couriers.Outcomes(p.id), p.decision.Scheduled().Status == metav1.ConditionTrue
	var copies []*unstructured.Unstructured
	for _, o := range p.decision.Orders {
		outcome := outcomes[o.Cluster.Name]
		if outcome.State == placement.StatePending && o.Cluster.Ready() {
			return nil
		}
		if o.Role == placement.RolePlaced || o.Role == placement.RoleDependency {
			copies, current = append(copies, outcome.Copy), current && outcome.Current
		}
	}
	if len(copies) == 0 {
		return nil
	}
	status, err := kinds.Aggregate(p.template.Unstructured, copies, current)
	if stored := content.Map(p.template.Object, "status"); err != nil || len(status)+len(stored) == 0 || reflect.DeepEqual(status, stored) {
		return wrapStatus(err)
	}
	next := &unstructured.Unstructured{Object: maps.Clone(p.template.Object)}
	next.Object["status"] = status
	err = p.hub.GetClient().Status().Update(ctx, next, client.FieldOwner(courier.FieldManager))
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // The change that was in the way brings the template back.
	}
	return wrapStatus(err)
}

func wrapStatus(err error) error {
	if err != nil {
		return fmt.Errorf("gathering its copies' status: %w", err)
	}
	return nil
}
