package sets_test

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8ssets "k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/skein/skein/contrib/ezkube"
	"github.com/skein/skein/contrib/refs"
	"github.com/skein/skein/contrib/sets"
)

type configMap = *corev1.ConfigMap

func object(cluster, namespace, name, value string) configMap {
	obj := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: map[string]string{"value": value}}
	ezkube.SetClusterName(obj, cluster)
	return obj
}

// model is what a set should hold, by a key that cannot be ambiguous.
type model map[refs.ClusterObjectRef]configMap

func modelOf(objects ...configMap) model {
	m := model{}
	for _, obj := range objects {
		m[*ezkube.MakeClusterObjectRef(obj)] = obj
	}
	return m
}

func (m model) where(keep func(refs.ClusterObjectRef, configMap) bool) model {
	kept := maps.Clone(m)
	maps.DeleteFunc(kept, func(id refs.ClusterObjectRef, obj configMap) bool { return !keep(id, obj) })
	return kept
}

func TestAlgebraAgreesWithMaps(t *testing.T) {
	one := rapid.Custom(func(t *rapid.T) configMap {
		pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "part") }
		return object(pick("", "c", "b.c"), pick("", "a", "b"), pick("a", "a.a", "a-a"), pick("1", "2"))
	})
	rapid.Check(t, func(t *rapid.T) {
		as, bs := rapid.SliceOf(one).Draw(t, "a"), rapid.SliceOf(one).Draw(t, "b")
		a, b, ofA, ofB := sets.New(as...), sets.New(bs...), modelOf(as...), modelOf(bs...)
		holds := func(want model, got *sets.Set[configMap]) {
			require.Equal(t, want, modelOf(got.List()...))
			require.Len(t, got.Map(), len(want))
			require.Equal(t, len(want), got.Length())
			require.Equal(t, k8ssets.KeySet(got.Map()), got.Keys())
			require.True(t, slices.IsSortedFunc(got.List(), func(x, y configMap) int { return strings.Compare(sets.Key(x), sets.Key(y)) }))
		}
		inB := func(id refs.ClusterObjectRef, _ configMap) bool { return ofB[id] != nil }
		onlyA := ofA.where(func(id refs.ClusterObjectRef, obj configMap) bool { return !inB(id, obj) })

		holds(modelOf(slices.Concat(as, bs)...), a.Union(b))
		holds(ofA.where(inB), a.Intersection(b))
		holds(onlyA, a.Difference(b))
		holds(onlyA, a.Delta(b).Removed)
		holds(ofB.where(func(id refs.ClusterObjectRef, obj configMap) bool {
			return ofA[id] == nil || ofA[id].Data["value"] != obj.Data["value"]
		}), a.Delta(b).Inserted)
		holds(ofA.where(func(id refs.ClusterObjectRef, _ configMap) bool { return id.ClusterName == "c" }), sets.New(slices.Collect(a.In("c"))...))
		require.Equal(t, len(onlyA) == 0 && len(ofA) == len(ofB), a.Equal(b))

		clone := a.Clone()
		for _, obj := range bs {
			require.Equal(t, ofA[*ezkube.MakeClusterObjectRef(obj)] != nil, clone.Has(obj))
			a.Delete(obj)
		}
		holds(onlyA, a)
		holds(ofA, clone)
	})
}

func TestFindFilterAndCopies(t *testing.T) {
	east, hub := object("east", "ns", "a", "1"), object("", "ns", "a", "2")
	s := sets.New(east, nil, hub)
	found, err := s.Find(&refs.ClusterObjectRef{ClusterName: "east", Namespace: "ns", Name: "a"})
	require.NoError(t, err)
	assert.Same(t, east, found)
	found, err = s.Find(&refs.ObjectRef{Namespace: "ns", Name: "a"})
	require.NoError(t, err)
	assert.Same(t, hub, found)
	_, err = s.Find(object("west", "ns", "a", ""))
	require.ErrorIs(t, err, sets.ErrNotFound)
	require.EqualError(t, err, "*v1.ConfigMap a.ns.west is not in the set")

	first := func(obj configMap) bool { return obj.Data["value"] == "1" }
	assert.Equal(t, []configMap{hub}, s.List(first), "a filter of List excludes")
	assert.Equal(t, []configMap{east}, s.Filter(first).List())
	assert.Same(t, east, s.ShallowCopy().List()[1])
	assert.NotSame(t, east, s.Clone().List()[1])
	assert.Equal(t, 1, sets.FromItems([]corev1.ConfigMap{*east, *east}).Length())
}

func TestNilSetIsEmpty(t *testing.T) {
	var none *sets.Set[configMap]
	some := sets.New(object("", "", "a", ""))
	none.Delete(nil)
	assert.Empty(t, none.List())
	assert.False(t, none.Has(nil))
	assert.True(t, none.Union(some).Equal(some))
	assert.True(t, none.Clone().Equal(nil))
	assert.Panics(t, func() { none.Insert(some.List()...) })
}

func TestChangesWhileRanging(t *testing.T) {
	s := sets.New[configMap]()
	var writers sync.WaitGroup
	for _, cluster := range []string{"east", "west"} {
		writers.Go(func() {
			for n := range 200 {
				s.Insert(object(cluster, "", strconv.Itoa(n), ""))
			}
			for obj := range s.In(cluster) {
				s.Delete(obj)
				s.Insert(object(cluster, "moved", obj.Name, ""))
			}
		})
	}
	writers.Wait()
	assert.Len(t, s.List(func(obj configMap) bool { return obj.Namespace != "moved" }), 400)
	assert.Equal(t, 400, s.Length())
}
