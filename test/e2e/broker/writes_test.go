package broker_test

import (
	"crypto/rand"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/pkg/broker"
	"github.com/skein/skein/test/internal/await"
)

func TestStatusIsCopiedAndCleared(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Widget", "Note"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			r := newFixture(t, custom(kind))
			east, west := r.member("east"), r.member("west")
			for _, name := range []string{"live", "stopped", "own"} {
				east.sources.create(name, `{"spec":{}}`)
			}
			east.sources.patch("live", `{"status":{"phase":"a"}}`)
			east.start()
			west.start()
			east.sources.patch("stopped", `{"status":{"phase":"b"}}`)
			west.imports.awaitField("status", values{"live": `{"phase":"a"}`, "stopped": `{"phase":"b"}`, "own": "null"})

			west.imports.patch("own", `{"status":{"phase":"local"}}`)
			west.imports.patch("stopped", `{"status":{"phase":"drifted"}}`)
			east.sources.patch("own", `{"spec":{"size":2}}`)
			east.sources.patch("live", `{"status":null}`)
			west.imports.awaitField("spec.size", values{"live": "null", "stopped": "null", "own": "2"})
			west.imports.awaitField("status", values{"live": "null", "stopped": `{"phase":"b"}`, "own": `{"phase":"local"}`})

			east.stop()
			west.stop()
			east.sources.patch("stopped", `{"status":null}`)
			east.start().awaitIdle(3)
			west.start().awaitIdle(3)
			west.imports.awaitField("status", values{"live": "null", "stopped": "null", "own": `{"phase":"local"}`})
		})
	}
}

func TestTheTargetsDefaultsCauseNoWriteAndHideNoChange(t *testing.T) {
	t.Parallel()
	r := newFixture(t, &corev1.ConfigMap{})
	east := r.member("east")
	// Nearly all of a Deployment is defaults, and its Go type writes nulls and empty maps.
	east.resource.BrokerResourceType, east.resource.DisableImport, r.hub.kind = &appsv1.Deployment{}, true, &appsv1.Deployment{}
	east.resource.LocalTransform = broker.Transform(func(from *corev1.ConfigMap, _ int, _ broker.Operation) (*appsv1.Deployment, bool) {
		to := &appsv1.Deployment{ObjectMeta: from.ObjectMeta}
		to.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "a"}}
		to.Spec.Template.Labels = to.Spec.Selector.MatchLabels
		to.Spec.Template.Spec = corev1.PodSpec{Hostname: from.Data["hostname"], Containers: []corev1.Container{{Name: "a", Image: "a"}}}
		return to, false
	})
	const hostname = "spec.template.spec.hostname"
	for _, name := range []string{"same", "dropped", "added", "edited", "removed"} {
		east.sources.create(name, `{"data":{"hostname":"h"}}`)
	}
	east.sources.patch("added", `{"data":null}`)
	east.start().awaitIdle(5)
	east.sources.patch("same", `{"data":{"unused":"x"}}`)
	east.awaitIdle(6)
	assert.EqualValues(t, 5, east.writes.Load())
	east.start().awaitIdle(5)
	assert.Zero(t, east.writes.Load())

	east.stop()
	east.sources.patch("dropped", `{"data":null}`)
	for name, value := range (values{"added": `"x"`, "edited": `"x"`, "removed": "null"}) {
		r.hub.patch(name, `{"spec":{"template":{"spec":{"hostname":`+value+`}}}}`)
	}
	east.start().awaitIdle(5)
	r.hub.awaitField(hostname, values{"same": `"h"`, "dropped": "null", "added": "null", "edited": `"h"`, "removed": `"h"`})
	assert.EqualValues(t, 4, east.writes.Load())
	east.start().awaitIdle(5)
	assert.Zero(t, east.writes.Load())
}

func TestASecretsValuesAreSyncedButNotDigested(t *testing.T) {
	t.Parallel()
	r := newFixture(t, &corev1.Secret{})
	east := r.member("east")
	east.sources.create("a", `{"data":{"password":"b2xk"}}`)
	east.start().awaitIdle(1)
	before := r.hub.list(t)["a"].GetAnnotations()
	east.stop()
	east.sources.patch("a", `{"data":{"password":"bmV3"}}`)
	east.start()
	r.hub.awaitField("data.password", values{"a": `"bmV3"`})
	assert.Equal(t, before, r.hub.list(t)["a"].GetAnnotations())
}

func TestAWriteThatRacesWithAnotherOriginTouchesNothing(t *testing.T) {
	t.Parallel()
	theirs := `{"metadata":{"labels":{"submariner-io/clusterID":"west"}},"spec":"theirs"}`
	for name, race := range map[string]func(hub collection){
		"replaced":   func(hub collection) { hub.remove("a"); hub.create("a", theirs) },
		"taken over": func(hub collection) { hub.patch("a", theirs) },
	} {
		for _, method := range []string{http.MethodPut, http.MethodDelete} {
			t.Run(name+" "+method, func(t *testing.T) {
				t.Parallel()
				r := newFixture(t, custom("Widget"))
				east := r.member("east")
				overtake := sync.OnceFunc(func() { race(r.hub) })
				east.resource.DisableImport, east.beforeWrite = true, func(req *http.Request) {
					if req.Method == method {
						overtake()
					}
				}
				east.sources.create("a", `{"spec":"mine"}`)
				east.start().awaitIdle(1)
				if method == http.MethodPut {
					east.sources.patch("a", `{"spec":"newer"}`)
					require.ErrorIs(t, east.awaitFailure(`it is from cluster "west"`), broker.ErrOtherOrigin)
				}
				east.sources.remove("a")
				east.awaitIdle(2)
				r.hub.awaitField("spec", values{"a": `"theirs"`})
			})
		}
	}
}

func TestASourceThatWasReplacedUnseenReplacesACopyThatCannotChange(t *testing.T) {
	t.Parallel()
	r := newFixture(t, &corev1.ConfigMap{})
	east, west := r.member("east").start(), r.member("west").start()
	east.sources.create("a", `{"immutable":true,"data":{"value":"old"}}`)
	west.imports.awaitField("data.value", values{"a": `"old"`})
	east.stop()
	west.stop()
	east.sources.remove("a")
	east.sources.create("a", `{"immutable":true,"data":{"value":"new"}}`)
	east.start().awaitIdle(1)
	west.start()
	west.imports.awaitField("data.value", values{"a": `"new"`})
}

func TestACopyWithAFinalizerIsMadeAgainOnceItIsGone(t *testing.T) {
	t.Parallel()
	r := newFixture(t, custom("Widget"))
	east := r.member("east")
	east.sources.create("a", `{"spec":"old"}`)
	east.start().awaitIdle(1)
	r.hub.patch("a", `{"metadata":{"finalizers":["example.com/hold"]}}`)
	east.sources.remove("a")
	east.awaitIdle(2)
	east.start().awaitIdle(0)
	east.sources.create("a", `{"spec":"new"}`)
	east.awaitIdle(1)
	r.hub.patch("a", `{"metadata":{"finalizers":null}}`)
	r.hub.awaitField("metadata.deletionTimestamp", values{"a": "null"})
	r.hub.awaitField("spec", values{"a": `"new"`})
}

func TestGeneratedNamesAreFoundAgain(t *testing.T) {
	t.Parallel()
	r := newFixture(t, custom("Widget"))
	east := r.member("east")
	east.resource.LocalTransform = broker.Transform(func(from *unstructured.Unstructured, _ int, _ broker.Operation) (*unstructured.Unstructured, bool) {
		from.SetName("")
		from.SetGenerateName("copy-")
		return from, false
	})
	awaitSpecs := func(want ...string) (names []string) {
		t.Helper()
		await.That(t, func(c *assert.CollectT) {
			var specs []string
			names = nil
			for name, obj := range r.hub.list(c) {
				names, specs = append(names, name), append(specs, fieldOf(c, obj, "spec"))
			}
			assert.ElementsMatch(c, want, specs)
		})
		return names
	}
	east.sources.create("a", `{"spec":1}`)
	east.sources.create("b", `{"spec":2}`)
	east.start().awaitIdle(2)
	names := awaitSpecs("1", "2")
	east.start().awaitIdle(2)
	assert.Zero(t, east.writes.Load())
	east.sources.patch("a", `{"metadata":{"labels":{"new":"label"}},"spec":3}`)
	assert.ElementsMatch(t, names, awaitSpecs("3", "2"))

	r.hub.wipe()
	awaitSpecs("3", "2")
	east.stop()
	east.sources.patch("a", `{"metadata":{"labels":{"new":"value"}},"spec":4}`)
	east.sources.remove("b")
	east.start()
	awaitSpecs("4")
	east.sources.remove("a")
	awaitSpecs()

	twin := `{"metadata":{"labels":{"submariner-io/clusterID":"east"}},"spec":5}`
	r.hub.create("twin-1", twin)
	r.hub.create("twin-2", twin)
	east.sources.create("c", `{"spec":6}`)
	require.ErrorContains(t, east.awaitFailure("2 objects have the labels"), "its copy in the broker")
}

func TestEachSideHasItsOwnKindsAndALateOneStartsByItself(t *testing.T) {
	t.Parallel()
	r := newFixture(t, custom("Widget"))
	late := "Late" + strings.ToLower(rand.Text()[:8])
	as := func(kind string) broker.TransformFunc {
		return broker.Transform(func(from *unstructured.Unstructured, _ int, _ broker.Operation) (*unstructured.Unstructured, bool) {
			from.SetKind(kind)
			return from, false
		})
	}
	east, west := r.member("east"), r.member("west")
	for _, m := range []*member{east, west} {
		m.resource.BrokerResourceType, m.resource.LocalTransform, m.resource.BrokerTransform = custom(late), as(late), as("Widget")
		m.start()
	}
	east.sources.create("a", `{"spec":1}`)
	require.Error(t, east.awaitFailure(`no matches for kind "`+late))
	require.NoError(t, r.Hub.InstallCRDs(define(late)))
	west.imports.awaitField("spec", values{"a": "1"})
}

func TestClusterScopedKinds(t *testing.T) {
	t.Parallel()
	r := newFixture(t, &rbacv1.ClusterRole{})
	east, west := r.member("east"), r.member("west")
	// They travel as namespaced objects, which a credential for the one namespace can write.
	toRole := broker.Transform(func(from *rbacv1.ClusterRole, _ int, _ broker.Operation) (*rbacv1.Role, bool) {
		return &rbacv1.Role{ObjectMeta: from.ObjectMeta, Rules: from.Rules}, false
	})
	toClusterRole := broker.Transform(func(from *rbacv1.Role, _ int, _ broker.Operation) (*rbacv1.ClusterRole, bool) {
		return &rbacv1.ClusterRole{ObjectMeta: from.ObjectMeta, Rules: from.Rules}, false
	})
	for _, m := range []*member{east, west} {
		m.resource.BrokerResourceType, m.resource.LocalTransform, m.resource.BrokerTransform = &rbacv1.Role{}, toRole, toClusterRole
		m.resource.LocalSourceLabelSelector = "test=" + r.Namespace
	}
	kept, gone := r.Namespace+"-kept", r.Namespace+"-gone"
	for _, name := range []string{kept, gone} {
		east.sources.create(name, `{"metadata":{"labels":{"test":"`+r.Namespace+`"}}}`)
	}
	east.start().awaitIdle(2)
	west.start().awaitIdle(2)
	east.stop()
	west.stop()
	east.sources.remove(gone)
	east.start().awaitIdle(2)
	west.start().awaitIdle(2)
	imports := west.imports.list(t)
	assert.NotContains(t, imports, gone)
	require.Contains(t, imports, kept)
	assert.Equal(t, content.Fields{"test": r.Namespace, broker.ClusterIDLabelKey: "east"}, content.Map(imports[kept].Object, "metadata", "labels"))
}

func TestAnImportWaitsForItsNamespace(t *testing.T) {
	t.Parallel()
	r := newFixture(t, custom("Widget"))
	east, west := r.member("east"), r.member("west")
	west.imports.namespace += "-late"
	west.config.LocalNamespace = west.imports.namespace
	east.start().sources.create("a", `{"spec":1}`)
	require.ErrorContains(t, west.start().awaitFailure(`namespaces "`+west.imports.namespace+`" not found`), `cluster "west": importing `)
	west.log.Await(t, `"reason"="no_namespace"`)
	require.NoError(t, r.Member("west").Client().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: west.imports.namespace}}))
	west.imports.awaitField("spec", values{"a": "1"})
}

func TestFieldSelectors(t *testing.T) {
	t.Parallel()
	r := newFixture(t, &corev1.Secret{})
	east, west := r.member("east"), r.member("west")
	east.resource.LocalSourceFieldSelector, west.resource.BrokerSourceFieldSelector = "type=shared", new("metadata.name!=unwanted")
	for name, kind := range (values{"a": "shared", "retyped": "shared", "unwanted": "shared", "private": "Opaque"}) {
		east.sources.create(name, `{"type":"`+kind+`"}`)
	}
	east.start().awaitIdle(3)
	east.stop()
	east.sources.remove("retyped")
	east.sources.create("retyped", `{"type":"Opaque"}`)
	east.start()
	r.hub.awaitField("type", values{"a": `"shared"`, "unwanted": `"shared"`})
	west.start().awaitIdle(1)
	west.imports.awaitField("type", values{"a": `"shared"`})
}
