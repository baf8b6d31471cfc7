// Package v1alpha1 is the API of the mesh example.
//
// +groupName=mesh.example.com
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/contrib/refs"
)

// GlobalService makes the Services of its namespace and name in all clusters reachable from each. It lives on the hub.
//
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type GlobalService struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   GlobalServiceSpec   `json:"spec,omitempty"`
	Status GlobalServiceStatus `json:"status,omitempty"`
}

// GlobalServiceSpec says how to route.
type GlobalServiceSpec struct {
	// Failover sends traffic to other clusters only when the local Service fails.
	// +optional
	Failover bool `json:"failover,omitempty"`
}

// GlobalServiceStatus says what was found, and whether every cluster has been told.
type GlobalServiceStatus struct {
	// Backends are the Services that traffic goes to.
	// +optional
	Backends []refs.ClusterObjectRef `json:"backends,omitempty"`
	// Conditions has the one type Ready.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// GlobalServiceList is a list of GlobalServices.
type GlobalServiceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []GlobalService `json:"items"`
}
