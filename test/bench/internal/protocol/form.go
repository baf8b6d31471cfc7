package protocol

import (
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	benchv1 "github.com/skein/skein/test/bench/internal/api/v1"
)

// Form says which kinds a subject watches, and in which Go types.
type Form string

const (
	// Apps are Deployments, Services and Pods. Every other form has one kind.
	Apps Form = ""
	// BuiltIn is Deployments.
	BuiltIn Form = "builtin"
	// Custom is a custom kind of plain Go structs.
	Custom Form = "custom"
	// Protobuf is a custom kind whose spec and status are protobuf messages.
	Protobuf Form = "protobuf"
	// Unstructured is the kind of Custom, with no Go type.
	Unstructured Form = "unstructured"
)

// Kind returns the kind that has a Deployment's shape.
func (f Form) Kind() schema.GroupVersionKind {
	switch f {
	case Custom, Unstructured:
		return benchv1.SchemeGroupVersion.WithKind(benchv1.AppKind)
	case Protobuf:
		return benchv1.SchemeGroupVersion.WithKind(benchv1.ProtoAppKind)
	default:
		return appsv1.SchemeGroupVersion.WithKind("Deployment")
	}
}
