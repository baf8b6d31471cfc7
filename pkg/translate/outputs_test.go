package translate_test

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/translate"
)

func TestPruning(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("east", service("web"), service("db"), service("cache"))
		r.create("west", service("web"))
		r.create("north", configMap("unrelated", "x"))
		r.start(mesh)
		assert.Empty(r, r.restart(func() {}))

		r.delete("west", service("web"))
		r.delete("east", service("cache"))
		assert.Equal(r, values{"web": "east", "web.east": "", "db": "east", "db.east": "", "unrelated": "x"}, r.values("north"))

		r.restart(func() { r.delete("east", service("db")) })
		assert.Equal(r, values{"web": "east", "web.east": "", "unrelated": "x"}, r.values("north"))
		assert.Len(r, r.translation.Report().Keys, 1, "keys that have gone are forgotten")
	})
}

func TestRepairs(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("east", service("web"))
		r.start(mesh)
		want := r.values("north")

		r.patch("north", configMap("web", ""), `{"data":{"value":"edited"}}`)
		r.delete("north", configMap("web.east", ""))
		assert.Equal(r, want, r.values("north"))

		r.take()
		for range 100 {
			r.patch("north", configMap("web", ""), `{"data":{"value":"edited"}}`)
			time.Sleep(10 * time.Millisecond)
		}
		_, writes := r.take()
		assert.Less(r, len(writes), 15, "a fight is slowed down")
		r.settle()
		assert.Equal(r, want, r.values("north"))
	})
}

func TestSomeoneElsesObjectIsLeftAlone(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("east", service("web"), service("db"))
		r.create("north", configMap("web", "theirs"), configMap("db", "theirs"))
		r.start(mesh)
		stuck, err := r.Watcher.StuckObjects("north")
		require.NoError(r, err)
		require.Len(r, stuck, 2)
		assert.Contains(r, stuck[0].Message, translate.ErrNotOwned.Error())
		assert.Equal(r, 2.0, r.gauge("failing_writes"))

		r.delete("east", service("db"))
		r.delete("north", configMap("web", ""))
		assert.Equal(r, values{"web": "east", "web.east": "", "db": "theirs"}, r.values("north"))
		assert.Zero(r, r.gauge("failing_writes"))
	})
}

// byLabel makes the ConfigMap that a Service's label names.
func byLabel(key translate.Key, run *translate.Run, in services, out configMaps) error {
	for _, s := range in.Named(run, key) {
		out.Add(run, "north", configMap(s.Labels["makes"], key.Name))
	}
	return nil
}

func making(name, output string) *corev1.Service {
	s := service(name)
	s.Labels = values{"makes": output}
	return s
}

func TestTwoKeysThatMakeOneObject(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("east", making("web", "shared"))
		r.start(perService(byLabel))
		r.create("east", making("db", "shared"))
		r.settle()
		_, writes := r.take()
		assert.Empty(r, writes)
		assert.Empty(r, r.restart(func() {}))
		require.Len(r, r.Watcher.Status().Stuck, 1)
		assert.Equal(r, `ConfigMap shop/shared on cluster "north": two keys make it: shop/web and shop/db`, r.Watcher.Status().Stuck[0].Message)
		assert.Equal(r, 1.0, r.gauge("conflicts"))

		r.delete("east", service("web"))
		_, writes = r.take()
		assert.Equal(r, []string{"PATCH north shared"}, writes, "it is handed over, and not deleted")
		assert.Equal(r, values{"shared": "db"}, r.values("north"))
		assert.Empty(r, r.Watcher.Status().Stuck)

		assert.Equal(r, []string{"PATCH north shared"}, r.restart(func() {
			r.delete("east", service("db"))
			r.create("east", making("cache", "shared"))
		}))
	})
}

func TestFailingKeyKeepsItsOutputs(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		var broken bool
		r.create("east", making("fails", "a"), making("panics", "b"), making("works", "c"))
		r.start(perService(func(key translate.Key, run *translate.Run, in services, out configMaps) error {
			err := byLabel(key, run, in, out)
			switch {
			case broken && key.Name == "fails":
				return errors.New("no good")
			case broken && key.Name == "panics":
				panic("worse")
			}
			return err
		}))
		r.restart(func() {
			broken = true
			for _, name := range []string{"fails", "panics", "works"} {
				r.patch("east", service(name), `{"metadata":{"labels":{"makes":"`+name+`"}}}`)
			}
		})
		assert.Equal(r, values{"a": "fails", "b": "panics", "works": "works"}, r.values("north"))
		messages := values{}
		for _, stuck := range r.Watcher.Status().Stuck {
			messages[stuck.Loop+" "+stuck.Object.Name] = stuck.Message
			assert.Greater(r, stuck.Failures, 1)
		}
		assert.Equal(r, values{"test fails": "no good", "test panics": "panic: worse"}, messages)
		assert.Equal(r, 2.0, r.gauge("failing_keys"))

		r.mu.Lock() // Each run takes it first.
		broken = false
		r.mu.Unlock()
		r.settle()
		assert.Equal(r, values{"fails": "fails", "panics": "panics", "works": "works"}, r.values("north"))
		assert.Empty(r, r.Watcher.Status().Stuck)
	})
}

func TestBlockedKeyIsNamedAndDelaysNoOther(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		release := make(chan struct{})
		defer close(release)
		r.create("east", making("blocks", "a"), making("works", "b"))
		r.start(perService(func(key translate.Key, run *translate.Run, in services, out configMaps) error {
			if key.Name == "blocks" {
				<-release
			}
			return byLabel(key, run, in, out)
		}))
		r.patch("east", service("works"), `{"metadata":{"labels":{"makes":"c"}}}`)
		assert.Equal(r, values{"c": "works"}, r.values("north"))
		require.Len(r, r.Watcher.Status().Stuck, 1)
		assert.True(r, r.Watcher.Status().Stuck[0].Running)
	})
}

func TestHungMemberDelaysNoOther(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.start(mesh)
		release := make(chan struct{})
		r.setIntercept(func(cluster string, _ *http.Request) *apierrors.StatusError {
			if cluster == "west" {
				<-release
			}
			return nil
		})
		for _, name := range strings.Split("abcdefghijkl", "") {
			r.create("east", service(name))
		}
		r.delete("east", service("a"))
		assert.Len(r, r.values("north"), 22)
		assert.Empty(r, r.values("west"))
		close(release)
		assert.Equal(r, r.values("north"), r.values("west"))
	})
}

func TestErrorsReachACondition(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		refuse := func(cluster string, req *http.Request) *apierrors.StatusError {
			if cluster == "north" && req.Method == http.MethodPatch && strings.HasSuffix(req.URL.Path, "/web") {
				return apierrors.NewBadRequest("refused")
			}
			return nil
		}
		r.setIntercept(refuse)
		r.create("east", service("web"), service("db"))
		r.start(perService(func(key translate.Key, run *translate.Run, in services, out configMaps) error {
			for cluster := range run.Clusters() {
				out.Add(run, cluster, configMap(key.Name, "1"))
			}
			if failed, tried := run.Errors(); tried {
				ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Written"}
				if len(failed) > 0 {
					ready.Status, ready.Message = metav1.ConditionFalse, failed[0].Error()
				}
				s, _ := in.Get(run, "east", key)
				meta.SetStatusCondition(&s.Status.Conditions, ready)
				in.SetStatus(run, "east", s)
			}
			return nil
		}))
		assert.Equal(r, metav1.ConditionTrue, r.condition("east", "db", "Ready").Status)
		assert.Equal(r, `ConfigMap shop/web on cluster "north": refused`, r.condition("east", "web", "Ready").Message)
		assert.Equal(r, values{"db": "1"}, r.values("north"))
		assert.NotContains(r, r.restart(func() {}), "PUT east status", "the condition does not flap")

		r.setIntercept(nil)
		r.settle()
		assert.Equal(r, metav1.ConditionTrue, r.condition("east", "web", "Ready").Status)
	})
}

func TestOwnersStatusAndReadingBack(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("east", &corev1.ServiceAccount{ObjectMeta: named("web")})
		r.start(func(t *translate.Translation) (translate.Keys, function) {
			in := translate.Watch[*corev1.ServiceAccount](t, translate.InputOptions{})
			derived := translate.Write[*corev1.Service](t, translate.OutputOptions{Status: true})
			out := translate.Write[*corev1.ConfigMap](t, translate.OutputOptions{})
			return in.Keys(), func(key translate.Key, run *translate.Run) error {
				owner, dependent := service(key.Name), configMap(key.Name, "")
				owner.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "lb"}}
				dependent.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: key.Name}}
				derived.Add(run, "north", owner)
				if live, found := derived.Get(run, "north", key); found {
					dependent.Data["value"] = live.Spec.ClusterIP
				}
				out.Add(run, "north", dependent)
				return nil
			}
		})
		owner := get(r, "north", service("web"))
		assert.Len(r, owner.Status.LoadBalancer.Ingress, 1)
		assert.Equal(r, owner.UID, get(r, "north", configMap("web", "")).OwnerReferences[0].UID)

		r.patch("north", service("web"), `{"spec":{"clusterIP":"10.0.0.7"}}`)
		assert.Equal(r, values{"web": "10.0.0.7"}, r.values("north"))
		assert.Empty(r, r.restart(func() {}))

		r.delete("north", service("web"))
		successor := get(r, "north", service("web"))
		assert.NotEqual(r, owner.UID, successor.UID)
		assert.Equal(r, successor.UID, get(r, "north", configMap("web", "")).OwnerReferences[0].UID)
	})
}

func TestClusterScopedOutputWithANamespace(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("east", service("web"))
		r.start(func(t *translate.Translation) (translate.Keys, function) {
			in := translate.Watch[*corev1.Service](t, translate.InputOptions{})
			out := translate.Write[*rbacv1.ClusterRole](t, translate.OutputOptions{})
			return in.Keys(), func(key translate.Key, run *translate.Run) error {
				out.Add(run, "north", &rbacv1.ClusterRole{ObjectMeta: named(key.Name)})
				return nil
			}
		})
		get(r, "north", &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "web"}})
		assert.Empty(r, r.restart(func() {}))
	})
}

func TestOutputForAnUnknownCluster(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("east", making("web", "north"))
		r.start(perService(func(key translate.Key, run *translate.Run, in services, out configMaps) error {
			s, _ := in.Get(run, "east", key)
			out.Add(run, s.Labels["makes"], configMap(key.Name, "1"))
			return nil
		}))
		r.patch("east", service("web"), `{"metadata":{"labels":{"makes":"south"}}}`)
		assert.Equal(r, values{"web": "1"}, r.values("north"), "the name may be misspelt")
		require.Len(r, r.Watcher.Status().Stuck, 1)
		assert.Equal(r, `ConfigMap shop/web on cluster "south": no such cluster`, r.Watcher.Status().Stuck[0].Message)

		r.AddMember("south")
		synctest.Wait()
		assert.Equal(r, values{"web": "1"}, r.values("south"))
		assert.Empty(r, r.values("north"))
	})
}

func TestOutputOutsideTheCachesScope(t *testing.T) {
	scope := multicluster.Scope{Kind: &corev1.ConfigMap{}, Namespaces: []string{"other"}}
	inFleet(t, multicluster.Options{Cache: multicluster.CacheOptions{Scopes: []multicluster.Scope{scope}}}, func(r *rig) {
		r.create("east", making("web", "a"))
		r.start(perService(byLabel))
		assert.Contains(r, r.translation.Report().Keys[0].Outputs[0].Error, "widen the cache's scope")
		r.delete("east", service("web"))
		assert.Empty(r, r.values("north"))
	})
}

func TestOverwrite(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("east", making("web", "a"))
		r.create("north", configMap("a", "theirs"))
		r.start(func(t *translate.Translation) (translate.Keys, function) {
			in := translate.Watch[*corev1.Service](t, translate.InputOptions{})
			out := translate.Write[*corev1.ConfigMap](t, translate.OutputOptions{Overwrite: true})
			return in.Keys(), func(key translate.Key, run *translate.Run) error { return byLabel(key, run, in, out) }
		})
		assert.Equal(r, values{"a": "web"}, r.values("north"))
		r.delete("east", service("web"))
		assert.Empty(r, r.values("north"))
	})
}

func TestObjectThatPassesToARunningKeyIsKept(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("east", service("web"), service("db"), making("choice", "web"))
		r.start(perService(func(key translate.Key, run *translate.Run, in services, out configMaps) error {
			choice, _ := in.Get(run, "east", translate.Key{Namespace: shop, Name: "choice"})
			if key.Name == "db" {
				time.Sleep(100 * time.Millisecond)
			}
			if key.Name == choice.Labels["makes"] {
				out.Add(run, "north", configMap("shared", key.Name))
			}
			return nil
		}))
		r.patch("east", service("db"), `{"metadata":{"labels":{"runs":"now"}}}`)
		synctest.Wait()
		r.patch("east", service("choice"), `{"metadata":{"labels":{"makes":"db"}}}`)
		r.settle()
		_, writes := r.take()
		assert.Equal(r, []string{"PATCH north shared"}, writes)
		assert.Equal(r, values{"shared": "db"}, r.values("north"))
	})
}

func TestChangeReachesOnlyTheOutputThatWasSeen(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("east", service("web"))
		r.start(mesh)
		var replace sync.Once
		r.setIntercept(func(cluster string, req *http.Request) *apierrors.StatusError {
			if cluster == "north" && req.Method == http.MethodPatch {
				replace.Do(func() {
					north := r.Member("north").Client()
					assert.NoError(r, errors.Join(north.Delete(r.Context(), configMap("web.east", "")), north.Create(r.Context(), configMap("web.east", "theirs"))))
				})
			}
			return nil
		})
		r.create("east", slice("a", "web"))
		r.settle()
		assert.Equal(r, "theirs", r.values("north")["web.east"])
		assert.Equal(r, "a", r.values("west")["web.east"])
	})
}

func TestFormerOwnerStaysUntilItsDependentHasAnother(t *testing.T) {
	inFleet(t, multicluster.Options{}, func(r *rig) {
		r.create("east", making("web", "first"))
		r.create("north", configMap("second", "theirs"))
		r.start(perService(func(key translate.Key, run *translate.Run, in services, out configMaps) error {
			s, _ := in.Get(run, "east", key)
			dependent := configMap("dependent", "")
			dependent.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: s.Labels["makes"]}}
			out.Add(run, "north", dependent)
			return byLabel(key, run, in, out)
		}))
		r.patch("east", service("web"), `{"metadata":{"labels":{"makes":"second"}}}`)
		r.settle()
		r.restart(func() {})
		assert.Equal(r, values{"first": "web", "second": "theirs", "dependent": ""}, r.values("north"))

		r.delete("north", configMap("second", ""))
		assert.Equal(r, values{"second": "web", "dependent": ""}, r.values("north"))
	})
}
