// Package wire defines the format of the copies that members exchange. It decides who owns a copy, and whether the copy needs a write. It does
// no I/O.
package wire

import (
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
)

// These labels are the ones that Submariner's admiral library uses.
const (
	ClusterLabel   = "submariner-io/clusterID"
	NamespaceLabel = "submariner-io/originatingNamespace"
)

// Each direction has its own annotation for a Source, because admiral carries a broker object's annotations onto its copy.
const (
	// LocalSourceAnnotation is on a copy in the broker.
	LocalSourceAnnotation = "skein.dev/local-source"
	// BrokerSourceAnnotation is on a copy in a member.
	BrokerSourceAnnotation = "skein.dev/broker-source"
)

// FieldManager is the name under which an API server records skein's writes.
const FieldManager = "skein-broker"

// ErrOtherOrigin marks a refusal to touch an object.
var ErrOtherOrigin = errors.New("its name is taken by an object of another origin")

// Key names an object of a known kind.
type Key = types.NamespacedName

// Source says what a copy was made from. It is stored as JSON, so a field may be added but never changed.
type Source struct {
	// Kind has the form Kind.group.
	Kind      string    `json:"kind,omitempty"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name,omitempty"`
	UID       types.UID `json:"uid,omitempty"`
	// Syncer is the name of the syncer. A syncer without a name is identified by Scope, a digest of what it watches.
	Syncer string `json:"syncer,omitempty"`
	Scope  string `json:"scope,omitempty"`
	// Digest is that of the copy as it was sent, without its status.
	Digest string `json:"digest,omitempty"`
	// Direct marks a copy that has no source, since a federator wrote it.
	Direct bool `json:"direct,omitempty"`
}

// Known reports whether s names an object. A copy that admiral made names none.
func (s Source) Known() bool { return s.Name != "" }

// Key names the source.
func (s Source) Key() Key { return Key{Namespace: s.Namespace, Name: s.Name} }

// Is reports whether s and other have one kind and name.
func (s Source) Is(other Source) bool { return s.Kind == other.Kind && s.Key() == other.Key() }

// parseSource returns the zero Source for an invalid annotation.
func parseSource(annotation string) (s Source) {
	if json.Unmarshal([]byte(annotation), &s) != nil {
		return Source{}
	}
	return s
}

// Ownership identifies a writer. It decides whether the writer may replace an existing object with the name of its copy.
type Ownership struct {
	// Origin is the copy's ClusterLabel, and OriginNamespace its NamespaceLabel.
	Origin, OriginNamespace string
	Source                  Source
	// Follows lets a copy change its origin along with its source, as when another member takes over a name in the broker.
	Follows bool
	// Shared is set for writes to the broker, where members without an ID can only be told apart by their sources' UIDs.
	Shared bool
}

// Check returns ErrOtherOrigin unless existing may be replaced or deleted.
func (c Ownership) Check(existing *Object) error {
	if whose := c.conflict(existing); whose != "" {
		return fmt.Errorf("%w: %s", ErrOtherOrigin, whose)
	}
	return nil
}

func (c Ownership) conflict(existing *Object) string {
	recorded := existing.Source
	same := recorded.Known() && recorded.Is(c.Source)
	switch {
	case c.Follows && same && recorded.Syncer == c.Source.Syncer && existing.HasOrigin:
		return ""
	case existing.HasOrigin && (existing.Origin != c.Origin || c.Origin == ""):
		return fmt.Sprintf("it is from cluster %q", existing.Origin)
	case !existing.HasOrigin && c.Origin != "", !existing.HasOrigin && c.Source.Known() && !recorded.Known():
		return "it has no label " + ClusterLabel
	case !c.Source.Known():
		return ""
	case recorded.Known() && !same:
		return fmt.Sprintf("it is a copy of %s %s", recorded.Kind, recorded.Key())
	case !existing.HasOrigin && c.Shared && recorded.UID != c.Source.UID:
		return fmt.Sprintf("it is a copy of another %s %s, and no cluster ID says whose", recorded.Kind, recorded.Key())
	case !recorded.Known() && existing.OriginNamespace != "" && c.OriginNamespace != "" && existing.OriginNamespace != c.OriginNamespace:
		return fmt.Sprintf("it is from namespace %q", existing.OriginNamespace)
	default:
		return ""
	}
}
