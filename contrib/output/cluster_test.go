package output_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/contrib/ezkube"
	"github.com/skein/skein/contrib/output"
)

func TestClusterSurvivesAnAssignmentToAnnotations(t *testing.T) {
	owner := map[string]string{"owner": "a"}
	clustersOf := func(b *output.Builder) (clusters []string) {
		snap, err := b.Build(owner)
		require.NoError(t, err)
		for obj := range output.Partitions[configMap](snap)[0].Set().All() {
			clusters = append(clusters, ezkube.GetClusterName(obj))
		}
		return clusters
	}
	b, obj := builderOf(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "a"}}
	ezkube.SetClusterName(obj, "east")
	output.Get[configMap](b).Insert(obj)
	obj.Annotations = map[string]string{"mine": "x"}
	merged := builderOf()
	merged.Merge(b)
	for _, b := range []*output.Builder{b, b.Clone(), merged} {
		assert.Equal(t, []string{"east"}, clustersOf(b))
	}

	obj.Annotations = map[string]string{ezkube.ClusterAnnotation: "west"}
	_, err := b.Build(owner)
	require.ErrorContains(t, err, `ConfigMap shop/a for cluster "west": it was added for cluster "east"`)

	b = builderOf()
	output.AddTo(b, "north", obj, nil)
	output.AddTo(b, "south", obj)
	assert.Equal(t, []string{"north", "south"}, clustersOf(b))
}
