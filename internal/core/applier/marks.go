package applier

import (
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
)

// ClusterLabel holds the cluster that an output was written for, and is empty for the hub.
const ClusterLabel = "skein.dev/output-cluster"

// LabelsCopied reports whether an object has its labels from another, as Kubernetes copies a Service's to its EndpointSlices.
func LabelsCopied(objectLabels labels.Labels) bool {
	return strings.HasSuffix(objectLabels.Get(discoveryv1.LabelManagedBy), "-controller.k8s.io")
}

// Matches reports whether cached has all of the output but its status. It makes no request.
func (out Output) Matches(cached client.Object) (bool, error) {
	manifest, _, err := out.manifest()
	if err != nil {
		return false, err
	}
	existing, err := content.Unstructured(cached, out.GVK)
	if err != nil {
		return false, err
	}
	return Writer{}.matches(&Record{}, Request{}, manifest, existing)
}
