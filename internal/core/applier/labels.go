package applier

import (
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// ClusterLabel holds the cluster that an output was written for, and is empty for the hub.
const ClusterLabel = "skein.dev/output-cluster"

// LabelsCopied reports whether an object has its labels from another, as Kubernetes copies a Service's to its EndpointSlices.
func LabelsCopied(objectLabels labels.Labels) bool {
	return strings.HasSuffix(objectLabels.Get(discoveryv1.LabelManagedBy), "-controller.k8s.io")
}
