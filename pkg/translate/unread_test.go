package translate_test

import (
	"context"
	"errors"
	"net/http"
	"path"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/pkg/translate"
)

func TestLastKnownStateStandsInThroughAnOutage(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("west", service("web"))
		r.start(mesh)
		r.Member("west").Cut()
		r.delete("west", service("web"))
		r.create("east", service("web"))
		assert.Equal(r, values{"web": "east,west", "web.east": "", "web.west": ""}, r.values("north"))
		assert.Zero(r, r.gauge("held_outputs"))

		r.Member("west").Heal()
		r.settle()
		for _, cluster := range members {
			assert.Equal(r, values{"web": "east", "web.east": ""}, r.values(cluster), cluster)
		}
	})
}

func TestOnlyWhatCameFromAnUnreadClusterIsHeld(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("east", service("web"), service("db"))
		r.create("west", service("web"), service("cache"))
		r.start(mesh)
		assert.Empty(r, r.restart(r.Member("west").Cut), "nor is the condition on east written")
		assert.Equal(r, 8.0, r.gauge("held_outputs"))
		report := r.translation.Report().Keys[0]
		assert.Equal(r, []string{`Service on cluster "west" has not been read`}, report.HeldFor)
		assert.Equal(r, translate.OutputReport{
			Cluster: "east", APIVersion: "v1", Kind: "ConfigMap", Namespace: shop, Name: "cache", State: translate.StateHeld, Sources: []string{"east/", "west/", "west/shop"},
		}, report.Outputs[0])

		r.delete("east", service("db"))
		r.create("east", slice("a", "web"))
		r.create("north", service("web"))
		r.delete("west", service("cache"))
		assert.Equal(r, values{"web": "east,west", "web.east": "a", "web.north": "", "web.west": "", "cache": "west", "cache.west": ""}, r.values("north"))
		assert.Equal(r, "east,west", r.condition("east", "web", "Shared").Message)
		assert.Equal(r, "east,north", r.condition("north", "web", "Shared").Message, "an object with no status gets one")

		r.Member("west").Heal()
		r.settle()
		for _, cluster := range members {
			assert.Equal(r, values{"web": "east,north,west", "web.east": "a", "web.north": "", "web.west": ""}, r.values(cluster), cluster)
			assert.Equal(r, "east,north,west", r.condition(cluster, "web", "Shared").Message)
		}
		assert.Zero(r, r.gauge("held_outputs"))
	})
}

func TestRemovalOfAnUnreadClusterReleasesItsOutputs(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("west", service("web"))
		r.start(mesh)
		r.restart(r.Member("west").Cut)
		r.Member("west").Leave()
		assert.Empty(r, r.values("north"))
		assert.Empty(r, r.translation.Report().Keys)
	})
}

func TestOneUnreadKindHolds(t *testing.T) {
	for _, kind := range []string{"services", "namespaces", "endpointslices", "configmaps"} {
		t.Run(kind, func(t *testing.T) {
			inFleet(t, multicluster.Options{}, func(r *rig) {
				r.create("west", service("web"), slice("a", "web"))
				r.start(mesh)
				assert.Empty(r, r.restart(func() { r.forbid("west", "/"+kind) }))
				r.setIntercept(nil)
				r.settle()
				_, writes := r.take()
				assert.Empty(r, writes)
				assert.Zero(r, r.gauge("held_outputs"))
			})
		})
	}
}

func TestClusterThatIsSlowAtARestartCausesNoWrite(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("east", service("web"))
		r.create("west", service("web"))
		r.start(perService(func(key translate.Key, run *translate.Run, in services, out configMaps) error {
			if _, found := in.Get(run, "west", key); !found {
				out.Add(run, "north", configMap("lonely", ""))
			}
			return nil
		}))
		assert.Empty(r, r.restart(func() {
			r.setIntercept(func(cluster string, _ *http.Request) *apierrors.StatusError {
				if cluster == "west" {
					time.Sleep(time.Second)
				}
				return nil
			})
		}))
		r.setIntercept(nil)
		r.settle()
	})
}

func TestRefusedNamespaceHoldsOnlyItsOwn(t *testing.T) {
	scope := multicluster.Scope{Namespaces: []string{shop, "other"}}
	inFleet(t, multicluster.Options{Cache: multicluster.CacheOptions{Scopes: []multicluster.Scope{scope}}}, func(r *rig) {
		elsewhere := service("db")
		elsewhere.Namespace = "other"
		r.create("west", namespace("other"), service("web"), elsewhere)
		r.create("north", namespace("other"))
		r.start(mesh)
		assert.Empty(r, r.restart(func() { r.forbid("west", "/namespaces/shop/") }))
		r.delete("west", elsewhere)
		assert.Equal(r, values{"web": "west", "web.west": ""}, r.values("north"))
	})
}

func TestMisspeltNamespaceHolds(t *testing.T) {
	var misspelt atomic.Bool
	scope := multicluster.Scope{Kind: &corev1.Service{}, Clusters: func(string) bool { return misspelt.Load() }, Namespaces: []string{"shpo"}}
	inFleet(t, multicluster.Options{Cache: multicluster.CacheOptions{Scopes: []multicluster.Scope{scope}}}, func(r *rig) {
		r.create("west", service("web"))
		r.start(mesh)
		assert.Empty(r, r.restart(func() { misspelt.Store(true) }))
		assert.Equal(r, 6.0, r.gauge("held_outputs"))
	})
}

func TestUnreadableObjectHoldsOnlyWhatDiffers(t *testing.T) {
	var broken atomic.Bool
	transform := multicluster.NewTransform(&discoveryv1.EndpointSlice{}, func(_ string, s *discoveryv1.EndpointSlice) {
		if s.Name == "bad" && broken.Load() {
			panic("unreadable")
		}
	})
	inFleet(t, multicluster.Options{Cache: multicluster.CacheOptions{Transforms: []multicluster.Transform{transform}}}, func(r *rig) {
		r.create("west", service("web"), slice("bad", "web"), service("db"), slice("a", "db"))
		r.start(mesh)
		assert.Empty(r, r.restart(func() { broken.Store(true) }))
		assert.Equal(r, 3.0, r.gauge("held_outputs"))
		r.create("west", slice("b", "db"), slice("c", "web"))
		assert.Equal(r, values{"web": "west", "web.west": "bad", "db": "west", "db.west": "a,b"}, r.values("north"))

		r.delete("west", slice("bad", ""))
		assert.Equal(r, "c", r.values("north")["web.west"])
	})
}

// failingProvider has no clusters. While broken is set, it fails after its first sync, and does not sync again.
type failingProvider struct{ broken, failed atomic.Bool }

func (p *failingProvider) Run(ctx context.Context, registry multicluster.Registry) error {
	broken := p.broken.Load()
	if !broken || !p.failed.Swap(true) {
		registry.Synced()
	}
	if broken {
		return errors.New("broken")
	}
	<-ctx.Done()
	return nil
}

func TestClusterThatMayYetBeRegisteredIsUnread(t *testing.T) {
	provider := &failingProvider{}
	inFleet(t, multicluster.Options{Providers: []multicluster.Provider{provider}}, func(r *rig) {
		r.create("east", service("db"))
		r.create("west", service("web"))
		r.start(mesh)
		assert.Empty(r, r.restart(func() {
			provider.broken.Store(true)
			r.Member("west").Leave()
		}))
		r.delete("east", service("db"))
		assert.Equal(r, values{"web": "west", "web.west": ""}, r.values("north"))
		provider.broken.Store(false)
		r.settle()
		assert.Empty(r, r.values("north"))
	})
}

func TestLeavingClusterGetsNoWrites(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		finish := make(chan struct{})
		loop := reconcile.NewLoop[*corev1.Secret]("leaving", r.Watcher, reconcile.Options{})
		require.NoError(r, loop.Add(r.Context(), reconcile.Hooks[*corev1.Secret]{
			Deleted: func(context.Context, string, reconcile.Request) error { return nil },
			ClusterLeaving: func(context.Context, string) error {
				<-finish
				return nil
			},
		}))
		r.create("west", service("web"))
		r.start(mesh)
		r.Member("west").Leave()
		r.take()
		r.delete("west", configMap("web", ""))
		r.create("east", service("web"))
		assert.Equal(r, "east,west", r.values("north")["web"], "its objects stand in until it has left")

		close(finish)
		r.settle()
		assert.Equal(r, values{"web": "east", "web.east": ""}, r.values("north"))
		_, writes := r.take()
		for _, write := range writes {
			assert.NotContains(r, write, " west ")
		}
	})
}

// handingProvider gives its registry to the test.
type handingProvider chan multicluster.Registry

func (p handingProvider) Run(ctx context.Context, registry multicluster.Registry) error {
	registry.Synced()
	p <- registry
	<-ctx.Done()
	return nil
}

func TestNamespaceThatIsMisspeltWhileItRunsHolds(t *testing.T) {
	provider := make(handingProvider, 1)
	inFleet(t, multicluster.Options{Providers: []multicluster.Provider{provider}}, func(r *rig) {
		registry := <-provider
		confineTo := func(name string) {
			registry.Set(multicluster.Registration{Name: "south", Config: r.Hub.Config(), Namespaces: []string{name}})
			r.settle()
		}
		require.NoError(r, r.Hub.Client().Create(r.Context(), service("web")))
		confineTo(shop)
		r.start(mesh)
		want := values{"web": "south", "web.south": ""}
		require.Equal(r, want, r.values("north"))

		confineTo("shpo")
		assert.Equal(r, want, r.values("north"))
		assert.Equal(r, 6.0, r.gauge("held_outputs"))

		require.NoError(r, r.Hub.Client().Delete(r.Context(), service("web")))
		confineTo(shop)
		assert.Empty(r, r.values("north"))
	})
}

func TestKindThatIsNotServedHoldsUnlessOptional(t *testing.T) {
	for _, optional := range []bool{false, true} {
		inFleet(t, multicluster.Options{}, func(r *rig) {
			value := "1"
			r.create("east", service("web"))
			r.start(func(t *translate.Translation) (translate.Keys, function) {
				in := translate.Watch[*corev1.Service](t, translate.InputOptions{})
				gvk := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Absent"}
				absent := translate.Watch[*unstructured.Unstructured](t, translate.InputOptions{GVK: gvk, Optional: optional})
				out := translate.Write[*corev1.ConfigMap](t, translate.OutputOptions{})
				return in.Keys(), func(key translate.Key, run *translate.Run) error {
					absent.Get(run, "east", key)
					out.Add(run, "north", configMap(key.Name, value))
					return nil
				}
			})
			r.restart(func() { value = "2" })
			assert.Equal(r, optional, r.values("north")["web"] == "2")
		})
	}
}

func TestClusterThatNeverListsDelaysTheStartBriefly(t *testing.T) {
	inFleet(t, multicluster.Options{ReadyTimeout: time.Hour}, func(r *rig) {
		r.StopWatcher()
		r.setIntercept(func(cluster string, req *http.Request) *apierrors.StatusError {
			if cluster == "west" && path.Base(req.URL.Path) == "services" {
				<-req.Context().Done()
			}
			return nil
		})
		r.create("east", making("web", "a"))
		r.StartWatcher()
		r.begin(perService(byLabel))
		time.Sleep(6 * time.Second)
		assert.Equal(r, values{"a": "web"}, r.values("north"))
	})
}

func TestStatusThatMayComeFromAnUnreadClusterIsHeld(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("east", service("web"), service("db"))
		r.create("west", service("web"))
		for _, cluster := range members { // With no outputs, nothing else tells where a status came from.
			r.delete(cluster, namespace(shop))
		}
		r.start(mesh)
		assert.Empty(r, r.restart(r.Member("west").Cut))

		r.create("north", service("db"))
		assert.Equal(r, "east,north", r.condition("east", "db", "Shared").Message, "one that came out as it was stored goes on")
		r.Member("west").Leave()
		assert.Equal(r, "east", r.condition("east", "web", "Shared").Message)
	})
}

func TestBadObjectHoldsNoOtherNamespaceAndNoOtherRead(t *testing.T) {
	for name, test := range map[string]struct {
		unreadable bool
		namespace  string
		byIndex    bool
	}{
		"unreadable":              {unreadable: true, namespace: "other", byIndex: true},
		"unindexed":               {namespace: "other", byIndex: true},
		"unindexed, read by name": {namespace: shop},
	} {
		t.Run(name, func(t *testing.T) {
			transform := multicluster.NewTransform(&discoveryv1.EndpointSlice{}, func(_ string, s *discoveryv1.EndpointSlice) {
				if test.unreadable {
					panic(s.Name)
				}
			})
			inFleet(t, multicluster.Options{Cache: multicluster.CacheOptions{Transforms: []multicluster.Transform{transform}}}, func(r *rig) {
				value, bad := "1", slice("bad", "")
				bad.Namespace = test.namespace
				r.create("west", namespace("other"), service("web"), bad)
				r.start(func(t *translate.Translation) (translate.Keys, function) {
					in := translate.Watch[*corev1.Service](t, translate.InputOptions{})
					endpoints := translate.Watch[*discoveryv1.EndpointSlice](t, translate.InputOptions{})
					index := endpoints.Index(func(s *discoveryv1.EndpointSlice) []translate.Key { panic(s.Name) })
					out := translate.Write[*corev1.ConfigMap](t, translate.OutputOptions{})
					return in.Keys(), func(key translate.Key, run *translate.Run) error {
						if endpoints.Get(run, "west", key); test.byIndex {
							index.List(run, "west", key)
						}
						out.Add(run, "north", configMap(key.Name, value))
						return nil
					}
				})
				r.restart(func() { value = "2" })
				assert.Equal(r, values{"web": "2"}, r.values("north"))
			})
		})
	}
}

func TestReadingBackFromARemovedClusterHoldsNothing(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		value := "1"
		r.create("east", service("web"))
		r.start(perService(func(key translate.Key, run *translate.Run, _ services, out configMaps) error {
			out.Get(run, "west", key)
			out.Add(run, "north", configMap(key.Name, value))
			return nil
		}))
		r.restart(func() {
			value = "2"
			r.Member("west").Leave()
		})
		assert.Equal(r, values{"web": "2"}, r.values("north"))
	})
}

func TestSourceThatIsReadAfterTheAddIsStored(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("east", service("web"))
		r.create("west", service("db"))
		r.start(perService(func(key translate.Key, run *translate.Run, in services, out configMaps) error {
			if key.Name == "web" {
				out.Add(run, "north", configMap("a", ""), translate.From("west"))
				in.Get(run, "west", translate.Key{Namespace: shop, Name: "db"})
			}
			return nil
		}))
		assert.Equal(r, "west/*", get(r, "north", configMap("a", "")).Annotations["skein.dev/sources"])
	})
}
