package broker_test

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/skein/skein/pkg/broker"
)

func TestBothDirectionsFollowTheirSourcesWithOneRequestEach(t *testing.T) {
	run(t, func(r *fixture) {
		r.start()
		for n, verb := range []string{"create", "update"} {
			r.local.put("app/mine", fmt.Sprint(n+1))
			r.hub.put("hub/theirs", fmt.Sprint(n+1), fromWest)
			assert.Equal(r, []string{verb}, r.hub.requests())
			assert.Equal(r, []string{verb}, r.local.requests())
		}
		r.hub.holds("hub/mine=2", "hub/theirs=2")
		r.local.holds("app/mine=2", "imported/theirs=2")

		r.local.remove("app/mine")
		r.hub.remove("hub/theirs")
		passRetries()
		r.hub.holds()
		r.local.holds()
		assert.Equal(r, []string{"delete"}, r.hub.requests())
		assert.Equal(r, []string{"delete"}, r.local.requests())
	})
}

// The annotations are stored in users' clusters, so every later release must read these very values.
func TestWhatIsSent(t *testing.T) {
	run(t, func(r *fixture) {
		r.resource.LocalSourceNamespace = ""
		r.start()
		metadata := func(obj *corev1.ConfigMap) {
			obj.GenerateName, obj.UID, obj.Generation, obj.CreationTimestamp = "gen-", "uid", 3, metav1.Now()
			obj.Annotations, obj.Finalizers = map[string]string{"note": "kept"}, []string{"example.com/hold"}
			obj.OwnerReferences, obj.ManagedFields = []metav1.OwnerReference{{Name: "owner"}}, []metav1.ManagedFieldsEntry{{Manager: "kubectl"}}
		}
		mine, theirs := configMap("app/mine", "1", "tier=a"), configMap("hub/theirs", "1", fromWest, broker.OrigNamespaceLabelKey+"=far")
		metadata(mine)
		metadata(theirs)
		theirs.Annotations["skein.dev/local-source"] = `{"name":"theirs"}`
		r.local.store(mine)
		r.hub.store(theirs)
		synctest.Wait()

		assert.Equal(r, metav1.ObjectMeta{
			Namespace: "hub", Name: "mine", GenerateName: "gen-",
			Labels: map[string]string{"tier": "a", "submariner-io/clusterID": "east", "submariner-io/originatingNamespace": "app"},
			Annotations: map[string]string{
				"note": "kept", "skein.dev/local-source": `{"kind":"ConfigMap","namespace":"app","name":"mine","uid":"uid","scope":"5ad01b4a9ae9","digest":"07340982727881f9f71cb888"}`,
			},
		}, r.hub.get("hub/mine").ObjectMeta)
		assert.Equal(r, metav1.ObjectMeta{
			Namespace: "imported", Name: "theirs", GenerateName: "gen-",
			Labels: map[string]string{"submariner-io/clusterID": "west", "submariner-io/originatingNamespace": "far"},
			Annotations: map[string]string{
				"note": "kept", "skein.dev/broker-source": `{"kind":"ConfigMap","namespace":"hub","name":"theirs","uid":"uid","scope":"093a8b790655","digest":"400ebd5c4e7d2e8e6274b4a5"}`,
			},
		}, r.local.get("imported/theirs").ObjectMeta)
	})
}

func TestTheOriginatingNamespaceIsTheTransformsAndOnlyForAllNamespaces(t *testing.T) {
	for source, want := range map[string]string{"": "moved", "app": ""} {
		run(t, func(r *fixture) {
			r.resource.LocalSourceNamespace = source
			r.resource.LocalTransform = changing(func(obj *corev1.ConfigMap) { obj.Namespace = "moved" })
			r.local.put("app/a", "1")
			r.start()
			assert.Equal(r, want, r.hub.get("hub/a").Labels[broker.OrigNamespaceLabelKey])
		})
	}
}

func TestWhereImportsLand(t *testing.T) {
	route := changing(func(obj *corev1.ConfigMap) { obj.Namespace, obj.Labels = "routed", nil })
	for _, c := range []struct {
		localNamespace string
		transform      broker.TransformFunc
		want           string
	}{{"imported", route, "imported/a"}, {"", route, "routed/a"}, {"", nil, "hub/a"}} {
		run(t, func(r *fixture) {
			r.config.LocalNamespace, r.resource.BrokerTransform = c.localNamespace, c.transform
			r.hub.put("hub/a", "1", fromWest)
			r.start()
			assert.Equal(r, "west", r.local.get(c.want).Labels[broker.ClusterIDLabelKey], "a transform cannot drop the origin")
			r.hub.remove("hub/a")
			r.local.holds()
		})
	}
}

func TestLoopFilters(t *testing.T) {
	populate := func(r *fixture) {
		r.resource.LocalSourceNamespace = ""
		r.local.put("app/labelled", "1", fromEast)
		r.local.put("app/blank", "1", broker.ClusterIDLabelKey+"=")
		r.start()
		r.hub.put("hub/unlabelled", "1")
		r.hub.put("hub/own", "1", fromEast)
		r.hub.put("hub/theirs", "1", fromWest)
		passRetries()
		r.hub.holds("hub/unlabelled=1", "hub/own=1", "hub/theirs=1")
		assert.Empty(r, r.hub.requests(), "nothing goes up, and no import comes back")
	}
	run(t, func(r *fixture) {
		populate(r)
		r.local.holds("app/labelled=1", "app/blank=1", "imported/theirs=1")
		r.local.put("imported/own", "native", fromEast)
		r.local.put("imported/unlabelled", "native", fromEast)
		r.hub.remove("hub/own")
		r.hub.remove("hub/unlabelled")
		assert.Equal(r, []string{"create"}, r.local.requests(), "the filter holds for deletions too")
	})
	run(t, func(r *fixture) {
		r.config.LocalClusterID = ""
		populate(r)
		r.local.holds("app/labelled=1", "app/blank=1", "imported/unlabelled=1", "imported/own=1", "imported/theirs=1")
		r.local.put("app/mine", "1")
		assert.NotContains(r, r.hub.get("hub/mine").Labels, broker.ClusterIDLabelKey)
		r.start()
		r.local.put("app/mine", "2")
		assert.Equal(r, "2", r.hub.get("hub/mine").Data["value"], "it knows its copy after a restart")
	})
}

func TestAnUpdateReplacesLabelsAndKeepsTheTargetsOwnMetadata(t *testing.T) {
	run(t, func(r *fixture) {
		r.local.put("app/a", "1", "old=x")
		r.start()
		r.hub.edit("hub/a", func(obj *corev1.ConfigMap) {
			obj.Finalizers, obj.OwnerReferences = []string{"example.com/hold"}, []metav1.OwnerReference{{Name: "owner"}}
		})
		r.hub.requests()
		r.local.put("app/a", "2", "new=y")
		stored := r.hub.get("hub/a")
		assert.Equal(r, map[string]string{"new": "y", broker.ClusterIDLabelKey: "east"}, stored.Labels)
		assert.Equal(r, []string{"example.com/hold"}, stored.Finalizers)
		assert.Len(r, stored.OwnerReferences, 1)
		assert.Equal(r, []string{"update"}, r.hub.requests())
	})
}

func TestSelectorsFilterTheBrokerUnlessItHasItsOwn(t *testing.T) {
	for _, c := range []struct {
		selector *string
		want     []string
	}{{nil, []string{"imported/shared=1"}}, {ptr.To("tier=b"), []string{"imported/other=1"}}, {ptr.To(""), []string{"imported/shared=1", "imported/other=1"}}} {
		run(t, func(r *fixture) {
			r.resource.LocalSourceLabelSelector, r.resource.BrokerSourceLabelSelector = "share", c.selector
			r.hub.put("hub/shared", "1", fromWest, "share=yes")
			r.start()
			r.hub.put("hub/other", "1", fromWest, "tier=b")
			r.local.holds(c.want...)
		})
	}
}

func TestLeavingTheSelectorIsADelete(t *testing.T) {
	run(t, func(r *fixture) {
		r.resource.LocalSourceLabelSelector = "share"
		r.resource.LocalTransform = changing(func(obj *corev1.ConfigMap) { obj.Labels = nil })
		r.start()
		r.local.put("app/private", "1")
		r.local.put("app/a", "1", "share=yes")
		r.hub.remove("hub/a")
		r.hub.holds("hub/a=1") // Repaired, though the selector does not match the copy.
		r.local.put("app/a", "1")
		r.hub.holds()
	})
}

func TestADirectionCanBeTurnedOff(t *testing.T) {
	for _, export := range []bool{true, false} {
		run(t, func(r *fixture) {
			r.resource.DisableExport, r.resource.DisableImport = !export, export
			r.local.put("app/mine", "1")
			r.hub.put("hub/theirs", "1", fromWest)
			r.start()
			assert.Equal(r, export, len(r.hub.requests()) > 0)
			assert.Equal(r, !export, len(r.local.requests()) > 0)
		})
	}
}
