package broker_test

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"

	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/pkg/broker"
)

func TestFirstAttemptsComeBeforeRetries(t *testing.T) {
	const failing, good = 1500, 30
	run(t, func(r *fixture) {
		var attempts, late atomic.Int64
		r.config.Workers = 1
		r.resource.LocalTransform = broker.Transform(func(obj *corev1.ConfigMap, numRequeues int, _ broker.Operation) (*corev1.ConfigMap, bool) {
			if attempts.Add(1) > failing+good && numRequeues == 0 {
				late.Add(1)
			}
			time.Sleep(2 * time.Millisecond) // A round then takes much longer than the first backoffs.
			if obj.Data["value"] == "bad" {
				panic("boom")
			}
			return obj, false
		})
		for n := range failing {
			r.local.store(configMap(fmt.Sprint("app/bad-", n), "bad"))
		}
		var want []string
		for n := range good {
			r.local.store(configMap(fmt.Sprint("app/good-", n), "1"))
			want = append(want, fmt.Sprintf("hub/good-%d=1", n))
		}
		cut, _ := r.hub.outages()
		r.start()
		pass(time.Second)
		cut() // A new watch hurries the retries, which must not put them first.
		r.hub.refuse(nil)
		pass(10 * time.Second)
		r.hub.holds(want...)
		assert.Len(r, r.Failures(), failing)
		assert.Zero(r, late.Load(), "first attempts that came after a retry")
		r.stop()
		pass(time.Second)
	})
}

func TestAnObjectThatCannotBePackedIsNamedAndKeepsItsCopy(t *testing.T) {
	run(t, func(r *fixture) {
		r.local.put("app/bad", "1")
		r.start()
		bad, err := r.local.resource("configmaps").Namespace("app").Get(r.Context(), "bad", metav1.GetOptions{})
		require.NoError(r, err)
		bad.Object["number"] = math.NaN()
		require.NoError(r, r.local.Tracker().Update(configMapResource, bad, "app"))
		for _, value := range []string{"while it runs", "after a restart"} {
			r.local.put("app/good", value)
			passRetries()
			r.hub.holds("hub/bad=1", "hub/good="+value)
			require.NoError(r, r.Ready())
			assert.Contains(r, fmt.Sprint(r.Failures()), "encoding app/bad")
			r.start()
		}
		r.local.put("app/bad", "2")
		passRetries()
		assert.Empty(r, r.Failures())
		assert.Equal(r, "2", r.hub.get("hub/bad").Data["value"])
	})
}

func TestASilentWatchIsReplaced(t *testing.T) {
	run(t, func(r *fixture) {
		var silent atomic.Bool
		silent.Store(true)
		r.hub.wrapWatches(func(_ string, stream watch.Interface) watch.Interface {
			if silent.Load() {
				return watch.NewRaceFreeFake()
			}
			return stream
		})
		r.config.WatchTimeout = 30 * time.Second
		r.start()
		r.hub.put("hub/a", "1", fromWest)
		r.local.holds()
		silent.Store(false)
		pass(45 * time.Second)
		r.local.holds("imported/a=1")
	})
}

func TestAFakeThatIsWrappedIsFollowed(t *testing.T) {
	run(t, func(r *fixture) {
		r.config.LocalClient = struct{ dynamic.Interface }{r.local}
		r.start()
		for n := range 100 {
			r.local.put("app/a", fmt.Sprint(n))
			pass(5 * time.Second)
			r.hub.holds(fmt.Sprint("hub/a=", n))
		}
	})
}

func TestADeletionRightAfterTheStartIsNotMissed(t *testing.T) {
	run(t, func(r *fixture) {
		r.local.put("app/a", "1")
		r.resource.DisableImport = true // Another watch would wait for the fake's lock, on which the fake clock stops.
		r.local.PrependWatchReactor("*", func(clienttesting.Action) (bool, watch.Interface, error) {
			time.Sleep(time.Second)
			return false, nil, nil
		})
		r.start()
		require.NoError(r, r.Ready())
		r.local.remove("app/a")
		passRetries()
		r.hub.holds()
	})
}

// The new server's version has passed the old one's, and its watch begins with the successor of the object that changed last.
func TestAWipedBrokerThatResumesAWatchLosesNoImport(t *testing.T) {
	run(t, func(r *fixture) {
		at := func(name, uid, version string) *unstructured.Unstructured {
			obj := untypedConfigMap(nil)
			obj.Object["data"] = map[string]any{"value": "1"}
			obj.SetNamespace("hub")
			obj.SetName(name)
			obj.SetUID(types.UID(uid))
			obj.SetResourceVersion(version)
			obj.SetLabels(map[string]string{broker.ClusterIDLabelKey: "west"})
			return obj
		}
		var list atomic.Pointer[unstructured.UnstructuredList]
		serve := func(version string, items ...unstructured.Unstructured) {
			next := &unstructured.UnstructuredList{Items: items}
			next.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMapList"))
			next.SetResourceVersion(version)
			list.Store(next)
		}
		r.hub.PrependReactor("list", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return true, list.Load().DeepCopy(), nil })
		streams := make(chan *watch.RaceFreeFakeWatcher, 10)
		r.hub.PrependWatchReactor("*", func(clienttesting.Action) (bool, watch.Interface, error) {
			stream := watch.NewRaceFreeFake()
			streams <- stream
			return true, stream, nil
		})
		r.resource.DisableExport = true
		serve("20", *at("a", "a1", "10"), *at("b", "b1", "20"))
		r.start()
		passRetries()

		serve("30", *at("b", "b2", "30"))
		(<-streams).Stop()
		(<-streams).Add(at("b", "b2", "30"))
		pass(9 * time.Minute)
		assert.NotContains(r, r.local.requests(), "delete")
		pass(2 * time.Minute)
		r.local.holds("imported/b=1")
	})
}

// console answers every request with one page.
type console struct{ contentType, page string }

func (c console) RoundTrip(*http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	answer.Header().Set("Content-Type", c.contentType)
	_, err := answer.WriteString(c.page)
	return answer.Result(), err
}

func TestAWebConsoleIsNoBroker(t *testing.T) {
	for _, c := range []console{{"text/html", "<html></html>"}, {"application/json", "{}"}, {"application/json", `{"apiVersion":"v1","kind":"Page"}`}} {
		run(t, func(r *fixture) {
			r.hub.put("hub/a", "1", fromWest)
			r.start()
			r.config.BrokerClient, r.config.BrokerRestConfig = nil, &rest.Config{Host: "console.invalid", WrapTransport: func(http.RoundTripper) http.RoundTripper { return c }}
			r.start()
			pass(15 * time.Minute)
			require.ErrorContains(r, r.Ready(), "in the broker", c.page)
			assert.Positive(r, r.metric("skein_broker_watch_errors_total", nil), c.page)
			r.local.holds("imported/a=1")
		})
	}
}

// slowBroker sends its list at one byte a second, and nothing over a watch.
type slowBroker struct{ list string }

func (s slowBroker) RoundTrip(req *http.Request) (*http.Response, error) {
	body, writer := io.Pipe()
	context.AfterFunc(req.Context(), func() { writer.CloseWithError(context.Cause(req.Context())) })
	if req.URL.Query().Get("watch") == "" {
		go func() {
			var err error
			for n := 0; n < len(s.list) && err == nil; n++ {
				workqueue.Pause(req.Context(), time.Second, nil)
				_, err = writer.Write([]byte{s.list[n]})
			}
			writer.CloseWithError(err)
		}()
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}, nil
}

func TestAListMayTakeAsLongAsItMakesProgress(t *testing.T) {
	run(t, func(r *fixture) {
		slow := slowBroker{`{"apiVersion":"v1","kind":"ConfigMapList","metadata":{"resourceVersion":"1"},"items":[` +
			`{"metadata":{"namespace":"hub","name":"a","labels":{"submariner-io/clusterID":"west"}},"data":{"value":"1"}}]}`}
		r.config.BrokerClient, r.config.BrokerRestConfig = nil, &rest.Config{Host: "slow.invalid", WrapTransport: func(http.RoundTripper) http.RoundTripper { return slow }}
		r.start()
		pass(4 * time.Minute)
		r.local.holds("imported/a=1")
	})
}
