package broker_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"
	kubefake "k8s.io/client-go/kubernetes/fake"

	"github.com/skein/skein/pkg/broker"
)

func TestAnObjectOfAnotherOriginIsLeftAloneAndReported(t *testing.T) {
	for name, c := range map[string]struct {
		down   bool
		labels []string
		want   string
	}{
		"another member's":        {labels: []string{fromWest}, want: `it is from cluster "west"`},
		"the broker's own":        {want: "it has no label submariner-io/clusterID"},
		"a native one":            {down: true, want: "it has no label submariner-io/clusterID"},
		"a third member's import": {down: true, labels: []string{broker.ClusterIDLabelKey + "=north"}, want: `it is from cluster "north"`},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *fixture) {
				from, source, to, taken, origin := r.local, "app/a", r.hub, "hub/a", []string(nil)
				if r.resource.DisableImport = !c.down; c.down {
					from, source, to, taken, origin = r.hub, "hub/a", r.local, "imported/a", []string{fromWest}
				}
				r.start()
				to.put(taken, "theirs", c.labels...)
				from.put(source, "mine", origin...)
				passRetries()
				to.holds(taken + "=theirs")
				require.Len(r, r.Failures(), 1)
				assert.ErrorIs(r, r.Failures()[0], broker.ErrOtherOrigin)
				assert.ErrorContains(r, r.Failures()[0], c.want)
				assert.InDelta(r, 1, r.metric("skein_broker_failing_objects", labels.Set{"reason": "other_origin"}), 0)

				from.remove(source)
				to.holds(taken + "=theirs")
				assert.Empty(r, r.Failures())

				from.put(source, "mine", origin...)
				to.remove(taken)
				passRetries()
				to.holds(taken + "=mine")
			})
		})
	}
}

func TestTwoNamespacesWithOneName(t *testing.T) {
	for name, resources := range map[string][]broker.ResourceConfig{
		"one config": {configMaps("")}, "two configs": {configMaps("first"), configMaps("second")},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *fixture) {
				r.config.ResourceConfigs = resources
				r.local.put("second/a", "second")
				r.start()
				r.local.put("first/a", "first")
				r.start()
				passRetries()
				r.hub.holds("hub/a=second")
				require.Len(r, r.Failures(), 1)
				assert.ErrorContains(r, r.Failures()[0], "it is a copy of ConfigMap second/a")
				r.local.remove("second/a")
				r.hub.holds("hub/a=first") // With no wait for a retry.
			})
		})
	}
}

func TestACopyThatIsTakenOverIsNotOverwritten(t *testing.T) {
	run(t, func(r *fixture) {
		r.resource.DisableImport = true
		r.local.put("app/a", "mine")
		r.start()
		r.hub.put("hub/a", "theirs", fromWest)
		r.local.put("app/a", "newer")
		passRetries()
		assert.Len(r, r.Failures(), 1)
		r.local.remove("app/a")
		r.hub.holds("hub/a=theirs")
	})
}

func TestAnImportFollowsItsNameToAnotherMember(t *testing.T) {
	run(t, func(r *fixture) {
		r.hub.put("hub/a", "west's", fromWest)
		r.start()
		r.stop()
		r.hub.put("hub/a", "north's", broker.ClusterIDLabelKey+"=north")
		r.start()
		r.local.holds("imported/a=north's")
	})
}

func TestEditedAndDeletedCopiesAreRepaired(t *testing.T) {
	run(t, func(r *fixture) {
		var synced journal
		r.resource.LocalOnSuccessfulSync, r.resource.BrokerOnSuccessfulSync = synced.onSuccess, synced.onSuccess
		r.local.put("app/mine", "1")
		r.hub.put("hub/theirs", "1", fromWest)
		r.start()
		synced.take()
		for s, key := range map[*server]string{r.hub: "hub/mine", r.local: "imported/theirs"} {
			want := s.get(key)
			for _, edit := range []func(*corev1.ConfigMap){
				func(obj *corev1.ConfigMap) { obj.Data["value"] = "edited" },
				func(obj *corev1.ConfigMap) { obj.Data["added"] = "x" },
				func(obj *corev1.ConfigMap) { obj.Labels["added"] = "x" },
				func(obj *corev1.ConfigMap) { obj.Annotations["added"] = "x" },
			} {
				s.edit(key, edit)
				assert.Equal(r, want, s.get(key))
				assert.Equal(r, []string{"update " + want.Name + "=1"}, synced.take())
				time.Sleep(2 * time.Minute)
			}
			s.remove(key)
			assert.Equal(r, want, s.get(key))
			assert.Equal(r, []string{"create " + want.Name + "=1"}, synced.take())
		}
	})
}

func TestRepeatedRepairsBackOffButDelayNoUpdate(t *testing.T) {
	run(t, func(r *fixture) {
		r.local.put("app/a", "1")
		r.start()
		for range 3000 {
			r.hub.edit("hub/a", func(obj *corev1.ConfigMap) { obj.Data["value"] = "edited" })
			time.Sleep(100 * time.Millisecond)
		}
		assert.InDelta(r, 24, r.metric("skein_broker_writes_total", labels.Set{"verb": "update"}), 3, "in five minutes")
		r.local.put("app/a", "2")
		r.hub.holds("hub/a=2")
	})
}

func TestAMissingNamespaceIsWaitedFor(t *testing.T) {
	for _, informed := range []bool{true, false} {
		run(t, func(r *fixture) {
			cluster := kubefake.NewClientset()
			if informed {
				r.config.NamespaceInformer = informers.NewSharedInformerFactory(cluster, 0).Core().V1().Namespaces().Informer()
				go r.config.NamespaceInformer.RunWithContext(r.Context())
			}
			r.local.refuse(apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, "imported"), "create")
			r.hub.put("hub/a", "1", fromWest)
			r.start()
			passRetries()
			assert.InDelta(r, 1, r.metric("skein_broker_failing_objects", labels.Set{"reason": "no_namespace"}), 0)

			r.local.refuse(nil)
			namespace := &corev1.Namespace{}
			namespace.Name = "imported"
			require.NoError(r, cluster.Tracker().Add(namespace))
			if synctest.Wait(); !informed {
				r.local.holds()
				passRetries()
			}
			r.local.holds("imported/a=1")
		})
	}
}
