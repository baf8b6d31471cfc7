// Package v1alpha1 holds the API group search.karmada.io: which kinds are cached from which clusters, and where they are indexed.
// It reads the files of Karmada's users unchanged.
//
// +kubebuilder:object:generate=true
// +groupName=search.karmada.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// SchemeGroupVersion is the group and version of this package's kinds.
var SchemeGroupVersion = schema.GroupVersion{Group: "search.karmada.io", Version: "v1alpha1"}

// The annotations that search adds to the objects that it returns.
const (
	// ClusterAnnotation names the cluster that has the object.
	ClusterAnnotation = "resource.karmada.io/cached-from-cluster"
	// StaleAnnotation is the time, in RFC 3339, since which the object's cluster has not been followed.
	StaleAnnotation = "skein.dev/stale-since"
)

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion, &ResourceRegistry{}, &ResourceRegistryList{})
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return nil
}
