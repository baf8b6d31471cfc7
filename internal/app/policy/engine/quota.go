package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/kube/content"
)

// QuotaKind is that of a FederatedResourceQuota's copies. The quota takes the place of any template of this kind and its name.
var QuotaKind = corev1.SchemeGroupVersion.WithKind("ResourceQuota")

// QuotaCopies names the copies of a quota.
func QuotaCopies(quota ID) ID { return ID{QuotaKind.GroupKind(), quota.Namespace, quota.Name} }

// QuotaOf returns the FederatedResourceQuota whose copies id names, or nil.
func (w *State) QuotaOf(id ID) *Policy {
	if id.GroupKind != (schema.GroupKind{Kind: QuotaKind.Kind}) {
		return nil
	}
	return w.policies[PolicyID(policy.KindFederatedResourceQuota, id.Namespace, id.Name)]
}

// requested returns the resource of a Pod's requests that a quota's key limits.
func requested(key corev1.ResourceName) (name corev1.ResourceName, enforced bool) {
	bare, prefixed := strings.CutPrefix(string(key), corev1.DefaultResourceRequestsPrefix)
	switch name = corev1.ResourceName(bare); {
	case name == corev1.ResourcePods || key == "count/pods":
		return corev1.ResourcePods, true
	case name == corev1.ResourceCPU, name == corev1.ResourceMemory, name == corev1.ResourceEphemeralStorage, strings.HasPrefix(bare, corev1.ResourceHugePagesPrefix):
		return name, true
	default: // An extended resource, such as a GPU.
		other := strings.HasPrefix(bare, "count/") || strings.HasPrefix(bare, "limits.") || strings.Contains(bare, ".k8s.io/")
		return name, strings.Contains(bare, "/") && (prefixed || !other)
	}
}

func unenforced(overall corev1.ResourceList) (notes []string) {
	for _, key := range slices.Sorted(maps.Keys(overall)) {
		if _, enforced := requested(key); !enforced {
			notes = append(notes, fmt.Sprintf("spec.overall[%s] is not enforced for the fleet, since it is no request of a Pod; only assignments limit it", key))
		}
	}
	return notes
}

// Placed returns what the workloads of a quota's namespace request, for the keys that are enforced.
func (w *State) Placed(quota ID) corev1.ResourceList {
	p := w.quotas[quota.Namespace][quota]
	if p == nil {
		return nil
	}
	placed := corev1.ResourceList{}
	for key, limit := range p.limits {
		if name, enforced := requested(key); enforced {
			placed[key] = quantityOf(name, w.usageTracker.placed[quota.Namespace][name], limit.Format)
		}
	}
	return placed
}

// Quotas returns the quotas of a namespace.
func (w *State) Quotas(namespace string) []ID {
	return slices.SortedFunc(maps.Keys(w.quotas[namespace]), ID.Compare)
}

// Overuse says how the workloads of a quota's namespace exceed it, as they can after it was lowered, or returns "".
func (w *State) Overuse(quota ID) string {
	placed := w.Placed(quota)
	for _, key := range slices.Sorted(maps.Keys(placed)) {
		if used, limit := placed[key], w.policies[quota].limits[key]; used.Cmp(limit) > 0 {
			return fmt.Sprintf("%s of %s are placed, which is above the %s of spec.overall; nothing is removed, and nothing may grow until it fits", &used, key, &limit)
		}
	}
	return ""
}

// exceededQuota says how placing next would exceed a quota, or returns "". Using no more than before is always allowed. It also sets the
// copies' Usage.
func (d *decider) exceededQuota(next copies, request corev1.ResourceList) string {
	quotas := d.Quotas(d.id.Namespace)
	for _, c := range next {
		c.Usage = nil
	}
	if len(quotas) == 0 {
		return ""
	}
	d.measureOverrides(next, request)
	var u usage
	for _, c := range next {
		u.add(c)
	}
	wanted, counted, each := u.total(request), usageOf(d.previous), perReplica(d.previous.Basis.Request)
	for _, id := range quotas {
		limits := d.quotas[id.Namespace][id].limits
		for _, key := range slices.Sorted(maps.Keys(limits)) {
			name, enforced := requested(key)
			limit, total := limits[key], d.usageTracker.placed[id.Namespace][name]-counted[name]+wanted[name]
			// Replicas that the members' autoscalers have added already exist, so they do not count as growth.
			grows := wanted[name] > counted[name]+each[name]*float64(d.grown)
			if enforced && grows && total > amountsOf(corev1.ResourceList{name: limit})[name] {
				d.ExceededQuota, d.Status.Basis.RefusedBy = id, id.Name
				asked := quantityOf(name, wanted[name], limit.Format)
				return fmt.Sprintf("with its %s of %s, the namespace would exceed the %s of %s", &asked, key, &limit, id)
			}
		}
	}
	return ""
}

// measureOverrides sets the Usage of the copies whose replicas or requests an override changes.
func (d *decider) measureOverrides(next copies, request corev1.ResourceList) {
	if len(d.Decision.overrides) == 0 {
		return
	}
	trial := d.Decision
	for _, c := range next {
		if c.Replicas != nil {
			trial.Works = append(trial.Works, d.orderFor(c))
		}
	}
	for name, rendered := range trial.Render().Copies {
		c := next[name]
		if rendered.Err != nil || len(rendered.Steps) == 0 {
			continue
		}
		workload, err := kinds.WorkloadOf(rendered.Object, d.replicasPath)
		if err != nil || workload == nil {
			continue // The member refuses it.
		}
		replicas := int64(workload.Replicas)
		if d.autoscaled || d.runsOnce && replicas < wantedReplicas(c) {
			replicas = wantedReplicas(c)
		}
		if replicas == wantedReplicas(c) && maps.Equal(amountsOf(workload.Request), amountsOf(request)) {
			continue
		}
		c.Usage = &corev1.ResourceList{}
		for name, amount := range perReplica(workload.Request) {
			(*c.Usage)[name] = quantityOf(name, amount*float64(replicas), resource.DecimalSI)
		}
	}
}

// placeQuota gives each assigned cluster its ResourceQuota, whatever its taints.
func (d *decider) placeQuota(p *Policy) {
	d.Status.Policy, d.Status.Basis, d.unmet = new(p.ID.reference()), placement.Basis{}, p.Refused
	if p.Spec == nil {
		d.freeze(ReasonInvalidPolicy, fmt.Sprintf("%s is not valid", p.ID))
		return
	}
	d.Status.Basis.UID = p.meta.UID
	template, err := content.Unstructured(&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{
		Namespace: p.ID.Namespace, Name: p.ID.Name, Labels: p.meta.Labels, Annotations: p.meta.Annotations,
	}}, QuotaKind)
	if err != nil {
		d.freeze(ReasonInvalidPolicy, err.Error())
		return
	}
	d.given = map[string]*unstructured.Unstructured{}
	next := copies{}
	for _, assignment := range p.Spec.Quota.StaticAssignments {
		if d.Cluster(assignment.ClusterName) == nil {
			hint := ""
			if len(d.Status.Notes) < maxUnknowns {
				hint = d.nearestClusters(assignment.ClusterName)
			}
			d.note("there is no cluster %q to assign to%s", assignment.ClusterName, hint)
			continue
		}
		obj, hard := kinds.Strip(template), content.Fields{}
		for key, quantity := range assignment.Hard {
			hard[string(key)] = quantity.String()
		}
		obj.Object["spec"] = content.Fields{"hard": hard}
		d.given[assignment.ClusterName], next[assignment.ClusterName] = obj, &placement.Copy{Name: assignment.ClusterName, Role: placement.RolePlaced}
	}
	d.setPlacement(next)
	d.succeed(ReasonScheduled, "")
}
