package translate

import "github.com/skein/skein/internal/core/translation"

// State is where an output stands.
type State string

// The states of an output.
const (
	// StateCurrent means that it is as its key has made it.
	StateCurrent State = translation.StateCurrent
	// StatePending means that it is about to be written, or that its key has had no successful run yet.
	StatePending State = translation.StatePending
	// StateWaiting is explained at [OutputError.Waiting].
	StateWaiting State = translation.StateWaiting
	// StateFailed means that its last write or deletion failed.
	StateFailed State = translation.StateFailed
	// StateHeld means that it is left as it is, since one of its sources is unread.
	StateHeld State = translation.StateHeld
	// StatePruning means that its key no longer makes it.
	StatePruning State = translation.StatePruning
	// StateConflict means that another key has the object.
	StateConflict State = translation.StateConflict
)

// Report is what a translation knows. It has names and errors, and no object's content.
type Report struct {
	// Keys are sorted. One that has gone is there for as long as its outputs are.
	Keys []KeyReport `json:"keys"`
}

// KeyReport is what is known of one key.
type KeyReport struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Error is that of the last run.
	Error string `json:"error,omitempty"`
	// HeldFor says what its held outputs and statuses wait for.
	HeldFor []string `json:"heldFor,omitempty"`
	// Reads describe those of the last run.
	Reads   []string       `json:"reads,omitempty"`
	Outputs []OutputReport `json:"outputs,omitempty"`
}

// OutputReport is what is known of one output.
type OutputReport struct {
	Cluster    string `json:"cluster"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	State      State  `json:"state"`
	Error      string `json:"error,omitempty"`
	// Sources are the items of its [SourcesAnnotation], if it exists.
	Sources []string `json:"sources,omitempty"`
}

// Report says why each output exists, and what is held or failing. It decodes every output, so it is for debugging.
func (t *Translation) Report() Report {
	report := Report{Keys: []KeyReport{}}
	for _, k := range t.engine.Report() {
		key := KeyReport{Namespace: k.Key.Namespace, Name: k.Key.Name, Error: k.Error, HeldFor: k.HeldFor, Reads: k.Reads}
		for _, o := range k.Outputs {
			key.Outputs = append(key.Outputs, OutputReport{
				Cluster: o.Cluster, APIVersion: o.Kind.GroupVersion().String(), Kind: o.Kind.Kind, Namespace: o.Name.Namespace, Name: o.Name.Name,
				State: State(o.State), Error: o.Error, Sources: o.Sources,
			})
		}
		report.Keys = append(report.Keys, key)
	}
	return report
}
