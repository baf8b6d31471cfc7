package broker_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"

	"github.com/skein/skein/pkg/broker"
)

// beforeStoring has change called with each object that a client creates or updates.
func (s *server) beforeStoring(change func(action clienttesting.Action, obj *unstructured.Unstructured)) {
	s.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if write, ok := action.(clienttesting.CreateAction); ok {
			if obj, ok := write.GetObject().(*unstructured.Unstructured); ok {
				change(action, obj)
			}
		}
		return false, nil, nil
	})
}

// wrapWatches passes each watch, with its label selector, through wrap.
func (s *server) wrapWatches(wrap func(selector string, stream watch.Interface) watch.Interface) {
	s.PrependWatchReactor("*", func(action clienttesting.Action) (bool, watch.Interface, error) {
		stream, err := s.Tracker().Watch(action.GetResource(), action.GetNamespace())
		asked, ok := action.(clienttesting.WatchAction)
		require.True(s.t, ok)
		return true, wrap(asked.GetWatchRestrictions().Labels.String(), stream), err
	})
}

func TestAPartialWriteThatKeepsFailingKeepsItsBackoff(t *testing.T) {
	run(t, func(r *fixture) {
		var calls atomic.Int64
		r.hub.wrapWatches(func(_ string, stream watch.Interface) watch.Interface {
			return watch.Filter(stream, func(event watch.Event) (watch.Event, bool) { time.Sleep(time.Millisecond); return event, true })
		})
		// As a server with the subresource does, ignore the status of an update.
		r.hub.beforeStoring(func(_ clienttesting.Action, obj *unstructured.Unstructured) {
			obj.Object["status"] = map[string]any{"value": "1"}
		})
		r.resource.LocalResourceType = untypedConfigMap(nil)
		r.resource.LocalTransform = broker.Transform(func(from *unstructured.Unstructured, _ int, _ broker.Operation) (*unstructured.Unstructured, bool) {
			from.SetAnnotations(map[string]string{"call": fmt.Sprint(min(calls.Add(1), 500))})
			from.Object["status"] = from.Object["data"]
			return from, false
		})
		r.local.put("app/a", "1")
		r.start()
		r.hub.intercept(func(action clienttesting.Action) error {
			return map[string]error{"status": errOutage}[action.GetSubresource()]
		})
		r.local.put("app/a", "2")
		time.Sleep(time.Second)
		r.hub.holds("hub/a=2")
		assert.EqualValues(r, 6, calls.Load(), "the first sync, and attempts after 0, 50, 150, 350 and 750 ms")
		passRetries()
	})
}

func TestAWatchThatLagsLosesNoExport(t *testing.T) {
	run(t, func(r *fixture) {
		r.resource.LocalSourceLabelSelector = "share"
		r.local.put("app/a", "1", "share=yes")
		r.start()
		r.hub.wrapWatches(func(selector string, stream watch.Interface) watch.Interface {
			if selector == "share" {
				return watch.NewRaceFreeFake()
			}
			return stream
		})
		r.start()
		r.local.put("app/a", "1")
		r.hub.holds()
		r.local.put("app/a", "1", "share=yes")
		r.hub.holds("hub/a=1")
	})
}

func TestABrokerThatIsRestoredFromABackupIsBroughtUpToDate(t *testing.T) {
	for _, busy := range []bool{false, true} {
		run(t, func(r *fixture) {
			var version atomic.Int64
			gate, streams := make(chan struct{}), make(chan watch.Interface, 10)
			r.hub.beforeStoring(func(_ clienttesting.Action, obj *unstructured.Unstructured) {
				obj.SetResourceVersion(fmt.Sprint(version.Add(1)))
			})
			r.hub.wrapWatches(func(_ string, stream watch.Interface) watch.Interface { streams <- stream; return stream })
			r.resource.DisableImport = true
			r.resource.LocalOnSuccessfulSync = func(_ runtime.Object, op broker.Operation) bool {
				if busy && op == broker.Update {
					<-gate
				}
				return false
			}
			r.local.put("app/a", "1")
			r.start()
			backup := r.hub.get("hub/a")
			r.local.put("app/a", "2")
			r.hub.refuse(errOutage) // Or the watch could resume before the restore, and get it as an event.
			(<-streams).Stop()
			r.hub.store(backup)
			r.hub.refuse(nil)
			time.Sleep(time.Second)
			close(gate)
			passRetries()
			r.hub.holds("hub/a=2")
		})
	}
}

func TestAnImportGoesThoughItsSourceChangedOriginUnsynced(t *testing.T) {
	run(t, func(r *fixture) {
		r.hub.put("hub/a", "west's", fromWest)
		r.start()
		r.local.refuse(errOutage)
		r.hub.put("hub/a", "north's", broker.ClusterIDLabelKey+"=north")
		r.hub.remove("hub/a")
		r.local.refuse(nil)
		passRetries()
		r.local.holds()
	})
}

func TestACopyStaysWhileOneOfTwoConfigsSelectsItsSource(t *testing.T) {
	run(t, func(r *fixture) {
		r.config.ResourceConfigs = []broker.ResourceConfig{configMaps("app"), configMaps("app")}
		r.config.ResourceConfigs[0].LocalSourceLabelSelector, r.config.ResourceConfigs[1].LocalSourceLabelSelector = "a", "b"
		r.local.put("app/x", "1", "a=1", "b=1")
		r.start()
		r.local.put("app/x", "1", "b=1")
		passRetries()
		assert.NotContains(r, r.hub.requests(), "delete")
		r.local.put("app/x", "1", "a=1", "b=1")
		r.local.remove("app/x")
		r.hub.holds()
	})
}

func TestARolloutThatRenamesCopiesLeavesNoOldOne(t *testing.T) {
	run(t, func(r *fixture) {
		r.local.put("app/a", "1")
		r.start()
		next := r.config
		next.ResourceConfigs = []broker.ResourceConfig{configMaps("app")}
		next.ResourceConfigs[0].LocalTransform = prefixing
		r.launch(next)
		time.Sleep(5 * time.Second)
		r.stop()
		passRetries()
		r.hub.holds("hub/x-a=1")
	})
}

func TestGeneratedNamesTakeNoListForEachObject(t *testing.T) {
	run(t, func(r *fixture) {
		var made, lists atomic.Int64
		r.resource.BrokerWaitForCacheSync = new(true)
		r.resource.LocalTransform = changing(func(obj *corev1.ConfigMap) {
			time.Sleep(time.Millisecond) // By when the broker's list has arrived.
			obj.ObjectMeta = metav1.ObjectMeta{GenerateName: "copy-"}
		})
		r.hub.beforeStoring(func(action clienttesting.Action, obj *unstructured.Unstructured) {
			if action.GetVerb() == "create" {
				obj.SetName(fmt.Sprint("copy-", made.Add(1)))
			}
		})
		r.hub.intercept(func(action clienttesting.Action) error {
			if action.GetVerb() == "list" {
				lists.Add(1)
			}
			return nil
		})
		for n := range 50 {
			r.local.put(fmt.Sprint("app/", n), "1")
		}
		for range 2 {
			r.start()
			passRetries()
		}
		assert.Equal(r, []int64{50, 2}, []int64{made.Load(), lists.Load()})
	})
}
