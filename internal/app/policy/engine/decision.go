package engine

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/override"
)

// The reasons of the condition Scheduled. It is True for the first three.
const (
	ReasonScheduled       = "Scheduled"
	ReasonDependency      = "Dependency"
	ReasonFinished        = "Finished"
	ReasonUnknownCluster  = "UnknownCluster"
	ReasonRunsOnHub       = "RunsOnHub"
	ReasonRestoring       = "Restoring"
	ReasonChecking        = "Checking"
	ReasonNoClusterFit    = "NoClusterFit"
	ReasonUnschedulable   = "Unschedulable"
	ReasonQuotaExceeded   = "QuotaExceeded"
	ReasonMissingOverride = "MissingOverride"
	ReasonInvalidTemplate = "InvalidTemplate"
	ReasonInvalidPolicy   = "InvalidPolicy"
	ReasonOrphaned        = "Orphaned"
	ReasonLazy            = "AwaitingEdit"
	ReasonOtherScheduler  = "OtherScheduler"
	ReasonTemplateGone    = "TemplateGone"
)

// IsFailure reports whether a reason means that a policy cannot be met, as opposed to not being in force.
func IsFailure(reason string) bool {
	return slices.Contains([]string{
		ReasonNoClusterFit, ReasonUnschedulable, ReasonQuotaExceeded, ReasonMissingOverride, ReasonInvalidTemplate, ReasonUnknownCluster, ReasonRunsOnHub, ReasonRestoring,
	}, reason)
}

// Observation is what is known of a copy since its last Work. The zero value means that nothing is known.
type Observation struct {
	// Known is whether the cluster has been read, and still can be.
	Known bool
	// Exists and Gone say that the cluster has a copy, or has none. Current is whether it is the one that was asked for.
	Exists, Gone, Current bool
	Healthy               *bool
	// Replicas is set for a copy that its member scales.
	Replicas *int32
	// HoldsData is kinds.HoldsData of the copy. An override may make it differ from the template's.
	HoldsData bool
	// Finished is set for a Job or a Pod that has ended or vanished. Template is the UID of the one that the copy was made from.
	Finished string
	Template types.UID
}

// Decision is the desired state of one template. The caller must not change it.
type Decision struct {
	// Status is nil if there is nothing to store. Its copies have no State, and its only condition is Scheduled.
	Status *placement.PlacementStatus
	// Works has an entry for each cluster of the fleet that has a copy in Status, sorted by name.
	Works []Work
	// MatchingPolicies are the policies that select the template, the best first.
	MatchingPolicies []MatchingPolicy
	// Rejected says why each other cluster was left out, if the clusters were chosen anew.
	Rejected map[string]string
	// ExceededQuota is the quota that has refused the placement, if one has.
	ExceededQuota ID
	// Recheck, unless zero, is when time alone may change the decision.
	Recheck time.Time
	// Frozen, if set, says why the placed copies are not updated.
	Frozen string
	// AwaitsEdit, if set, says that the change of a lazy policy is not in force yet. It is among the notes too.
	AwaitsEdit string
	// Divided is whether the policy divides replicas.
	Divided bool
	// Ineffective has a sentence for each part of the policy that has no effect on this template.
	Ineffective []string
	// Uncounted is set for a workload that the quotas of its namespace cannot count.
	Uncounted bool
	// AlsoOnHub is a warning about a workload that the hub runs too, although nobody has asked for that.
	AlsoOnHub string
	// LastWorkloadRemoved is set if the template was the last workload of its previous policy on some cluster.
	LastWorkloadRemoved bool

	// unconfirmedPolicy is what ConfirmWait makes the AwaitedPolicy.
	unconfirmedPolicy string

	template     *unstructured.Unstructured
	overrides    []*Policy
	overriding   override.Options
	replicasPath string
	// given holds finished copies that need no rendering, such as a quota's.
	given map[string]*unstructured.Unstructured
}

// Scheduled returns the Scheduled condition.
func (d *Decision) Scheduled() metav1.Condition {
	if d.Status == nil {
		return metav1.Condition{}
	}
	return d.Status.Conditions[0]
}
