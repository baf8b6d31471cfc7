package catalog_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/core/object"
)

// model is a catalog beside a plain map of what it should hold.
type model struct {
	*fixture
	objects map[catalog.Position]*corev1.ConfigMap
	changes int
}

func newModel() *model {
	w := &model{fixture: newFixture(catalog.Scope{"a": {""}, "a-b": {""}, "b": {""}}), objects: map[catalog.Position]*corev1.ConfigMap{}}
	for _, source := range w.sources {
		source.Listed()
	}
	return w
}

// The names are prefixes of each other, which is where an order goes wrong.
func draw(t *rapid.T, label string) string {
	return rapid.SampledFrom([]string{"a", "a-b", "b"}).Draw(t, label)
}

func (w *model) change(t *rapid.T) {
	obj := configMap(draw(t, "namespace"), draw(t, "name"))
	at := catalog.Position{Cluster: draw(t, "cluster"), ObjectKey: types.NamespacedName{Namespace: obj.Namespace, Name: obj.Name}}
	if rapid.IntRange(0, 2).Draw(t, "action") == 0 {
		w.sources[at.Cluster].Delete(at.ObjectKey)
		delete(w.objects, at)
		return
	}
	w.changes++
	obj.ResourceVersion, obj.UID = fmt.Sprint(w.changes), types.UID(draw(t, "uid"))
	obj.Labels = map[string]string{draw(t, "key"): draw(t, "value"), "app": draw(t, "app")}
	w.objects[at] = obj.DeepCopy()
	w.sources[at.Cluster].Put(encode(obj))
}

func (w *model) churn(t *rapid.T) {
	for range rapid.IntRange(0, 30).Draw(t, "changes") {
		w.change(t)
	}
}

func drawQuery(t *rapid.T) *catalog.Query {
	selector, err := labels.Parse(rapid.SampledFrom([]string{"", "app=a", "app in (a,b),a", "app!=a", "app=a,a-b=b", "!b", "app notin (b)"}).Draw(t, "selector"))
	require.NoError(t, err)
	return &catalog.Query{
		Labels: selector, Namespace: rapid.SampledFrom([]string{"", "a", "a-b"}).Draw(t, "in"),
		Clusters: sets.New(rapid.SampledFrom([][]string{nil, {"a"}, {"a-b", "b"}}).Draw(t, "clusters")...),
	}
}

func (w *model) expect(q *catalog.Query) map[catalog.Position]string {
	versions := map[catalog.Position]string{}
	for at, obj := range w.objects {
		if q.Labels.Matches(labels.Set(obj.Labels)) && (q.Namespace == "" || q.Namespace == at.Namespace) && (len(q.Clusters) == 0 || q.Clusters.Has(at.Cluster)) {
			versions[at] = obj.ResourceVersion
		}
	}
	return versions
}

// page lists in pages of one, and calls between after each. It returns the first page's version.
func (w *model) page(t *rapid.T, q *catalog.Query, between func()) (hits []catalog.Hit, version uint64) {
	for after, more := (catalog.Position{}), true; more; between() {
		view, err := w.kind.View(q)
		require.NoError(t, err)
		if version == 0 {
			version = view.Version
		}
		more = false
		for hit := range view.Hits(t.Context(), after) {
			hits, after, more = append(hits, hit), hit.Position(), true
			break
		}
	}
	return hits, version
}

func TestPagesGiveEachMatchOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, q := newModel(), drawQuery(t)
		w.churn(t)
		want := slices.SortedFunc(maps.Keys(w.expect(q)), func(a, b catalog.Position) int {
			return slices.Compare([]string{a.Cluster, a.Namespace, a.Name}, []string{b.Cluster, b.Namespace, b.Name})
		})
		var got []catalog.Position
		hits, _ := w.page(t, q, func() {})
		for _, hit := range hits {
			got = append(got, hit.Position())
		}
		require.Equal(t, want, got)
	})
}

func TestAPagedListAndItsWatchEndAtTheCurrentState(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, q := newModel(), drawQuery(t)
		w.churn(t)
		known := map[catalog.Position]string{}
		hits, version := w.page(t, q, func() { w.churn(t) })
		for _, hit := range hits {
			known[hit.Position()] = hit.Version
		}
		_, feed, err := w.kind.Watch(q, version, func() {})
		require.NoError(t, err)
		take := func() bool {
			batch := feed.Take(2)
			for _, change := range batch.Changes {
				if q.Matches(change.New) {
					known[change.Position()] = change.New.Version
				} else if q.Matches(change.Old) {
					delete(known, change.Position())
				}
			}
			return batch.More
		}
		for range 3 {
			take()
			w.churn(t)
		}
		for more := true; more; {
			more = take()
		}
		require.Equal(t, w.expect(q), known)
	})
}

func TestTextFindsTheSameInBothStoredForms(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune(`aAbB=*."äÄ`)), 1, 4, -1)
	rapid.Check(t, func(t *rapid.T) {
		obj := configMap("n", "n")
		key, value, datum, word := text.Draw(t, "key"), text.Draw(t, "value"), text.Draw(t, "datum"), text.Draw(t, "word")
		obj.Annotations, obj.Data = map[string]string{key: value}, map[string]string{"a": datum}
		words, err := catalog.ParseText(word)
		require.NoError(t, err)
		want := strings.Contains(strings.ToLower(key+"="+value+" "+datum), strings.ToLower(word))
		q := &catalog.Query{Text: words}
		require.Equal(t, want, q.Matches(object.Whole(obj.DeepCopy())))
		require.Equal(t, want, q.Matches(encode(obj)))
	})
}
