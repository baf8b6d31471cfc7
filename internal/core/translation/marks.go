package translation

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/skein/skein/internal/core/applier"
)

// The marks on an output. They are stored, so they never change. Package translate explains them.
const (
	NameLabel         = "skein.dev/translation"
	KeyAnnotation     = "skein.dev/key"
	SourcesAnnotation = "skein.dev/sources"
)

const (
	anyNamespace = "*"
	// maxNamespaces is how many of one cluster's namespaces an output names. With more it has anyNamespace, so that the annotation stays short.
	maxNamespaces = 4
)

// marked reports whether an object has the translation's labels, and for which cluster.
func (t *Translation) marked(objectLabels labels.Labels) (cluster string, ok bool) {
	if objectLabels.Get(NameLabel) != t.name || applier.LabelsCopied(objectLabels) {
		return "", false
	}
	return objectLabels.Lookup(applier.ClusterLabel)
}

// formatKey escapes both parts, since an index may give any strings.
func formatKey(key Key) string { return url.PathEscape(key.Namespace) + "/" + url.PathEscape(key.Name) }

func parseKey(text string) (key Key, ok bool) {
	namespace, name, ok := strings.Cut(text, "/")
	namespace, errNamespace := url.PathUnescape(namespace)
	name, errName := url.PathUnescape(name)
	return Key{Namespace: strings.Clone(namespace), Name: strings.Clone(name)}, ok && errNamespace == nil && errName == nil
}

// source is one item of SourcesAnnotation.
type source struct {
	cluster string
	// namespace is empty for cluster-scoped objects.
	namespace string
	// registration is set if only the cluster's name and labels were read.
	registration bool
}

func parseSources(text string) (sources []source) {
	for item := range strings.SplitSeq(text, ",") {
		if cluster, namespace, hasObjects := strings.Cut(item, "/"); item != "" {
			sources = append(sources, source{cluster, namespace, !hasObjects})
		}
	}
	return sources
}

// sourceSet has the sorted namespaces that a run has read on each cluster. A cluster with none was only listed.
type sourceSet map[string][]string

func (s sourceSet) addCluster(cluster string) {
	if _, has := s[cluster]; !has {
		s[cluster] = nil
	}
}

func (s sourceSet) add(cluster, namespace string) {
	namespaces := s[cluster]
	switch position, has := slices.BinarySearch(namespaces, namespace); {
	case has || slices.Contains(namespaces, anyNamespace):
	case len(namespaces) == maxNamespaces:
		s[cluster] = []string{anyNamespace}
	default:
		s[cluster] = slices.Insert(namespaces, position, namespace)
	}
}

// format returns the annotation for an output on target. It has target and the clusters of from or, if that is nil, all.
func (s sourceSet) format(target string, from []string) string {
	var clusters []string
	if from == nil {
		clusters = slices.Collect(maps.Keys(s))
	} else {
		clusters = append(slices.Clip(from), target)
	}
	slices.Sort(clusters)
	var text []byte
	for _, cluster := range slices.Compact(clusters) {
		namespaces, has := s[cluster]
		if !has && slices.Contains(from, cluster) { // The run has yet to read it, or has found nothing there.
			namespaces = []string{anyNamespace}
		}
		// The hub is never among the clusters that have no name yet, and nothing is written to one of those.
		if has && len(namespaces) == 0 && cluster != "" && cluster != target {
			text = append(append(text, ','), cluster...)
		}
		for _, namespace := range namespaces {
			text = append(append(append(append(text, ','), cluster...), '/'), namespace...)
		}
	}
	return strings.TrimPrefix(string(text), ",")
}
