// Package v1alpha1 holds the API group policy.karmada.io: where workloads go, how they differ there, and how much they may take.
// It reads the files of Karmada's users unchanged.
//
// +kubebuilder:object:generate=true
// +groupName=policy.karmada.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The markers never refuse what skein's own validator accepts. That one reads Go structs, so an optional enum allows "",
// and a struct that may be empty is optional. Deeply nested lists with CEL rules have no MaxItems: the server would
// multiply the limits into a cost over its budget, where without them it goes by the size of a request.

// SchemeGroupVersion is the group and version of this package's kinds.
var SchemeGroupVersion = schema.GroupVersion{Group: "policy.karmada.io", Version: "v1alpha1"}

// The kinds.
const (
	KindPropagationPolicy        = "PropagationPolicy"
	KindClusterPropagationPolicy = "ClusterPropagationPolicy"
	KindOverridePolicy           = "OverridePolicy"
	KindClusterOverridePolicy    = "ClusterOverridePolicy"
	KindFederatedResourceQuota   = "FederatedResourceQuota"
)

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion,
		&PropagationPolicy{}, &PropagationPolicyList{}, &ClusterPropagationPolicy{}, &ClusterPropagationPolicyList{},
		&OverridePolicy{}, &OverridePolicyList{}, &ClusterOverridePolicy{}, &ClusterOverridePolicyList{},
		&FederatedResourceQuota{}, &FederatedResourceQuotaList{},
	)
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return nil
}
