// Package v1alpha1 holds the API group placement.skein.dev: skein's record of where each template is, and how it fares there.
//
// +kubebuilder:object:generate=true
// +groupName=placement.skein.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// SchemeGroupVersion is the group and version of this package's kinds.
var SchemeGroupVersion = schema.GroupVersion{Group: "placement.skein.dev", Version: "v1alpha1"}

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion, &Placement{}, &PlacementList{})
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return nil
}
