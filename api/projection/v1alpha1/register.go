// Package v1alpha1 holds the API group crisp.kubecrisp.io: SQL tables that are served as Kubernetes resources.
// It reads the files of kube-crisp's users unchanged. A field that is marked as not supported fails its projection.
//
// +kubebuilder:object:generate=true
// +groupName=crisp.kubecrisp.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// SchemeGroupVersion is the group and version of this package's kinds.
var SchemeGroupVersion = schema.GroupVersion{Group: "crisp.kubecrisp.io", Version: "v1alpha1"}

// AllowProjectionLabel must be "true" on a Secret for a projection to read its DSN.
const AllowProjectionLabel = "crisp.kubecrisp.io/allow-projection"

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion, &CustomResourceProjection{}, &CustomResourceProjectionList{})
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return nil
}
