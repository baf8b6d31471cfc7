package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/content"
)

// QuotaKind is that of a FederatedResourceQuota's copies. The quota takes the place of any template of this kind and its name.
var QuotaKind = corev1.SchemeGroupVersion.WithKind("ResourceQuota")

// QuotaCopies names the copies of a quota.
func QuotaCopies(quota ID) ID { return ID{QuotaKind.GroupKind(), quota.Namespace, quota.Name} }

// QuotaOf returns the quota that stands behind id, or nil.
func (w *World) QuotaOf(id ID) *Policy {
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

func unenforced(quota *policy.FederatedResourceQuota) (notes []string) {
	for _, key := range slices.Sorted(maps.Keys(quota.Spec.Overall)) {
		if _, enforced := requested(key); !enforced {
			notes = append(notes, fmt.Sprintf("spec.overall[%s] is not enforced for the fleet, since it is no request of a Pod; only assignments limit it", key))
		}
	}
	return notes
}

// Placed returns what the workloads of a quota's namespace request, for the keys that are enforced.
func (w *World) Placed(quota ID) corev1.ResourceList {
	p := w.quotas[quota.Namespace][quota]
	if p == nil {
		return nil
	}
	placed := corev1.ResourceList{}
	for key, limit := range p.quota.Spec.Overall {
		if name, enforced := requested(key); enforced {
			placed[key] = quantityOf(name, w.ledger.placed[quota.Namespace][name], limit.Format)
		}
	}
	return placed
}

// Quotas returns the valid quotas of a namespace.
func (w *World) Quotas(namespace string) []ID {
	return slices.SortedFunc(maps.Keys(w.quotas[namespace]), ID.Compare)
}

// exceededQuota says how a placement would exceed a quota, or returns "". One that takes no more than the last is always allowed.
func (d *decider) exceededQuota(replicas int64, request corev1.ResourceList) string {
	quotas := d.Quotas(d.id.Namespace)
	if len(quotas) == 0 {
		return ""
	}
	more := amounts{}
	more.add(perReplica(request), float64(replicas))
	more.add(perReplica(d.previous.Basis.Request), -float64(placedReplicas(d.previous)))
	for _, id := range quotas {
		overall := d.quotas[id.Namespace][id].quota.Spec.Overall
		for _, key := range slices.Sorted(maps.Keys(overall)) {
			name, enforced := requested(key)
			limit := overall[key]
			if total := d.ledger.placed[id.Namespace][name] + more[name]; enforced && more[name] > 0 && total > amountsOf(corev1.ResourceList{name: limit})[name] {
				d.ExceededQuota = id
				asked := quantityOf(name, perReplica(request)[name]*float64(replicas), limit.Format)
				return fmt.Sprintf("with its %s of %s, the namespace would exceed the %s of %s", &asked, key, &limit, id)
			}
		}
	}
	return ""
}

// placeQuota gives each assigned cluster its ResourceQuota, whatever its taints.
func (d *decider) placeQuota(p *Policy) {
	d.Status.Policy, d.Status.Basis = new(p.ID.reference()), placement.Basis{}
	if p.quota == nil {
		d.freeze(ReasonInvalidPolicy, fmt.Sprintf("%s is not valid", p.ID))
		return
	}
	d.Status.Basis.UID = p.quota.UID
	template, err := content.Unstructured(&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{
		Namespace: p.ID.Namespace, Name: p.ID.Name, Labels: p.quota.Labels, Annotations: p.quota.Annotations,
	}}, QuotaKind)
	if err != nil {
		d.freeze(ReasonInvalidPolicy, err.Error())
		return
	}
	d.given = map[string]*unstructured.Unstructured{}
	shares := map[string]*int32{}
	for _, assignment := range p.quota.Spec.StaticAssignments {
		if d.Cluster(assignment.ClusterName) == nil {
			d.note("there is no cluster %q to assign to", assignment.ClusterName)
			continue
		}
		obj, hard := kinds.Strip(template), content.Fields{}
		for key, quantity := range assignment.Hard {
			hard[string(key)] = quantity.String()
		}
		obj.Object["spec"] = content.Fields{"hard": hard}
		d.given[assignment.ClusterName], shares[assignment.ClusterName] = obj, nil
	}
	d.adopt(shares)
	d.conclude(true, ReasonScheduled, "")
}
