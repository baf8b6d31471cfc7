// Package v1 has the project's one kind.
package v1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Guestbook asks for a ConfigMap with a greeting.
type Guestbook struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec struct {
		Greeting string `json:"greeting"`
	} `json:"spec"`
	Status struct {
		Ready bool `json:"ready"`
	} `json:"status"`
}

// GuestbookList is a list of them.
type GuestbookList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Guestbook `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (g *Guestbook) DeepCopyObject() runtime.Object {
	copied := *g
	g.ObjectMeta.DeepCopyInto(&copied.ObjectMeta)
	return &copied
}

// DeepCopyObject implements runtime.Object.
func (l *GuestbookList) DeepCopyObject() runtime.Object {
	copied := &GuestbookList{l.TypeMeta, *l.ListMeta.DeepCopy(), slices.Clone(l.Items)}
	for n := range l.Items {
		l.Items[n].ObjectMeta.DeepCopyInto(&copied.Items[n].ObjectMeta)
	}
	return copied
}

// AddToScheme registers the kind.
func AddToScheme(scheme *runtime.Scheme) error {
	version := schema.GroupVersion{Group: "webapp.example.com", Version: "v1"}
	scheme.AddKnownTypes(version, &Guestbook{}, &GuestbookList{})
	metav1.AddToGroupVersion(scheme, version)
	return nil
}
