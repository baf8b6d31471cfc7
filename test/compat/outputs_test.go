package compat_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/ezkube"
	"github.com/skein/skein/contrib/output"
	"github.com/skein/skein/contrib/sets"
)

// asEast is a fleet whose one member is the test's server.
type asEast struct{}

func (asEast) Cluster(string) (client.Client, error) { return servers.Hub.Client(), nil }
func (asEast) ListClusters() []string                { return []string{"east"} }

// applyOutputs is a controller that has just started, and wants a ConfigMap of each name.
func applyOutputs(t *testing.T, data map[string]string, names ...string) output.Counts {
	builder := output.NewBuilder("routes", sets.KindOf[*corev1.ConfigMap](corev1.SchemeGroupVersion))
	for _, name := range names {
		obj := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}, Data: data}
		ezkube.SetClusterName(obj, "east")
		output.Get[*corev1.ConfigMap](builder).Insert(obj)
	}
	snapshot, err := builder.Build(map[string]string{"example.com/owner": "routes"})
	require.NoError(t, err)
	report, err := snapshot.ApplyMultiCluster(t.Context(), output.NewApplier(asEast{}), output.OutputOpts{Inputs: []output.Input{output.NoInput{}}})
	require.NoError(t, err)
	return report["east"]
}

func TestOutputsAreKeptEditedAndPruned(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		obj := restore(t, r.objects("output.yaml")...)[0]
		data := decode[*corev1.ConfigMap](t, obj).Data
		require.Equal(t, output.Counts{Unchanged: 1}, applyOutputs(t, data, obj.GetName()))
		requireUntouched(t, obj)
		require.Equal(t, output.Counts{Pruned: 1}, applyOutputs(t, nil))
		awaitGone(t, obj)

		// A field goes only if the same field manager leaves it out.
		obj = restore(t, r.objects("output.yaml")...)[0]
		require.Equal(t, output.Counts{Written: 1}, applyOutputs(t, nil, obj.GetName()))
		require.NotContains(t, reread(t.Context(), t, obj).Object, "data")
	})
}
