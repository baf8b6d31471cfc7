package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	policy "github.com/skein/skein/api/policy/v1alpha1"
)

// RescheduleAnnotation asks for a fresh placement whenever it gets a new value, on a template or its policy.
const RescheduleAnnotation = "skein.dev/reschedule"

// TemplatesLabel says, on a namespace of a hub that runs workloads, whether the templates in it run there too.
const TemplatesLabel = "skein.dev/templates"

// The values of TemplatesLabel.
const (
	// TemplatesOnly has skein keep the namespace's Pods off the hub.
	TemplatesOnly = "only"
	// TemplatesRun has the templates run on the hub and on the members.
	TemplatesRun = "run"
)

// The conditions of a Placement.
const (
	// ConditionScheduled is False while the policy cannot be met, or is not in force. The copies then stay.
	ConditionScheduled = "Scheduled"
	// ConditionApplied is True while every copy is as it should be, and none is left to remove.
	ConditionApplied = "Applied"
	// ConditionHealthy is True while every placed copy is healthy.
	ConditionHealthy = "Healthy"
	// ConditionMembersOnly is there, and False, while the hub also runs a workload whose namespace has no TemplatesLabel.
	ConditionMembersOnly = "MembersOnly"
)

// Placement is skein's record of one template. skein alone writes it, and needs it to remove the copies.
// It is in the template's namespace or, if that has none, in the one of the cluster Secrets.
// It moves to the latter when the template is deleted and only clusters that have left still have a copy.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=plc,categories=skein
// +kubebuilder:printcolumn:name=Policy,type=string,JSONPath=`.status.policy.name`
// +kubebuilder:printcolumn:name=Clusters,type=string,JSONPath=`.status.summary`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.ready`
// +kubebuilder:printcolumn:name=Scheduled,type=string,JSONPath=`.status.conditions[?(@.type=="Scheduled")].reason`
// +kubebuilder:printcolumn:name=Applied,type=string,JSONPath=`.status.conditions[?(@.type=="Applied")].reason`
// +kubebuilder:printcolumn:name=Healthy,type=string,JSONPath=`.status.conditions[?(@.type=="Healthy")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.status=="False")].message`,priority=1
type Placement struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec PlacementSpec `json:"spec"`
	// +optional
	Status PlacementStatus `json:"status,omitzero"`
}

// PlacementList is a list of Placement.
//
// +kubebuilder:object:root=true
type PlacementList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Placement `json:"items"`
}

// PlacementSpec names the template.
type PlacementSpec struct {
	// APIVersion is the one in which the template is read and copied.
	APIVersion string `json:"apiVersion"`
	// Kind is the template's.
	Kind string `json:"kind"`
	// Namespace is that of a deleted template, whose Placement has moved out of it.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name is the template's.
	Name string `json:"name"`
}

// PlacementStatus is the decision about a template, and its outcome.
type PlacementStatus struct {
	// Conditions are Scheduled, Applied, Healthy and MembersOnly.
	// +optional
	// +listType=atomic
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Policy has claimed the template, or is the quota that it stands for. It is unset for an orphan and a mere dependency.
	// +optional
	Policy *Reference `json:"policy,omitempty"`
	// Affinity is the term of clusterAffinities that is in use.
	// +optional
	Affinity string `json:"affinity,omitempty"`
	// Rule sums up how the policy in force chooses clusters, and what it gives them.
	// +optional
	Rule string `json:"rule,omitempty"`
	// Ready has a workload's ready and desired replicas over all chosen clusters, as in 5/8. A cluster that cannot be read has none ready.
	// +optional
	Ready string `json:"ready,omitempty"`
	// Summary lists the first clusters, with their replicas.
	// +optional
	Summary string `json:"summary,omitempty"`
	// Clusters have a copy, are to get one or had one, and are sorted by name.
	// +optional
	// +listType=atomic
	Clusters []Copy `json:"clusters,omitempty"`
	// Rejected says why other clusters were left out.
	// +optional
	// +listType=atomic
	Rejected []Rejection `json:"rejected,omitempty"`
	// Overrides have a rule for one of the clusters.
	// +optional
	// +listType=atomic
	Overrides []Reference `json:"overrides,omitempty"`
	// Dependencies, in the template's namespace, go where it goes.
	// +optional
	// +listType=atomic
	Dependencies []Reference `json:"dependencies,omitempty"`
	// MissingDependencies are the dependencies that the hub lacks, and that the template does not mark as optional. A member may have its own.
	// +optional
	// +listType=atomic
	MissingDependencies []Reference `json:"missingDependencies,omitempty"`
	// Notes tell of what may surprise, such as an override that changes nothing.
	// +optional
	// +listType=atomic
	Notes []string `json:"notes,omitempty"`
	// Basis is what the decision rests on, so that the next can tell what has changed.
	// +optional
	Basis Basis `json:"basis,omitzero"`
}

// Reference names a policy or a dependency.
type Reference struct {
	// Kind is the object's.
	Kind string `json:"kind"`
	// Name is the object's.
	Name string `json:"name"`
}

// Role says why a cluster is listed.
type Role string

// The roles.
const (
	// RolePlaced is for a cluster that the policy has chosen.
	RolePlaced Role = "Placed"
	// RoleDependency is for one on which only another template needs this one.
	RoleDependency Role = "Dependency"
	// RoleEvicted is for one whose copy stays for now, as it is.
	RoleEvicted Role = "Evicted"
	// RoleRetained is for one that is no longer chosen, and whose copy stays because it holds data. It goes with its template.
	RoleRetained Role = "Retained"
	// RoleRemoving is for one whose copy is to go.
	RoleRemoving Role = "Removing"
	// RoleAvoided is for one that it was evicted from, which has no copy. After a failure of the workload, it is chosen only as a last resort.
	RoleAvoided Role = "Avoided"
)

// State says how far a copy has come.
type State string

// The states. All but Pending and Applied come with a message.
const (
	StatePending        State = "Pending"
	StateApplied        State = "Applied"
	StateWaiting        State = "Waiting"
	StateSuspended      State = "Suspended"
	StateHeld           State = "Held"
	StateConflict       State = "Conflict"
	StateForbidden      State = "Forbidden"
	StateOverrideFailed State = "OverrideFailed"
	StateFailed         State = "Failed"
	StateUnreachable    State = "Unreachable"
)

// Copy is the template on one cluster.
type Copy struct {
	// Name is the cluster's.
	Name string `json:"name"`
	// Role is Placed, Dependency, Evicted, Retained, Removing or Avoided.
	Role Role `json:"role"`
	// Replicas is the cluster's share, for a kind that has replicas. Where the member chooses them, it is what the copy has.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`
	// RaiseTo is what a copy whose member chooses the replicas is raised to, while it takes over those of another.
	// +optional
	RaiseTo *int32 `json:"raiseTo,omitempty"`
	// Completions is the cluster's share of a divided Job's. It never changes.
	// +optional
	Completions *int32 `json:"completions,omitempty"`
	// TakesOver is set while a copy that has been evicted waits for this one.
	// +optional
	TakesOver bool `json:"takesOver,omitempty"`
	// Started is set once a Job or a Pod has been seen on the cluster.
	// +optional
	Started bool `json:"started,omitempty"`
	// Finished is Complete or Failed, for a Job or a Pod that has ended on the cluster, and Unknown if it was deleted there before that was seen. It is not run again.
	// +optional
	Finished string `json:"finished,omitempty"`
	// Usage is what the copy counts against quotas, if overrides change its replicas or its requests.
	// +optional
	Usage *corev1.ResourceList `json:"usage,omitempty"`
	// State is Pending, Applied, Waiting, Suspended, Held, Conflict, Forbidden, OverrideFailed, Failed or Unreachable.
	// +optional
	State State `json:"state,omitempty"`
	// Message explains the state.
	// +optional
	Message string `json:"message,omitempty"`
	// Healthy is unset while that is not known.
	// +optional
	Healthy *bool `json:"healthy,omitempty"`
	// HealthReason says in one word why the copy is not healthy, such as ImagePullBackOff, QuotaExceeded or MissingDependency.
	// +optional
	HealthReason string `json:"healthReason,omitempty"`
	// HealthMessage explains HealthReason, for the first 100 clusters that have one. It may quote the member.
	// +optional
	HealthMessage string `json:"healthMessage,omitempty"`
	// CountsAsHealthy is set if a copy that is not healthy still counts as such for moves and failover, as a failed Job does.
	// +optional
	CountsAsHealthy bool `json:"countsAsHealthy,omitempty"`
	// DesiredReplicas is what the member's copy of a workload asks for, after overrides. It is unset while the copy cannot be read.
	// +optional
	DesiredReplicas *int32 `json:"desiredReplicas,omitempty"`
	// ReadyReplicas is how many of those are ready. It is unset while that is not known.
	// +optional
	ReadyReplicas *int32 `json:"readyReplicas,omitempty"`
	// ScalingReverted is set while something on the member, such as an autoscaler, keeps scaling the copy, and skein keeps undoing that.
	// +optional
	ScalingReverted bool `json:"scalingReverted,omitempty"`
	// UnhealthySince starts the clock of application failover.
	// +optional
	UnhealthySince *metav1.Time `json:"unhealthySince,omitempty"`
	// TaintedSince stands in for the timeAdded of NoExecute taints that have none.
	// +optional
	TaintedSince *metav1.Time `json:"taintedSince,omitempty"`
	// LeftAt is when the cluster left the fleet. It is remembered for a week.
	// +optional
	LeftAt *metav1.Time `json:"leftAt,omitempty"`
	// FormerRole is the one that it gets back if it returns, unless its work has been given to another.
	// +optional
	FormerRole Role `json:"formerRole,omitempty"`
	// Record is the UID of the KubernetesCluster whose labels and spec the copy was made by, if that had any.
	// +optional
	Record types.UID `json:"record,omitempty"`
	// Preserve is whether a dependency's copy stays when it would be deleted.
	// +optional
	Preserve bool `json:"preserve,omitempty"`
	// Eviction is set from a copy's eviction until it has gone.
	// +optional
	Eviction *Eviction `json:"eviction,omitempty"`
}

// Eviction is a failover or another move that is under way.
type Eviction struct {
	// Reason says why the copy is to go.
	Reason string `json:"reason"`
	// Application is whether the workload has failed there.
	// +optional
	Application bool `json:"application,omitempty"`
	// PurgeMode is Gracefully, Directly or Never.
	PurgeMode string `json:"purgeMode"`
	// Deadline is the end of the grace period.
	// +optional
	Deadline *metav1.Time `json:"deadline,omitempty"`
	// Successor is the cluster that takes over a Job's or a Pod's work, unless that is found to have ended.
	// +optional
	Successor string `json:"successor,omitempty"`
}

// Rejection is the clusters that were left out for one reason.
type Rejection struct {
	// Reason is the reason.
	Reason string `json:"reason"`
	// Count is the number of clusters.
	Count int32 `json:"count"`
	// Clusters are the first few.
	// +listType=atomic
	Clusters []string `json:"clusters"`
}

// Basis is for skein's own use.
type Basis struct {
	// UID is the template's.
	// +optional
	UID types.UID `json:"uid,omitempty"`
	// FormerUID is the one that a Job or a Pod had before it was restored, and that its copies may still have.
	// +optional
	FormerUID types.UID `json:"formerUID,omitempty"`
	// Edit changes with each edit of the template.
	// +optional
	Edit string `json:"edit,omitempty"`
	// AwaitedPolicy is the UID and generation of a lazy policy that the template's next edit puts in force.
	// +optional
	AwaitedPolicy string `json:"awaitedPolicy,omitempty"`
	// Spec is the policy in force, without its selectors. A lazy or invalid edit of the policy leaves it as it is.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Spec *policy.PropagationSpec `json:"spec,omitempty"`
	// Placement is a digest of the placement rules that were last met.
	// +optional
	Placement string `json:"placement,omitempty"`
	// Reschedule is a digest of the annotations that ask for a fresh placement.
	// +optional
	Reschedule string `json:"reschedule,omitempty"`
	// Replicas is the total that was last placed.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`
	// ReplicasPath is where a custom workload has its replicas.
	// +optional
	ReplicasPath string `json:"replicasPath,omitempty"`
	// RunsPods is whether a custom kind has Pod templates.
	// +optional
	RunsPods bool `json:"runsPods,omitempty"`
	// Request is that of one replica.
	// +optional
	Request corev1.ResourceList `json:"request,omitempty"`
	// RefusedBy names the quota that the template exceeds, if there is one.
	// +optional
	RefusedBy string `json:"refusedBy,omitempty"`
	// Overwrite is whether an object that skein did not make is taken over.
	// +optional
	Overwrite bool `json:"overwrite,omitempty"`
	// Preserve is whether a copy stays when it would be deleted.
	// +optional
	Preserve bool `json:"preserve,omitempty"`
	// AdoptingKarmada is set while a placement that began under --adopt-karmada is not fully applied. Its adoption goes on without the flag.
	// +optional
	AdoptingKarmada bool `json:"adoptingKarmada,omitempty"`
	// UnselectedKarmadaClusters have Karmada's copy, though the policy does not select them. The placement waits for them after a restart too.
	// +optional
	UnselectedKarmadaClusters []string `json:"unselectedKarmadaClusters,omitempty"`
	// Restored is set while a Placement from a backup waits for the objects that it was made from.
	// +optional
	Restored bool `json:"restored,omitempty"`
	// Rules is the version of the placement rules in use. It is unset for those of v0.1.0.
	// +optional
	Rules int32 `json:"rules,omitempty"`
}
