package broker_test

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein/skein/pkg/broker"
)

var (
	prefixing = changing(func(obj *corev1.ConfigMap) { obj.Name = "x-" + obj.Name })
	// namedByValue gives a name that does not follow from the source's.
	namedByValue = changing(func(obj *corev1.ConfigMap) { obj.Name = obj.Data["value"] })
)

func TestDeletionsWhileStoppedAreCleanedUp(t *testing.T) {
	for name, c := range map[string]struct {
		configure      func(*fixture)
		export, copied string
	}{
		"plain":          {func(*fixture) {}, "hub/kept=k", "imported/also=k"},
		"all namespaces": {func(r *fixture) { r.resource.LocalSourceNamespace = "" }, "hub/kept=k", "imported/also=k"},
		"renamed":        {func(r *fixture) { r.resource.LocalTransform, r.resource.BrokerTransform = prefixing, prefixing }, "hub/x-kept=k", "imported/x-also=k"},
		"outside the selector and routed": {func(r *fixture) {
			r.config.LocalNamespace, r.resource.LocalSourceLabelSelector = "", "share"
			r.resource.LocalTransform = changing(func(obj *corev1.ConfigMap) { obj.Labels = nil })
			r.resource.BrokerTransform = changing(func(obj *corev1.ConfigMap) { obj.Labels, obj.Namespace = nil, "far" })
		}, "hub/kept=k", "far/also=k"},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *fixture) {
				var synced journal
				c.configure(r)
				r.local.put("app/kept", "k", "share=yes")
				r.local.put("app/gone", "g", "share=yes")
				r.hub.put("hub/also", "k", fromWest, "share=yes")
				r.hub.put("hub/lost", "g", fromWest, "share=yes")
				r.start()
				r.stop()
				r.local.remove("app/gone")
				r.hub.remove("hub/lost")
				r.hub.requests()
				r.local.requests()

				r.resource.LocalOnSuccessfulSync, r.resource.BrokerOnSuccessfulSync = synced.onSuccess, synced.onSuccess
				r.start()
				passRetries()
				r.hub.holds(c.export, "hub/also=k")
				r.local.holds("app/kept=k", c.copied)
				calls := strings.ReplaceAll(strings.Join(synced.take(), ","), "x-", "")
				assert.ElementsMatch(r, []string{"create kept=k", "create also=k", "delete gone=g", "delete lost=g"}, strings.Split(calls, ","))
				assert.InDelta(r, 2, r.metric("skein_broker_writes_total", map[string]string{"verb": "delete"}), 0)
			})
		})
	}
}

func TestTheKindsMayDiffer(t *testing.T) {
	toSecret := broker.Transform(func(from *corev1.ConfigMap, _ int, _ broker.Operation) (*corev1.Secret, bool) {
		return &corev1.Secret{ObjectMeta: from.ObjectMeta, Data: map[string][]byte{"value": []byte(from.Data["value"])}}, false
	})
	toConfigMap := broker.Transform(func(from *corev1.Secret, _ int, _ broker.Operation) (*corev1.ConfigMap, bool) {
		return &corev1.ConfigMap{ObjectMeta: from.ObjectMeta, Data: map[string]string{"value": string(from.Data["value"])}}, false
	})
	keep := func(from runtime.Object, _ int, _ broker.Operation) (runtime.Object, bool) { return from, false }
	for name, c := range map[string]struct {
		down   broker.TransformFunc
		plural string
	}{"and back": {toConfigMap, "configmaps"}, "as it is": {nil, "secrets"}, "kept by a transform": {keep, "secrets"}} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *fixture) {
				r.resource.BrokerResourceType, r.resource.LocalTransform, r.resource.BrokerTransform = &corev1.Secret{}, toSecret, c.down
				west, far := r.config, newServer(r.T, coreScheme(r.T))
				west.LocalClusterID, west.LocalClient = "west", far
				imports := func() (names []string) {
					list, err := far.resource(c.plural).Namespace("imported").List(r.Context(), metav1.ListOptions{})
					require.NoError(r, err)
					for _, item := range list.Items {
						names = append(names, item.GetName())
					}
					return names
				}
				r.local.put("app/kept", "1")
				r.local.put("app/gone", "1")
				r.start()
				_, stopWest := r.launch(west)
				assert.ElementsMatch(r, []string{"kept", "gone"}, imports())

				stopWest()
				r.stop()
				r.local.remove("app/gone")
				r.start()
				_, stopWest = r.launch(west)
				assert.Equal(r, []string{"kept"}, imports())

				stopWest()
				r.local.remove("app/kept")
				r.launch(west)
				assert.Empty(r, imports(), "with no source left to show which kind the copies have")
			})
		})
	}
}

func TestCopiesFromAdmiralAreKeptWithNoWriteOrCleanedUp(t *testing.T) {
	run(t, func(r *fixture) {
		r.resource.LocalSourceNamespace = ""
		r.local.put("app/live", "1")
		r.hub.put("hub/live", "1", fromEast, broker.OrigNamespaceLabelKey+"=app")
		r.hub.put("hub/stale", "1", fromEast, broker.OrigNamespaceLabelKey+"=app")
		r.hub.put("hub/from-nowhere", "1", fromEast)
		r.hub.put("hub/theirs", "1", fromWest)
		r.local.put("imported/theirs", "1", fromWest)
		r.local.put("imported/lost", "1", fromWest)
		r.local.put("elsewhere/not-this-syncers", "1", fromWest)
		r.start()
		r.hub.holds("hub/live=1", "hub/from-nowhere=1", "hub/theirs=1")
		r.local.holds("app/live=1", "imported/theirs=1", "elsewhere/not-this-syncers=1")
		assert.InDelta(r, 2, r.metric("skein_broker_writes_total", nil), 0)
		assert.Contains(r, strings.Join(r.log.take(), ""), "does not say which namespace it is from")
	})
}

func TestACopyThatAdmiralHasRenamedIsNotDeletedOnAGuess(t *testing.T) {
	run(t, func(r *fixture) {
		r.resource.LocalTransform = prefixing
		r.hub.put("hub/x-unknown", "1", fromEast)
		r.start()
		r.hub.holds("hub/x-unknown=1")
	})
	// Here the transform of the copy names the copy again, and only its live source shows that it is wanted.
	run(t, func(r *fixture) {
		gate := make(chan struct{})
		r.resource.LocalTransform = func(from runtime.Object, numRequeues int, op broker.Operation) (runtime.Object, bool) {
			if op != broker.Delete {
				<-gate
			}
			return namedByValue(from, numRequeues, op)
		}
		r.local.put("app/source", "copy")
		r.hub.put("hub/copy", "copy", fromEast)
		r.start()
		r.hub.refuse(errOutage, "update")
		close(gate)
		passRetries()
		r.hub.holds("hub/copy=copy")
		assert.NotContains(r, r.hub.requests(), "delete")
	})
}

func TestACopyThatGetsAnotherNameLeavesNoneBehind(t *testing.T) {
	run(t, func(r *fixture) {
		r.resource.LocalTransform = namedByValue
		r.local.put("app/a", "first")
		r.start()
		r.hub.refuse(errOutage, "create")
		r.local.put("app/a", "second")
		r.hub.holds("hub/first=first")
		r.hub.refuse(nil)
		passRetries()
		r.hub.holds("hub/second=second")
		r.stop()
		r.local.put("app/a", "third")
		r.start()
		r.hub.holds("hub/third=third")
	})
}

func TestNothingIsDeletedBecauseACacheHasNotSynced(t *testing.T) {
	for _, side := range []string{"local", "broker"} {
		run(t, func(r *fixture) {
			r.resource.LocalWaitForCacheSync = new(false)
			r.local.put("app/mine", "1")
			r.local.put("app/gone", "1")
			r.hub.put("hub/theirs", "1", fromWest)
			r.start()
			r.stop()
			r.local.remove("app/gone")
			down := map[string]*server{"local": r.local, "broker": r.hub}[side]
			down.refuse(errOutage, "list")
			r.start()
			passRetries()
			r.hub.holds("hub/mine=1", "hub/gone=1", "hub/theirs=1")
			r.local.holds("app/mine=1", "imported/theirs=1")
			down.refuse(nil)
			passRetries()
			r.hub.holds("hub/mine=1", "hub/theirs=1")
		})
	}
}

func TestWithoutAClusterIDNothingInTheBrokerIsCleanedUp(t *testing.T) {
	run(t, func(r *fixture) {
		r.config.LocalClusterID, r.resource.DisableImport = "", true
		r.hub.put("hub/native", "1")
		r.local.put("app/anybodys", "1")
		r.start()
		r.stop()
		r.local.remove("app/anybodys")
		r.start()
		r.hub.holds("hub/native=1", "hub/anybodys=1")
	})
}

func TestSyncersOfOneClusterLeaveEachOthersCopiesAlone(t *testing.T) {
	selecting := func(selector string) broker.ResourceConfig {
		resource := configMaps("app")
		resource.LocalSourceLabelSelector = selector
		return resource
	}
	for name, c := range map[string]struct {
		names     [2]string
		resources [2]broker.ResourceConfig
		more      []string
	}{
		"by selector":  {resources: [2]broker.ResourceConfig{selecting("tier=a"), selecting("tier=b")}},
		"by namespace": {resources: [2]broker.ResourceConfig{selecting("tier"), configMaps("other")}, more: []string{"hub/c=1"}},
		"with names":   {names: [2]string{"first", "second"}, resources: [2]broker.ResourceConfig{selecting("tier=a"), selecting("tier=b")}},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *fixture) {
				r.local.put("app/a", "1", "tier=a")
				r.local.put("app/b", "1", "tier=b")
				r.local.put("other/c", "1")
				for range 2 {
					for n, resource := range c.resources {
						config := r.config
						config.Name, config.ResourceConfigs = c.names[n], []broker.ResourceConfig{resource}
						r.launch(config)
					}
				}
				passRetries()
				assert.NotContains(r, r.hub.requests(), "delete")
				r.hub.holds(append(c.more, "hub/a=1", "hub/b=1")...)
				assert.InDelta(r, 2+len(c.more), r.metric("skein_broker_writes_total", nil), 0)
			})
		})
	}
}

func TestWhatIsNoLongerSelectedIsCleanedUp(t *testing.T) {
	for name, want := range map[string][]string{"named": nil, "": {"hub/narrowed=1"}} {
		run(t, func(r *fixture) {
			r.config.Name, r.resource.LocalSourceLabelSelector = name, "share"
			r.local.put("app/left", "1", "share=yes")
			r.local.put("app/narrowed", "1", "share=maybe")
			r.local.put("app/gone", "1", "share=yes")
			r.start()
			r.stop()
			r.local.put("app/left", "1")
			r.start()
			r.hub.holds("hub/narrowed=1", "hub/gone=1")

			r.stop()
			r.local.remove("app/gone")
			r.resource.LocalSourceLabelSelector = "share=yes"
			r.start()
			r.hub.holds(want...)
		})
	}
}

func TestACopyThatComesBackWithoutItsSourceIsDeletedAgain(t *testing.T) {
	run(t, func(r *fixture) {
		r.local.put("app/a", "1")
		r.start()
		backup := r.hub.get("hub/a")
		r.local.remove("app/a")
		r.hub.store(backup)
		synctest.Wait()
		r.hub.holds()
	})
}

func TestACopyFromAdmiralStaysIfASourceThatIsLeftOutMayBeItsOwn(t *testing.T) {
	for _, byTransform := range []bool{true, false} {
		run(t, func(r *fixture) {
			r.resource.LocalShouldProcess = func(*unstructured.Unstructured, broker.Operation) bool { return byTransform }
			r.resource.LocalTransform = func(from runtime.Object, numRequeues int, op broker.Operation) (runtime.Object, bool) {
				if op != broker.Delete {
					return nil, false
				}
				return namedByValue(from, numRequeues, op)
			}
			r.local.put("app/source", "copy")
			r.hub.put("hub/copy", "copy", fromEast)
			r.start()
			r.hub.holds("hub/copy=copy")
		})
	}
}

func TestASourceThatWaitsHoldsUpNoCleanUpOfRecordedCopies(t *testing.T) {
	run(t, func(r *fixture) {
		r.resource.LocalTransform = broker.Transform(func(from *corev1.ConfigMap, _ int, _ broker.Operation) (*corev1.ConfigMap, bool) {
			if from.Name = from.Data["value"]; from.Name == "waits" {
				return nil, true
			}
			return from, false
		})
		for _, name := range []string{"renamed", "gone", "waiting"} {
			r.local.put("app/"+name, name)
		}
		r.start()
		r.stop()
		r.local.put("app/renamed", "second")
		r.local.remove("app/gone")
		r.local.put("app/waiting", "waits")
		r.start()
		r.hub.holds("hub/second=second", "hub/waiting=waiting")
	})
}

func TestAStaleCopyFromAdmiralMakesWayForAnotherNamespaces(t *testing.T) {
	run(t, func(r *fixture) {
		r.resource.LocalSourceNamespace = ""
		r.hub.put("hub/a", "old", fromEast, broker.OrigNamespaceLabelKey+"=one")
		r.local.put("two/a", "new")
		r.start()
		passRetries()
		r.hub.holds("hub/a=new")
	})
}
