package projection

import (
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/pkg/projection/internal/database"
	"github.com/skein/skein/pkg/projection/internal/plan"
)

const (
	reasonUnversioned   = "Unversioned"
	reasonCacheUnshared = "CacheUnshared"
	reasonNotChecked    = "NotChecked"
)

func condition(kind string, status metav1.ConditionStatus, reason, message string) metav1.Condition {
	const longestMessage = 8 << 10
	return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: fmt.Sprintf("%.*s", longestMessage, message)}
}

// conditionOf derives the Registered condition from an APIService, which is nil if there is none.
func (c *Controller) conditionOf(found *apiregistrationv1.APIService, err error) metav1.Condition {
	registered := func(status metav1.ConditionStatus, reason, message string) metav1.Condition {
		return condition(v1alpha1.ConditionRegistered, status, reason, message)
	}
	switch {
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err):
		return registered(metav1.ConditionFalse, reasonNotRouted, err.Error())
	case err != nil, found == nil:
		return registered(metav1.ConditionUnknown, reasonPending, "there is no APIService yet")
	case !c.isRoutedHere(found):
		return registered(metav1.ConditionFalse, reasonAlreadyServed, fmt.Sprintf("the APIService %s belongs to a CRD or to another server", found.Name))
	}
	for _, each := range found.Status.Conditions {
		if each.Type == apiregistrationv1.Available && each.Status == apiregistrationv1.ConditionTrue {
			return registered(metav1.ConditionTrue, reasonRouted, "")
		} else if each.Type == apiregistrationv1.Available && each.Status == apiregistrationv1.ConditionFalse {
			return registered(metav1.ConditionFalse, reasonNotRouted, each.Message)
		}
	}
	return registered(metav1.ConditionUnknown, reasonPending, "the aggregator has not checked the APIService yet")
}

// conditions returns a projection's conditions, starting with Ready and Registered. It returns none until the APIService has been read.
func (c *Controller) conditions(p *state) []metav1.Condition {
	registered := c.registeredCondition(p)
	if registered.Type == "" {
		return nil
	}
	ready := condition(v1alpha1.ConditionReady, metav1.ConditionTrue, reasonServing, "")
	if reason, err := p.problem(); err != nil {
		ready = condition(v1alpha1.ConditionReady, metav1.ConditionFalse, reason, err.Error())
	} else if registered.Status == metav1.ConditionFalse {
		ready = condition(v1alpha1.ConditionReady, metav1.ConditionFalse, reasonNotRegistered, registered.Message)
	}
	all := []metav1.Condition{ready, registered, p.connectedCondition(), p.schemaCondition()}
	if p.isRouted() {
		all = append(all, c.warningConditions(p.serving)...)
	}
	return all
}

func (c *Controller) registeredCondition(p *state) metav1.Condition {
	switch known := c.registered[p.routed.GroupVersion()]; {
	case !p.isRouted():
		return condition(v1alpha1.ConditionRegistered, metav1.ConditionUnknown, reasonPending, "the projection is not served")
	case !c.opts.APIService.Enabled:
		return condition(v1alpha1.ConditionRegistered, metav1.ConditionUnknown, reasonPending, "the server does not manage APIServices")
	case known == nil:
		return metav1.Condition{}
	default:
		return known.condition
	}
}

func (p *state) connectedCondition() metav1.Condition {
	const kind = v1alpha1.ConditionDataSourceConnected
	_, answered := errors.AsType[*database.Error](p.failure)
	var down error
	if database.IsDown(p.failure) {
		down = p.failure
	} else if p.serving != nil {
		down = p.serving.db.Down()
	}
	switch {
	case down != nil:
		return condition(kind, metav1.ConditionFalse, "Unreachable", down.Error())
	case answered, p.serving != nil:
		return condition(kind, metav1.ConditionTrue, "Connected", "")
	default:
		return condition(kind, metav1.ConditionUnknown, reasonNotChecked, "")
	}
}

func (p *state) schemaCondition() metav1.Condition {
	const kind = v1alpha1.ConditionSchemaResolved
	errs, _ := errors.AsType[plan.Invalid](p.failure)
	switch {
	case len(errs.OfSchema()) > 0:
		return condition(kind, metav1.ConditionFalse, "SchemaRejected", errs.OfSchema().Error())
	case p.refusal != "", p.of.unreadable != nil, errors.Is(p.failure, errBorrowing), errors.Is(p.failure, errGroupNotAllowed):
		return condition(kind, metav1.ConditionUnknown, reasonNotChecked, "")
	default:
		return condition(kind, metav1.ConditionTrue, "SchemaAccepted", "")
	}
}

func (c *Controller) warningConditions(s *serving) []metav1.Condition {
	warnings := slices.Clone(s.plan.Warnings)
	warning := func(kind, reason, message string) {
		warnings = append(warnings, condition(kind, metav1.ConditionFalse, reason, message))
	}
	if watch := s.store.Condition(); watch.Reason != "" {
		warning(v1alpha1.ConditionWatchComplete, watch.Reason, watch.Message)
	}
	switch unversioned, unshared := c.unsafeWithPeers(s); {
	case unversioned:
		warning(v1alpha1.ConditionReplicaSafe, reasonUnversioned, "without spec.mapping.resourceVersion, a client that moves to another replica has to list again")
	case unshared:
		warning(v1alpha1.ConditionReplicaSafe, reasonCacheUnshared, "for up to spec.cacheTTL, a read may miss a write that went through another replica")
	}
	return warnings
}

func (c *Controller) unsafeWithPeers(s *serving) (unversioned, unshared bool) {
	return c.opts.HasPeers && !s.plan.Versioned(), c.opts.HasPeers && s.plan.CacheTTL > 0
}
