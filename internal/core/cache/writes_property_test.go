package cache_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/testenv/fakeapi"
)

// TestAReadNeverShowsAStateFromBeforeAWrite plays seeded histories of writes, by the process and by others, while the watch lags and breaks.
func TestAReadNeverShowsAStateFromBeforeAWrite(t *testing.T) {
	for seed := range *historySeeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := newWriteHistory(t, seed)
				for range 120 {
					h.step()
				}
				h.ReleaseWatches()
				if h.restored { // One that breaks no watch can go unnoticed until the next list.
					pass(10 * time.Minute)
					h.Interrupt(func() {})
				}
				pass(10 * time.Minute)
				for _, key := range historyKeys {
					h.allowed[key] = map[string]bool{h.onServer(key): true}
				}
				h.read()
			})
		})
	}
}

var historySeeds = flag.Uint64("history-seeds", 150, "how many histories of writes to play")

var historyKeys = []string{"ns/a", "ns/b", "other/a"}

type writeHistory struct {
	*fixture
	random *rand.Rand
	live   client.Client
	// allowed has the states that an object has had since the process last wrote it. With no such write, it has no entry.
	allowed  map[string]map[string]bool
	restore  func(int)
	restored bool
	steps    int
}

func newWriteHistory(t *testing.T, seed uint64) *writeHistory {
	h := &writeHistory{fixture: newFixture(t), random: rand.New(rand.NewPCG(seed, 0)), allowed: map[string]map[string]bool{}}
	h.PlainLists, h.OpaqueVersions = h.chance(2), h.chance(3)
	if h.chance(2) {
		h.settings.Namespaces = []string{"ns", "other"}
	}
	if h.chance(2) {
		h.settings.Labels = scopeIn
	}
	if h.chance(3) {
		h.settings.Fields = fields.OneTermNotEqualSelector("timeout", "0s")
	}
	// The watch moves on while a request is under way.
	h.intercept = func(req *http.Request) (*http.Response, error) {
		resp, err := h.Server.RoundTrip(req)
		if req.Method != http.MethodGet && h.chance(3) {
			h.HoldWatches(h.random.IntN(4))
			synctest.Wait()
		}
		return resp, err
	}
	var err error
	h.live, err = client.New(&rest.Config{Host: "http://server", QPS: -1}, client.Options{
		Scheme: h.client.Scheme(), Mapper: h.client.RESTMapper(), HTTPClient: &http.Client{Transport: h.Server},
	})
	require.NoError(t, err)
	return h
}

func (h *writeHistory) chance(oneIn int) bool { return h.random.IntN(oneIn) == 0 }

func (h *writeHistory) step() {
	h.steps++
	key := historyKeys[h.random.IntN(len(historyKeys))]
	switch n := h.random.IntN(100); {
	case n < 40:
		h.write(key)
	case n < 48:
		// Somebody else writes.
		if h.chance(4) && h.onServer(key) != "" {
			h.Delete(key)
		} else {
			h.Put(key, fmt.Sprint(time.Duration(h.steps*h.random.IntN(2))*time.Second))
		}
		h.note(key)
	case n < 70:
		h.read()
	case n < 84:
		h.HoldWatches(h.random.IntN(3))
	case n < 88:
		h.ReleaseWatches()
	case n < 91:
		h.Interrupt(func() {})
	case n < 93:
		h.restore = h.BackUp()
	case n < 95 && h.restore != nil && h.chance(2):
		h.ReleaseWatches()
		h.restore(0)
		h.restore, h.restored = nil, true
		clear(h.allowed)
	case n == 95:
		require.NoError(h.t, h.cache.RemoveInformer(h.t.Context(), &fakeapi.Widget{}))
	default:
		time.Sleep(time.Duration(h.random.IntN(1500)) * time.Millisecond)
	}
	synctest.Wait()
}

func (h *writeHistory) write(key string) {
	ctx, w := h.t.Context(), widget(key, h.steps*h.random.IntN(2))
	if !h.chance(3) {
		inScope(w)
	}
	if h.chance(4) {
		w.Finalizers = []string{fakeapi.Finalizer}
	}
	var err error
	written := []string{key}
	switch n := h.random.IntN(10); {
	case n < 2:
		err = h.client.Delete(ctx, w)
	case n < 3:
		written = nil
		for _, each := range historyKeys {
			if strings.HasPrefix(each, w.Namespace+"/") && h.onServer(each) != "" {
				written = append(written, each)
			}
		}
		err = h.client.DeleteAllOf(ctx, w, client.InNamespace(w.Namespace))
	default:
		if err = h.client.Update(ctx, w); apierrors.IsNotFound(err) {
			err = h.client.Create(ctx, w)
		}
	}
	if apierrors.IsNotFound(err) {
		return
	}
	require.NoError(h.t, err)
	for _, key := range written {
		h.allowed[key] = map[string]bool{}
	}
	for _, key := range historyKeys {
		h.note(key)
	}
}

func (h *writeHistory) note(key string) {
	if states := h.allowed[key]; states != nil {
		states[h.onServer(key)] = true
	}
}

// onServer returns the state that a current cache would have, or "" for none.
func (h *writeHistory) onServer(key string) string {
	w := widget(key, 0)
	err := h.live.Get(h.t.Context(), client.ObjectKeyFromObject(w), w)
	require.NoError(h.t, client.IgnoreNotFound(err))
	if err != nil || h.settings.Labels != nil && !scopeIn.Matches(labels.Set(w.Labels)) || h.settings.Fields != nil && w.Timeout.Duration == 0 {
		return ""
	}
	return stateOf(w, w.Timeout.Duration.String())
}

func stateOf(obj metav1.Object, timeout string) string {
	return fmt.Sprint(obj.GetUID(), obj.GetLabels(), obj.GetFinalizers(), obj.GetDeletionTimestamp() != nil, " ", timeout)
}

// read reads in one of several ways, and checks the result.
func (h *writeHistory) read() {
	ctx, shown := h.t.Context(), map[string]string{}
	switch h.random.IntN(3) {
	case 0:
		for _, key := range historyKeys {
			w := widget(key, 0)
			if err := h.client.Get(ctx, client.ObjectKeyFromObject(w), w); !apierrors.IsNotFound(err) {
				require.NoError(h.t, err)
				shown[key] = stateOf(w, w.Timeout.Duration.String())
			}
		}
	case 1:
		var list fakeapi.WidgetList
		require.NoError(h.t, h.client.List(ctx, &list))
		for _, w := range list.Items {
			key := client.ObjectKeyFromObject(&w).String()
			require.NotContains(h.t, shown, key)
			shown[key] = stateOf(&w, w.Timeout.Duration.String())
		}
	default:
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(h.kind.GVK.GroupVersion().WithKind("WidgetList"))
		require.NoError(h.t, h.client.List(ctx, list))
		for _, u := range list.Items {
			shown[client.ObjectKeyFromObject(&u).String()] = stateOf(&u, fmt.Sprint(u.Object["timeout"]))
		}
	}
	for key, states := range h.allowed {
		require.Contains(h.t, states, shown[key], "%s at step %d", key, h.steps)
	}
}
