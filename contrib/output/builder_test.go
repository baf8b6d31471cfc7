package output_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/contrib/output"
	"github.com/skein/skein/contrib/sets"
)

type configMap = *corev1.ConfigMap

func configMaps() sets.Kind { return sets.KindOf[configMap](corev1.SchemeGroupVersion) }

func builderOf(metas ...metav1.ObjectMeta) *output.Builder {
	b := output.NewBuilder("test", configMaps())
	for _, meta := range metas {
		output.Get[configMap](b).Insert(&corev1.ConfigMap{ObjectMeta: meta})
	}
	return b
}

func TestWhatCannotBeBuilt(t *testing.T) {
	owner := map[string]string{"owner": "a"}
	failure := func(_ *output.Snapshot, err error) error { return err }
	for want, err := range map[string]error{
		"at least one owner label":     failure(builderOf().Build(nil)),
		`Invalid value: "a,b"`:         failure(builderOf().Build(map[string]string{"owner": "a,b"})),
		`Invalid value: ""`:            failure(builderOf().BuildPartitioned("")),
		"it has no name":               failure(builderOf(metav1.ObjectMeta{GenerateName: "a-"}).Build(owner)),
		"owner=b contradicts":          failure(builderOf(metav1.ObjectMeta{Name: "a", Labels: map[string]string{"owner": "b"}}).Build(owner)),
		`for the hub: it lacks the`:    failure(builderOf(metav1.ObjectMeta{Name: "a"}).BuildPartitioned("tenant")),
		"v1 ConfigMap is listed twice": failure(output.NewBuilder("test", configMaps(), configMaps()).Build(owner)),
		"a kind is empty":              failure(output.NewBuilder("test", sets.Kind{}).Build(owner)),
		"at versions v1 and v2": failure(output.NewBuilder("test",
			sets.KindOf[*autoscalingv1.HorizontalPodAutoscaler](autoscalingv1.SchemeGroupVersion),
			sets.KindOf[*autoscalingv2.HorizontalPodAutoscaler](autoscalingv2.SchemeGroupVersion)).Build(owner)),
	} {
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, `building output "test": `)
	}
	assert.PanicsWithValue(t, "*v1.Secret is not among the snapshot's kinds", func() { output.Get[*corev1.Secret](builderOf()) })
}

func TestSnapshotIsApartFromItsBuilderAndItsReaders(t *testing.T) {
	b, other := builderOf(metav1.ObjectMeta{Name: "a"}), builderOf(metav1.ObjectMeta{Name: "b"})
	other.AddCluster("east")
	clone := b.Clone()
	b.Merge(other)
	assert.Equal(t, []string{"east"}, b.Clusters())
	assert.Equal(t, 1, output.Get[configMap](clone).Length())

	owner := map[string]string{"owner": "a"}
	snap, err := b.Build(owner)
	require.NoError(t, err)
	assert.Empty(t, output.Get[configMap](b).List()[0].Labels)
	output.Get[configMap](b).List()[0].Labels = map[string]string{"late": "edit"}
	output.Partitions[configMap](snap)[0].Set().List()[0].Labels["late"] = "edit"
	assert.Equal(t, owner, output.Partitions[configMap](snap)[0].Set().List()[0].Labels)
	assert.Equal(t, 2, output.Partitions[configMap](snap)[0].Set().Length())
}
