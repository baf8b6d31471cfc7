package translate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/translate"
)

func TestOverwriteSparesTheSource(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("east", configMap("a", "original"))
		r.start(func(t *translate.Translation) (translate.Keys, function) {
			in := translate.Watch[*corev1.ConfigMap](t, translate.InputOptions{})
			out := translate.Write[*corev1.ConfigMap](t, translate.OutputOptions{Overwrite: true})
			return in.Keys(), func(key translate.Key, run *translate.Run) error {
				if source, found := in.Get(run, "east", key); found {
					for cluster := range run.Clusters() {
						out.Add(run, cluster, configMap(key.Name, source.Data["value"]))
					}
				}
				return nil
			}
		})
		for _, cluster := range members {
			assert.Equal(r, values{"a": "original"}, r.values(cluster), cluster)
		}
		stuck, err := r.Watcher.StuckObjects("east")
		require.NoError(r, err)
		require.Len(r, stuck, 1)
		assert.Contains(r, stuck[0].Message, "has read that object as an input")
	})
}

func TestBrokenFilterPrunesNothing(t *testing.T) {
	for name, broken := range map[string]func(string) bool{
		"misspelt": func(cluster string) bool { return cluster == "wset" },
		"panics": func(cluster string) bool {
			if cluster == "west" {
				panic("broken")
			}
			return true
		},
	} {
		t.Run(name, func(t *testing.T) {
			inFleet(t, multicluster.Options{}, func(r *rig) {
				filter := func(cluster string) bool { return cluster == "west" }
				r.create("west", making("web", "a"))
				r.start(func(t *translate.Translation) (translate.Keys, function) {
					in := translate.Watch[*corev1.Service](t, translate.InputOptions{Clusters: filter})
					out := translate.Write[*corev1.ConfigMap](t, translate.OutputOptions{})
					return in.Keys(), func(key translate.Key, run *translate.Run) error { return byLabel(key, run, in, out) }
				})
				assert.Empty(r, r.restart(func() { filter = broken }))
				assert.Equal(r, []string{"the option Clusters of Service panics, or selects no registered cluster"}, r.translation.Report().Keys[0].HeldFor)

				assert.Equal(r, []string{"DELETE north a"}, r.restart(func() { filter = func(cluster string) bool { return cluster == "east" } }))
			})
		})
	}
}

func TestMistakeFailsTheKey(t *testing.T) {
	for want, mistake := range map[string]func(translate.Key, *translate.Run, services, configMaps){
		`ConfigMap shop/a on cluster "north": it is said to come from cluster "wset", which is not registered`: func(_ translate.Key, run *translate.Run, _ services, out configMaps) {
			out.Add(run, "north", configMap("a", ""), translate.From("wset"))
		},
		`ConfigMap shop/a on cluster "north": its owner ConfigMap ownr has no UID, and is no output of the key on that cluster`: func(_ translate.Key, run *translate.Run, _ services, out configMaps) {
			dependent := configMap("a", "")
			dependent.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "ownr"}}
			out.Add(run, "north", dependent)
			out.Add(run, "north", configMap("owner", ""))
		},
		`SetStatus was given a Service shop/web that was not read from cluster "north"`: func(key translate.Key, run *translate.Run, in services, _ configMaps) {
			s, _ := in.Get(run, "west", key)
			in.SetStatus(run, "north", s)
		},
	} {
		inFleet(t, multicluster.Options{}, func(r *rig) {
			r.create("west", service("web"))
			r.start(perService(func(key translate.Key, run *translate.Run, in services, out configMaps) error {
				mistake(key, run, in, out)
				return nil
			}))
			require.Len(r, r.Watcher.Status().Stuck, 1)
			assert.Equal(r, want, r.Watcher.Status().Stuck[0].Message)
		})
	}
}

func TestOutputOfAnOptionalKindThatIsNotServedIsNamed(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("east", service("web"))
		r.start(func(t *translate.Translation) (translate.Keys, function) {
			in := translate.Watch[*corev1.Service](t, translate.InputOptions{})
			gvk := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Absent"}
			out := translate.Write[*unstructured.Unstructured](t, translate.OutputOptions{GVK: gvk, Optional: true})
			return in.Keys(), func(key translate.Key, run *translate.Run) error {
				obj := &unstructured.Unstructured{}
				obj.SetName(key.Name)
				out.Add(run, "north", obj)
				return nil
			}
		})
		require.Len(r, r.Watcher.Status().Stuck, 1)
		assert.Contains(r, r.Watcher.Status().Stuck[0].Message, `Absent web on cluster "north": the cluster does not serve the kind`)
	})
}
