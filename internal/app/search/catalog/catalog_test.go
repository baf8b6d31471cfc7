package catalog_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/core/object"
)

var configMaps = corev1.SchemeGroupVersion.WithKind("ConfigMap")

// fixture has a source for the first namespace of each cluster.
type fixture struct {
	kind    *catalog.Kind
	sources map[string]*catalog.Source
}

func newFixture(scope catalog.Scope) *fixture {
	c := catalog.New(func(schema.GroupVersionKind, string) {})
	c.Select(catalog.Selection{configMaps: scope})
	r := &fixture{kind: c.Kind(configMaps), sources: map[string]*catalog.Source{}}
	for cluster, namespaces := range scope {
		r.sources[cluster] = r.kind.Restart(cluster, namespaces[0])
	}
	return r
}

func configMap(namespace, name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func encode(obj *corev1.ConfigMap) *object.Stored {
	return object.NewCodec(obj, configMaps).Store(obj)
}

func TestAbsenceIsKnownOnlyFromAListOrARemovedKind(t *testing.T) {
	r := newFixture(catalog.Scope{"east": {""}})
	source, feed := r.sources["east"], r.kind.Follow(func() {})
	report := func(reason string) func() { return func() { source.Report(catalog.Condition{Reason: reason}) } }
	put := func(name string) func() { return func() { source.Put(encode(configMap("n", name))) } }
	remove := func(name string) func() {
		return func() { source.Delete(client.ObjectKey{Namespace: "n", Name: name}) }
	}
	listedBut := func(incomplete ...string) func() { return func() { source.Listed(incomplete...) } }
	listed, restart := listedBut(), func() { source = r.kind.Restart("east", "") }

	for _, step := range []struct {
		name string
		do   []func()
		want string
	}{
		{"half a list", []func(){put("a"), report("")}, "Missing false [a]"},
		{"a list", []func(){put("b"), listed}, "Synced true [a b]"},
		{"an outage", []func(){report("Unreachable")}, "Stale true [a b]"},
		{"a new connection", []func(){restart, put("b"), report("")}, "Stale false [a b]"},
		{"a refused namespace", []func(){report("Forbidden"), listedBut("n")}, "Stale false [a b]"},
		{"another one", []func(){listedBut("other")}, "Stale true [a b]"},
		{"an unreadable object", []func(){report("InvalidObject"), listedBut("")}, "Stale false [a b]"},
		{"a whole list", []func(){remove("a"), report(""), listed}, "Synced true [b]"},
		{"a 404", []func(){restart, report(catalog.ReasonNotServed)}, "Stale false [b]"},
		{"a removed kind", []func(){remove("b"), listed}, "NotServed true []"},
		{"its return, forbidden", []func(){report("Forbidden"), listed}, "Missing true []"},
		{"a call of a former watch", []func(){report(""), func() { r.sources["east"].Put(encode(configMap("n", "late"))) }}, "Synced true []"},
	} {
		for _, do := range step.do {
			do()
		}
		clusterData, names := feed.Snapshot("east"), []string{}
		for obj := range clusterData.All {
			names = append(names, obj.Key.Name)
		}
		require.Len(t, source.Objects(), len(names), step.name)
		require.Equal(t, step.want, fmt.Sprint(r.kind.SourceStatuses(catalog.Scope{"east": {""}})[0].State, " ", clusterData.Complete("n"), " ", names), step.name)
	}
}

func TestAClusterThatIsCachedOnlyAtAnotherVersionIsMissing(t *testing.T) {
	c, beta := catalog.New(func(schema.GroupVersionKind, string) {}), configMaps.GroupKind().WithVersion("v1beta1")
	c.Select(catalog.Selection{configMaps: {"both": {""}, "neither": {""}, "old": {""}}, beta: {"both": {""}, "neither": {""}, "old": {""}, "other": {"shop"}}})
	for _, unserved := range []*catalog.Source{c.Kind(configMaps).Restart("neither", ""), c.Kind(beta).Restart("neither", ""), c.Kind(configMaps).Restart("old", "")} {
		unserved.Report(catalog.Condition{Reason: catalog.ReasonNotServed})
		unserved.Listed()
	}
	missing := func(q catalog.Query) (clusters []string) {
		for _, gap := range c.VersionGaps(c.Kind(configMaps), &q) {
			assert.Equal(t, catalog.Missing, gap.State)
			assert.Contains(t, gap.Message, "v1beta1")
			clusters = append(clusters, gap.Cluster)
		}
		return clusters
	}
	assert.Equal(t, []string{"old", "other"}, missing(catalog.Query{}))
	assert.Equal(t, []string{"old"}, missing(catalog.Query{Namespace: "web"}))
	assert.Empty(t, missing(catalog.Query{Clusters: sets.New("both")}))
}

func TestAFeedDropsObjectsThatWereCreatedAndDeleted(t *testing.T) {
	r := newFixture(catalog.Scope{"east": {""}})
	source := r.sources["east"]
	view, feed, err := r.kind.Watch(&catalog.Query{}, 0, func() {})
	require.NoError(t, err)
	for n := range 5000 {
		obj := configMap("n", fmt.Sprint(n))
		source.Put(encode(obj))
		if n%1000 != 0 {
			source.Delete(client.ObjectKeyFromObject(obj))
		}
	}
	var names []string
	for _, change := range feed.Take(100).Changes {
		names = append(names, change.New.Key.Name)
	}
	assert.Equal(t, []string{"0", "1000", "2000", "3000", "4000"}, names)
	_, _, err = r.kind.Watch(&catalog.Query{}, view.Version, func() {})
	assert.ErrorIs(t, err, catalog.ErrExpired)
}

func TestAVersionThatARestoredServerGivesOutAgainIsAChange(t *testing.T) {
	r := newFixture(catalog.Scope{"east": {""}})
	source, feed, obj := r.sources["east"], r.kind.Follow(func() {}), configMap("n", "a")
	obj.ResourceVersion = "7"
	source.Put(encode(obj))
	source.Listed()
	obj.Data = map[string]string{"after": "the restore"}
	source.Put(encode(obj))
	assert.Len(t, feed.Take(100).Changes, 1)
}

func TestRedact(t *testing.T) {
	secret := &corev1.Secret{
		Data: map[string][]byte{"password": []byte("correct-horse\n"), "config": []byte(`{"token":"battery-staple"}`), "port": []byte("80"), "blank": []byte("          ")},
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{
			corev1.LastAppliedConfigAnnotation: "{}", "objectset.rio.cattle.io/applied": "H4sI", "kapp.k14s.io/original": `{"data":{"a":"b2xk"}}`,
			"plain": "it is correct-horse", "encoded": "Y29ycmVjdC1ob3JzZQo=", "part": "battery-staple",
			"port": "80", "team": "payments",
		}},
	}
	catalog.Redact(secret)
	assert.Nil(t, secret.Data)
	assert.Equal(t, []string{"port", "team"}, slices.Sorted(maps.Keys(secret.Annotations)))
}
