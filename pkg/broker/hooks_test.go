package broker_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/skein/skein/pkg/broker"
)

var errOutage = errors.New("connection refused")

func TestHooksRunInOrder(t *testing.T) {
	run(t, func(r *fixture) {
		var calls journal
		r.resource.LocalShouldProcess = func(_ *unstructured.Unstructured, op broker.Operation) bool { calls.add("should %s", op); return true }
		r.resource.LocalResourcesEquivalent = func(_, _ *unstructured.Unstructured) bool { calls.add("equivalent"); return false }
		r.resource.TransformLocalToBroker = changing(func(obj *corev1.ConfigMap) { calls.add("transform"); obj.Data["value"] += "!" })
		r.resource.OnSuccessfulSyncToBroker = calls.onSuccess
		r.hub.intercept(func(action clienttesting.Action) error {
			if verb := action.GetVerb(); verb != "list" && verb != "get" {
				calls.add("write")
			}
			return nil
		})
		r.local.put("app/a", "1")
		r.start()
		assert.Equal(r, []string{"should create", "transform", "write", "create a=1!"}, calls.take())
		r.local.put("app/a", "2")
		assert.Equal(r, []string{"should update", "equivalent", "transform", "write", "update a=2!"}, calls.take())
		r.start()
		assert.Equal(r, []string{"should create", "transform", "create a=2!"}, calls.take(), "no write, and still a success")
		r.local.remove("app/a")
		assert.Equal(r, []string{"should delete", "transform", "write", "delete a=2!"}, calls.take())
	})
}

func TestDroppedEventsLeaveTheCopyAndARepairLetsNoneThrough(t *testing.T) {
	run(t, func(r *fixture) {
		r.resource.LocalShouldProcess = func(obj *unstructured.Unstructured, op broker.Operation) bool {
			return op != broker.Delete && obj.GetLabels()["hold"] == ""
		}
		r.resource.LocalResourcesEquivalent = broker.DefaultResourcesEquivalent
		r.start()
		r.local.put("app/held", "1", "hold=yes")
		r.local.put("app/a", "1")
		r.local.put("app/a", "equivalent")
		r.local.put("app/a", "held", "hold=yes")
		r.hub.holds("hub/a=1")
		r.hub.remove("hub/a")
		r.hub.holds("hub/a=1")

		r.local.remove("app/a")
		r.hub.edit("hub/a", func(obj *corev1.ConfigMap) { obj.Data["value"] = "left alone" })
		passRetries()
		r.hub.holds("hub/a=left alone")
		r.start()
		r.hub.holds() // The clean-up does not ask.
	})
}

func TestANilResultWritesNothing(t *testing.T) {
	run(t, func(r *fixture) {
		var synced journal
		r.resource.LocalOnSuccessfulSync = synced.onSuccess
		r.resource.LocalTransform = func(from runtime.Object, _ int, op broker.Operation) (runtime.Object, bool) {
			if op == broker.Create {
				return from, false
			}
			return (*corev1.ConfigMap)(nil), false
		}
		r.start()
		r.local.put("app/a", "1")
		r.local.put("app/a", "2")
		r.local.remove("app/a")
		r.start()
		r.hub.holds("hub/a=1")
		assert.Equal(r, []string{"create a=1"}, synced.take())
	})
}

func TestRetriesCountFromZeroAndDoubleFrom50ms(t *testing.T) {
	run(t, func(r *fixture) {
		var waits []time.Duration
		last := time.Now()
		r.resource.LocalTransform = func(from runtime.Object, numRequeues int, _ broker.Operation) (runtime.Object, bool) {
			assert.Len(r, waits, numRequeues)
			waits, last = append(waits, time.Since(last)), time.Now()
			if numRequeues == 0 {
				return nil, true
			}
			return from, numRequeues < 13
		}
		r.start()
		r.local.put("app/a", "1")
		r.hub.holds()
		time.Sleep(10 * time.Minute)
		synctest.Wait()
		r.hub.holds("hub/a=1")
		require.Len(r, waits, 14)
		assert.Zero(r, waits[0])
		for n, wait := range waits[1:] {
			assert.InEpsilon(r, min(50*time.Millisecond<<n, 30*time.Second), wait, 0.101)
		}
		assert.Empty(r, r.Failures())
		waits = nil
		r.local.put("app/a", "2")
		assert.Len(r, waits, 1, "the count starts anew")
	})
}

func TestOnSuccessRepeatsTheWholeOperation(t *testing.T) {
	run(t, func(r *fixture) {
		var calls journal
		var turn atomic.Int32
		r.resource.BrokerTransform = changing(func(*corev1.ConfigMap) { calls.add("transform") })
		r.resource.BrokerOnSuccessfulSync = func(synced runtime.Object, op broker.Operation) bool {
			return calls.onSuccess(synced, op) || turn.Add(1)%2 == 1
		}
		twice := func(success string) {
			passRetries()
			assert.Equal(r, []string{"transform", success, "transform", success}, calls.take())
		}
		r.start()
		r.hub.put("hub/a", "1", fromWest)
		twice("create a=1")
		r.local.edit("imported/a", func(obj *corev1.ConfigMap) { obj.Data = nil })
		twice("update a=1")
		r.hub.remove("hub/a")
		twice("delete a=1")

		r.stop()
		r.local.put("imported/stale", "1", fromWest)
		r.start()
		twice("delete stale=1")
	})
}

func TestABadHookFailsItsObjectAloneAndIsRetried(t *testing.T) {
	transform := func(bad func(*corev1.ConfigMap) runtime.Object) func(*fixture, func(string) bool) {
		return func(r *fixture, fails func(string) bool) {
			r.resource.LocalTransform = broker.Transform(func(from *corev1.ConfigMap, _ int, _ broker.Operation) (runtime.Object, bool) {
				if fails(from.Name) {
					return bad(from), false
				}
				return from, false
			})
		}
	}
	for want, breakHook := range map[string]func(r *fixture, fails func(name string) bool){
		"the transform hook: panic: boom":                transform(func(*corev1.ConfigMap) runtime.Object { panic("boom") }),
		"it returned a v1 Secret, not a v1 ConfigMap":    transform(func(from *corev1.ConfigMap) runtime.Object { return &corev1.Secret{ObjectMeta: from.ObjectMeta} }),
		"a *v1.ConfigMapList has no Kubernetes metadata": transform(func(*corev1.ConfigMap) runtime.Object { return &corev1.ConfigMapList{} }),
		"an Unstructured needs its apiVersion and kind":  transform(func(*corev1.ConfigMap) runtime.Object { return &unstructured.Unstructured{} }),
		"it has neither a name nor generateName":         transform(func(*corev1.ConfigMap) runtime.Object { return &corev1.ConfigMap{} }),
		"the labels are not all strings":                 transform(func(*corev1.ConfigMap) runtime.Object { return untypedConfigMap(map[string]any{"n": 1}) }),
		"the should-process hook: panic: boom": func(r *fixture, fails func(string) bool) {
			r.resource.LocalShouldProcess = func(obj *unstructured.Unstructured, _ broker.Operation) bool {
				if fails(obj.GetName()) {
					panic("boom")
				}
				return true
			}
		},
	} {
		t.Run(want, func(t *testing.T) {
			run(t, func(r *fixture) {
				var mended atomic.Bool
				breakHook(r, func(name string) bool { return name == "bad" && !mended.Load() })
				r.start()
				r.local.put("app/bad", "1")
				r.local.put("app/good", "1")
				passRetries()
				r.hub.holds("hub/good=1")
				require.Len(r, r.Failures(), 1)
				assert.ErrorContains(r, r.Failures()[0], `cluster "east": exporting v1 ConfigMap app/bad: `)
				assert.ErrorContains(r, r.Failures()[0], want)
				assert.Len(r, r.log.take(), 1, "it is logged once, not at each retry")
				assert.InDelta(r, 1, r.metric("skein_broker_failing_objects", labels.Set{"reason": "hook"}), 0)

				mended.Store(true)
				passRetries()
				r.hub.holds("hub/good=1", "hub/bad=1")
				assert.Empty(r, r.Failures())
				assert.Zero(r, r.metric("skein_broker_failing_objects", nil)+r.metric("skein_broker_pending_objects", nil))
			})
		})
	}
}

func untypedConfigMap(withLabels map[string]any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "bad", "labels": withLabels},
	}}
}

func TestPanicsOfOtherHooksLoseNothing(t *testing.T) {
	run(t, func(r *fixture) {
		r.resource.LocalResourcesEquivalent = func(_, _ *unstructured.Unstructured) bool { panic("boom") }
		r.resource.LocalOnSuccessfulSync = func(runtime.Object, broker.Operation) bool { panic("boom") }
		r.resource.BrokerTransform = broker.Transform(func(from *corev1.Secret, _ int, _ broker.Operation) (*corev1.Secret, bool) { return from, false })
		r.start()
		r.local.put("app/a", "1")
		r.local.put("app/a", "2")
		r.hub.put("hub/b", "1", fromWest)
		r.hub.holds("hub/a=2", "hub/b=1")
		failures := errors.Join(r.Failures()...)
		assert.ErrorContains(r, failures, "the on-success hook: panic: boom")
		assert.ErrorContains(r, failures, "the transform takes a *v1.Secret, but the ResourceConfig gives it a *v1.ConfigMap")
	})
}

func TestCreatesAndDeletesKeepTheirOrderAndUpdatesCollapse(t *testing.T) {
	run(t, func(r *fixture) {
		var synced journal
		gate := make(chan struct{})
		r.resource.LocalOnSuccessfulSync = synced.onSuccess
		r.resource.LocalTransform = changing(func(*corev1.ConfigMap) { <-gate })
		r.start()
		r.local.put("app/a", "1")
		r.local.put("app/a", "dropped")
		r.local.remove("app/a")
		r.local.put("app/a", "2")
		r.local.remove("app/a")
		for _, value := range []string{"3", "4", "5"} {
			r.local.put("app/a", value)
		}
		close(gate)
		synctest.Wait()
		assert.Equal(r, []string{"create a=1", "delete a=dropped", "create a=2", "delete a=2", "create a=5"}, synced.take())
		r.hub.holds("hub/a=5")
	})
}

func TestAnObjectThatCannotBeWrittenDoesNotHoldUpItsDeletion(t *testing.T) {
	run(t, func(r *fixture) {
		var synced journal
		r.resource.LocalOnSuccessfulSync = synced.onSuccess
		r.start()
		r.hub.refuse(errOutage, "create")
		r.local.put("app/a", "1")
		r.local.remove("app/a")
		assert.Equal(r, []string{"delete a=1"}, synced.take())
		assert.Empty(r, r.Failures())
	})
}

func TestLiveEventsPassTheBacklogAndWorkersRunConcurrently(t *testing.T) {
	run(t, func(r *fixture) {
		var began journal
		gate := make(chan struct{})
		r.config.Workers = 3
		r.resource.LocalTransform = changing(func(obj *corev1.ConfigMap) { began.add("%s", obj.Name); <-gate })
		for n := range 20 {
			r.local.put(fmt.Sprint("app/old-", n), "1")
		}
		r.start()
		assert.Len(r, began.take(), 3)
		assert.InDelta(r, 20, r.metric("skein_broker_pending_objects", nil), 0)
		r.local.put("app/live", "1")
		gate <- struct{}{}
		synctest.Wait()
		assert.Equal(r, []string{"live"}, began.take())
		close(gate)
	})
}

func TestResyncReplaysUpdatesThroughTheEquivalenceHook(t *testing.T) {
	for want, equivalent := range map[int]broker.ResourceEquivalenceFunc{0: broker.AreSpecsEquivalent, 3: broker.ResourcesNotEquivalent} {
		run(t, func(r *fixture) {
			var up, down journal
			r.resource.LocalResyncPeriod, r.resource.LocalResourcesEquivalent, r.resource.LocalOnSuccessfulSync = time.Minute, equivalent, up.onSuccess
			r.resource.BrokerResyncPeriod, r.resource.BrokerResourcesEquivalent, r.resource.BrokerOnSuccessfulSync = time.Minute, equivalent, down.onSuccess
			r.local.put("app/a", "1")
			r.hub.put("hub/b", "1", fromWest)
			r.start()
			r.hub.requests()
			r.local.requests()
			time.Sleep(3*time.Minute + time.Second)
			assert.Equal(r, "create a=1"+strings.Repeat(",update a=1", want), strings.Join(up.take(), ","))
			assert.Equal(r, "create b=1"+strings.Repeat(",update b=1", want), strings.Join(down.take(), ","))
			assert.Empty(r, append(r.hub.requests(), r.local.requests()...))
		})
	}
}

func TestBuiltInEquivalences(t *testing.T) {
	service := func(label, annotation string, port int64, status string) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"port": port}, "status": status}}
		obj.SetLabels(map[string]string{"a": label})
		obj.SetAnnotations(map[string]string{"a": annotation})
		return obj
	}
	base := service("l", "a", 1, "s")
	for other, want := range map[*unstructured.Unstructured][2]bool{
		service("l", "a", 1, "x"): {true, true}, service("x", "a", 1, "s"): {false, true},
		service("l", "x", 1, "s"): {false, true}, service("l", "a", 2, "s"): {false, false},
	} {
		assert.Equal(t, want, [2]bool{broker.DefaultResourcesEquivalent(base, other), broker.AreSpecsEquivalent(base, other)}, other)
	}
}

func TestTheSyncCounter(t *testing.T) {
	run(t, func(r *fixture) {
		r.resource.SyncCounterOpts = &prometheus.GaugeOpts{Name: "syncs"}
		up := func(op string) float64 {
			return r.metric("syncs", labels.Set{"direction": "localToRemote", "operation": op, "syncer_name": "local -> broker for *v1.ConfigMap"})
		}
		r.start()
		r.local.put("app/a", "1")
		r.local.edit("app/a", func(obj *corev1.ConfigMap) { obj.OwnerReferences = []metav1.OwnerReference{{Name: "no write"}} })
		r.local.remove("app/a")
		r.hub.refuse(errOutage, "create")
		r.local.put("app/never-written", "1")
		r.local.remove("app/never-written")
		r.hub.put("hub/b", "1", fromWest)
		assert.Equal(r, []float64{1, 1, 1}, []float64{up("create"), up("update"), up("delete")})
		down := labels.Set{"direction": "remoteToLocal", "operation": "create", "syncer_name": "broker -> local for *v1.ConfigMap"}
		assert.InDelta(r, 1, r.metric("syncs", down), 0)

		_, err := broker.NewSyncer(r.config)
		require.ErrorContains(r, err, `ResourceConfigs[0].SyncCounterOpts: "syncs": duplicate`)
		r.start()
		assert.InDelta(r, 2, r.metric("syncs", down), 0, "it passes to the next syncer")
	})
}
