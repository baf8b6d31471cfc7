package translate_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/translate"
)

func TestTheExample(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		require.NoError(r, addAddresses(r.Context(), r.Watcher))
		web := service("web")
		web.Spec.ClusterIP = "10.0.0.1"
		r.create("east", web)
		made := get(r, "west", configMap("web-addresses", ""))
		assert.Equal(r, "10.0.0.1", made.Data["east"])
		// These are stored, so they must never change.
		assert.Equal(r, values{"skein.dev/translation": "addresses", "skein.dev/output-cluster": "west"}, made.Labels)
		assert.Equal(r, "shop/web", made.Annotations["skein.dev/key"])
		assert.Equal(r, "east/,east/shop,west/", made.Annotations["skein.dev/sources"])
	})
}

func TestOnlyTheKeyWhoseReadChangedRuns(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("east", service("web"), service("db"))
		r.start(mesh)

		r.create("east", slice("web-1", "web"))
		runs, writes := r.take()
		assert.Equal(r, []string{"web"}, runs, "the read was empty before, and its own writes cause no run")
		assert.Equal(r, []string{"PATCH east web.east", "PATCH north web.east", "PATCH west web.east"}, writes)

		r.create("west", slice("web-2", "web"), namespace("other"))
		r.create("east", slice("cache-1", "cache"), configMap("unrelated", ""))
		r.settle()
		runs, writes = r.take()
		assert.Empty(r, runs)
		assert.Empty(r, writes)

		r.patch("east", slice("web-1", ""), `{"metadata":{"labels":{"kubernetes.io/service-name":"db"}}}`)
		assert.Equal(r, values{"web": "east", "web.east": "", "db": "east", "db.east": "web-1"}, r.values("north"))
	})
}

func TestSelectorsAndClusterLabels(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("east", service("web"), service("db"))
		r.start(func(t *translate.Translation) (translate.Keys, function) {
			services := translate.Watch[*corev1.Service](t, translate.InputOptions{})
			endpoints := translate.Watch[*discoveryv1.EndpointSlice](t, translate.InputOptions{Clusters: func(name string) bool { return name != "north" }})
			out := translate.Write[*corev1.ConfigMap](t, translate.OutputOptions{})
			return services.Keys(), func(key translate.Key, run *translate.Run) error {
				var found []string
				for cluster, s := range endpoints.List(run, translate.AllClusters, "", labels.SelectorFromSet(labels.Set{discoveryv1.LabelServiceName: key.Name})) {
					found = append(found, cluster+"/"+s.Name)
				}
				for range endpoints.List(run, "east", shop, labels.Nothing()) {
					found = append(found, "anything")
				}
				for cluster, has := range run.Clusters() {
					if has.Has("edge") {
						out.Add(run, cluster, configMap(key.Name, strings.Join(found, ",")))
					}
				}
				return nil
			}
		})
		assert.Empty(r, r.values("north"))
		r.Member("north").SetLabels(values{"edge": ""})
		assert.Equal(r, values{"web": "", "db": ""}, r.values("north"))

		r.take()
		for _, cluster := range members {
			r.create(cluster, slice("a", "web"))
		}
		assert.Equal(r, values{"web": "east/a,west/a", "db": ""}, r.values("north"))
		r.patch("east", slice("a", ""), `{"metadata":{"labels":null}}`)
		assert.Equal(r, values{"web": "west/a", "db": ""}, r.values("north"))
		runs, _ := r.take()
		assert.NotContains(r, runs, "db")

		r.Member("north").SetLabels(nil)
		assert.Empty(r, r.values("north"))
	})
}

func TestChangeDuringARunIsNotLostAndPrunesNothing(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		var pause chan struct{}
		r.create("east", service("web"), slice("a", "web"))
		r.start(func(t *translate.Translation) (translate.Keys, function) {
			services := translate.Watch[*corev1.Service](t, translate.InputOptions{})
			endpoints := translate.Watch[*discoveryv1.EndpointSlice](t, translate.InputOptions{}).Index(serviceOf)
			out := translate.Write[*corev1.ConfigMap](t, translate.OutputOptions{})
			return services.Keys(), func(key translate.Key, run *translate.Run) error {
				for _, s := range endpoints.List(run, translate.AllClusters, key) {
					out.Add(run, "north", configMap(key.Name, s.Name))
				}
				if pause != nil {
					<-pause
				}
				return nil
			}
		})
		pause = make(chan struct{})
		r.delete("east", slice("a", ""))
		synctest.Wait()
		r.create("east", slice("b", "web"))
		synctest.Wait()
		pause <- struct{}{} // The outdated run ends, and the next one waits.
		synctest.Wait()
		close(pause)
		_, writes := r.take()
		assert.Equal(r, []string{"PATCH north web"}, writes)
		assert.Equal(r, values{"web": "b"}, r.values("north"))
	})
}

func TestKeysFromAnIndex(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.start(func(t *translate.Translation) (translate.Keys, function) {
			byService := translate.Watch[*discoveryv1.EndpointSlice](t, translate.InputOptions{}).Index(func(s *discoveryv1.EndpointSlice) []translate.Key {
				if s.Annotations["panic"] != "" {
					panic("bad slice")
				}
				key := translate.Key{Namespace: "a/b,c", Name: s.Labels[discoveryv1.LabelServiceName]}
				return []translate.Key{key, key}
			})
			out := translate.Write[*corev1.ConfigMap](t, translate.OutputOptions{})
			return byService.Keys(), func(key translate.Key, run *translate.Run) error {
				count := 0
				for range byService.List(run, translate.AllClusters, key) {
					count++
				}
				out.Add(run, "north", configMap(key.Name, fmt.Sprint(count)))
				return nil
			}
		})
		r.create("east", slice("a", "web"), slice("b", "db"))
		r.create("west", slice("a", "web"))
		assert.Equal(r, values{"web": "2", "db": "1"}, r.values("north"))
		assert.Empty(r, r.restart(func() {}), "the key comes back from its annotation as it was")

		r.patch("east", slice("b", ""), `{"metadata":{"annotations":{"panic":"yes"}}}`)
		assert.Equal(r, values{"web": "2", "db": "1"}, r.values("north"))
		require.Len(r, r.Watcher.Status().Stuck, 1)
		assert.Contains(r, r.Watcher.Status().Stuck[0].Message, `on cluster "east": panic: bad slice`)
		assert.Empty(r, r.restart(func() {}), "what came from the object is held")

		r.delete("east", slice("b", ""))
		assert.Equal(r, values{"web": "2"}, r.values("north"))
		assert.Empty(r, r.Watcher.Status().Stuck)
		assert.Len(r, r.translation.Report().Keys, 1)
	})
}

func TestInputsLeaveOutOwnOutputs(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("east", configMap("a", "1"))
		r.start(func(t *translate.Translation) (translate.Keys, function) {
			in := translate.Watch[*corev1.ConfigMap](t, translate.InputOptions{})
			out := translate.Write[*corev1.ConfigMap](t, translate.OutputOptions{})
			return in.Keys(), func(key translate.Key, run *translate.Run) error {
				if len(key.Name) < 20 {
					out.Add(run, "east", configMap(key.Name+"-copy", "2"))
				}
				return nil
			}
		})
		assert.Equal(r, values{"a": "1", "a-copy": "2"}, r.values("east"))
	})
}

func TestMistakesAreErrors(t *testing.T) {
	type unknown struct{ corev1.Service }
	inFleet(t, multicluster.Options{}, func(r *rig) {
		nothing := func(context.Context, translate.Key, *translate.Run) error { return nil }
		each := func(name string, clusters multicluster.ClusterWatcher, declare func(*translate.Translation)) error {
			t := translate.New(name, clusters, translate.Options{})
			declare(t)
			return t.Each(r.Context(), translate.Watch[*corev1.Service](t, translate.InputOptions{}).Keys(), nothing)
		}
		none := func(*translate.Translation) {}
		require.ErrorContains(r, each("", r.Watcher, none), "the name is empty")
		require.ErrorContains(r, each("a/b", r.Watcher, none), "labels its outputs")
		require.ErrorContains(r, each("a", nil, none), "no clusters to run on")
		require.ErrorContains(r, each("a", r.Watcher, func(t *translate.Translation) { translate.Watch[*unknown](t, translate.InputOptions{}).Index(nil) }), "not in the scheme")
		require.ErrorContains(r, each("a", r.Watcher, func(t *translate.Translation) {
			translate.Write[*corev1.Secret](t, translate.OutputOptions{})
			translate.Write[*corev1.Secret](t, translate.OutputOptions{})
		}), "as an output twice")
		require.ErrorContains(r, translate.New("a", r.Watcher, translate.Options{}).Each(r.Context(), translate.Keys{}, nothing), "the keys are not")
		require.NoError(r, each("a", r.Watcher, none))
		require.ErrorContains(r, each("a", r.Watcher, none), "another translation of that name")

		r.create("east", service("late"), service("twice"))
		r.start(perService(func(key translate.Key, run *translate.Run, _ services, out configMaps) error {
			if key.Name == "late" {
				translate.Watch[*corev1.Secret](r.translation, translate.InputOptions{}).Get(run, "east", key)
			}
			out.Add(run, "east", configMap(key.Name, "1"))
			out.Add(run, "east", configMap(key.Name, "2"))
			return nil
		}))
		messages := values{}
		for _, stuck := range r.Watcher.Status().Stuck {
			messages[stuck.Object.Name] = stuck.Message
		}
		assert.Contains(r, messages["late"], "declared after Each")
		assert.Equal(r, `ConfigMap shop/twice on cluster "east" was added twice`, messages["twice"])
		assert.Empty(r, r.values("east"))
	})
}
