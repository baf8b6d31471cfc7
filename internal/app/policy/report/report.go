// Package report answers skein status from what the hub's controllers have stored. It asks no member.
package report

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
)

// Query says what to report on. Its empty fields leave nothing out.
type Query struct {
	engine.Options
	Namespace string
	Clusters  []string
	// Kind and Name are those of a template, a Placement, a policy or a quota.
	Kind schema.GroupVersionKind
	Name string
}

// ControllerState says whether the policy controller keeps what it has stored up to date.
type ControllerState string

// The states. It is unknown if the user may not read the Lease, or if the hub has no Lease and nothing that needs the controller.
const (
	ControllerRunning ControllerState = "Running"
	ControllerStopped ControllerState = "Stopped"
	ControllerUnknown ControllerState = "Unknown"
)

// Report is the output of skein status -o json.
type Report struct {
	Controller ControllerState `json:"controller"`
	// Policies and Templates are set if the query has a name.
	Policies  []Policy   `json:"policies,omitempty"`
	Templates []Template `json:"templates,omitempty"`
	// Problems has that of a stopped controller first, then those of clusters, of policies and of templates.
	Problems []Problem `json:"problems"`
	// MissingClusters have copies that cannot be read, and MissingKinds are the kinds that the user may not read.
	MissingClusters []string `json:"missingClusters,omitempty"`
	MissingKinds    []string `json:"missingKinds,omitempty"`
	Checked         Checked  `json:"checked"`
	Warnings        []string `json:"-"`
}

// Checked counts what the report covers.
type Checked struct {
	Clusters  int `json:"clusters"`
	Policies  int `json:"policies"`
	Templates int `json:"templates"`
}

// Object names something on the hub.
type Object struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func objectOf(id engine.ID) Object { return Object{id.Group, id.Kind, id.Namespace, id.Name} }

func (o Object) id() engine.ID {
	return engine.ID{GroupKind: schema.GroupKind{Group: o.Group, Kind: o.Kind}, Namespace: o.Namespace, Name: o.Name}
}

// String has the form "Deployment shop/till".
func (o Object) String() string { return o.id().String() }

// Problem is one thing that is wrong with an object.
type Problem struct {
	Object
	// Clusters are where a template's copies have the problem. Desired and Ready are the sums of their replicas.
	Clusters []string `json:"clusters,omitempty"`
	Desired  *int64   `json:"desiredReplicas,omitempty"`
	Ready    *int64   `json:"readyReplicas,omitempty"`
	Reason   string   `json:"reason"`
	Message  string   `json:"message"`
}

// Policy is a policy or a quota. A quota has no counts.
type Policy struct {
	Object
	Matched *int32 `json:"matched,omitempty"`
	Claimed int32  `json:"claimed,omitempty"`
	Applied *int32 `json:"applied,omitempty"`
}

// Template is one template, on each cluster.
type Template struct {
	Object
	Policy              *placement.Reference  `json:"policy,omitempty"`
	Rule                string                `json:"rule,omitempty"`
	Overrides           []placement.Reference `json:"overrides,omitempty"`
	MissingDependencies []placement.Reference `json:"missingDependencies,omitempty"`
	Notes               []string              `json:"notes,omitempty"`
	Clusters            []Copy                `json:"clusters,omitempty"`
	LeftOut             []LeftOut             `json:"leftOut,omitempty"`
}

// Copy is a template on one cluster. Its fields are those of a Placement's status.clusters, and Why.
type Copy struct {
	Name          string          `json:"name"`
	Role          placement.Role  `json:"role"`
	State         placement.State `json:"state,omitempty"`
	Message       string          `json:"message,omitempty"`
	Desired       *int32          `json:"desiredReplicas,omitempty"`
	Ready         *int32          `json:"readyReplicas,omitempty"`
	Healthy       *bool           `json:"healthy,omitempty"`
	HealthReason  string          `json:"healthReason,omitempty"`
	HealthMessage string          `json:"healthMessage,omitempty"`
	// Why says what has put the copy there, or is taking it away.
	Why string `json:"why"`
}

// LeftOut is the clusters that one rule keeps a template off.
type LeftOut struct {
	// Clusters has fewer than Count only if the user may not list the fleet.
	Clusters []string `json:"clusters"`
	Count    int      `json:"count"`
	Why      string   `json:"why"`
}
