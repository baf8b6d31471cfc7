package providers

import (
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
)

// Reasons in a watcher's status, besides those of packages kubeconfig and multicluster.
const (
	// ReasonUnreadable is for a file, a folder or a namespace that is missing or cannot be read.
	ReasonUnreadable = "Unreadable"
	// ReasonTruncated is for a kubeconfig file that is valid, but seems to be half written.
	ReasonTruncated = "TruncatedKubeconfig"
	// ReasonNoAccessProvider is for a ClusterProfile that offers none of the provider file's access providers.
	ReasonNoAccessProvider = "NoAccessProvider"
	// ReasonDuplicateProfile is for a ClusterProfile of a member that is already a cluster under another name.
	ReasonDuplicateProfile = "DuplicateProfile"
)

func errorf(reason, format string, args ...any) error {
	return &kubeconfig.Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// problems reports the sources that give no cluster. A source's name has a space in it, so that no cluster can have that name.
type problems struct {
	registry multicluster.Registry
	shown    map[string]string
}

func newProblems(registry multicluster.Registry) problems {
	return problems{registry: registry, shown: map[string]string{}}
}

// report clears the source's problem if err is nil.
func (p problems) report(source string, err error) { p.reportOn(nil, source, err) }

// reportOn is report with an object that gets the Event.
func (p problems) reportOn(obj client.Object, source string, err error) {
	switch message, shown := p.shown[source]; {
	case err == nil && shown:
		delete(p.shown, source)
		p.registry.Remove(source)
	case err != nil && message != err.Error():
		p.shown[source] = err.Error()
		p.registry.Set(multicluster.Registration{Name: source, Err: err, Source: obj})
	}
}

// replace reports the new problems before it clears the others, so that the fleet does not seem complete in between.
func (p problems) replace(all map[string]error) {
	for source, err := range all {
		p.report(source, err)
	}
	for source := range p.shown {
		p.report(source, all[source])
	}
}
