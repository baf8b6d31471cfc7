// Package v1 has two custom kinds with a Deployment's shape.
//
// +groupName=bench.skein.dev
package v1

import (
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/test/bench/internal/api/apppb"
)

// App has plain Go structs as its spec and status.
type App struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   appsv1.DeploymentSpec   `json:"spec,omitempty"`
	Status appsv1.DeploymentStatus `json:"status,omitempty"`
}

// AppList is a list of Apps.
type AppList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []App `json:"items"`
}

// ProtoApp has protobuf messages as its spec and status, and the same JSON as an App.
type ProtoApp struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   apppb.AppSpec   `json:"spec,omitempty"`
	Status apppb.AppStatus `json:"status,omitempty"`
}

// ProtoAppList is a list of ProtoApps.
type ProtoAppList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ProtoApp `json:"items"`
}
