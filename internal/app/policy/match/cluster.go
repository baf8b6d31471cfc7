// Package match evaluates a policy's selectors against clusters and objects.
package match

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	multicluster "github.com/skein/skein/api/multicluster/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
)

// Traits are what a cluster is selected by.
type Traits struct {
	Name             string
	Labels           labels.Set
	Provider, Region string
	Zones            []string
}

// TraitsOf reads a KubernetesCluster. The labels are its source's, overlaid by its own.
func TraitsOf(record *multicluster.KubernetesCluster) Traits {
	spec := record.Spec
	return Traits{Name: record.Name, Labels: labels.Merge(record.Status.SecretLabels, record.Labels), Provider: spec.Provider, Region: spec.Region, Zones: sets.List(sets.New(spec.Zones...))}
}

// Field returns the values of a field, of which only the zone may have several. An unset field has none.
func (t *Traits) Field(field policy.SpreadField) []string {
	var value string
	switch field {
	case policy.SpreadByZone:
		return t.Zones
	case policy.SpreadByCluster:
		value = t.Name
	case policy.SpreadByProvider:
		value = t.Provider
	case policy.SpreadByRegion:
		value = t.Region
	}
	if value == "" {
		return nil
	}
	return []string{value}
}

// Affinity is a ClusterAffinity that is ready for use. Its zero value matches every cluster.
type Affinity struct {
	names, excluded sets.Set[string]
	labels          labels.Selector
	fields          []corev1.NodeSelectorRequirement
}

// NewAffinity compiles spec. A nil spec matches all clusters.
func NewAffinity(spec *policy.ClusterAffinity) (a Affinity, err error) {
	if spec == nil {
		return a, nil
	}
	a.names, a.excluded = sets.New(spec.ClusterNames...), sets.New(spec.ExcludeClusters...)
	if spec.FieldSelector != nil {
		a.fields = spec.FieldSelector.MatchExpressions
	}
	if spec.LabelSelector != nil {
		if a.labels, err = metav1.LabelSelectorAsSelector(spec.LabelSelector); err != nil {
			return a, fmt.Errorf("labelSelector: %w", err)
		}
	}
	return a, nil
}

// Matches reports whether the cluster is selected.
func (a Affinity) Matches(cluster *Traits) bool { return a.Mismatch(cluster) == "" }

// Mismatch says which part leaves the cluster out, or returns "".
func (a Affinity) Mismatch(cluster *Traits) string {
	switch {
	case a.excluded.Has(cluster.Name):
		return "it is excluded"
	case len(a.names) > 0 && !a.names.Has(cluster.Name):
		return "it is not in clusterNames"
	case a.labels != nil && !a.labels.Matches(cluster.Labels):
		return "its labels do not match"
	}
	for _, wanted := range a.fields {
		listed := slices.ContainsFunc(cluster.Field(policy.SpreadField(wanted.Key)), func(value string) bool { return slices.Contains(wanted.Values, value) })
		if listed != (wanted.Operator == corev1.NodeSelectorOpIn) {
			return "its " + wanted.Key + " does not match"
		}
	}
	return ""
}
