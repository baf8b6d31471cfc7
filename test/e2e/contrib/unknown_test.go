package contrib_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/controllerutils"
	"github.com/skein/skein/contrib/input"
	"github.com/skein/skein/contrib/sets"
	"github.com/skein/skein/contrib/typed"
)

// Service is the Go type of a program that knows few of the kind's fields.
type Service struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Ports []oldPort `json:"ports"`
	} `json:"spec"`
	Status struct {
		LoadBalancer struct {
			Ingress []oldIngress `json:"ingress,omitempty"`
		} `json:"loadBalancer"`
	} `json:"status"`
}

type oldPort struct {
	Name string `json:"name"`
	Port int32  `json:"port"`
}

type oldIngress struct {
	IP       string `json:"ip,omitempty"`
	IPMode   string `json:"ipMode,omitempty"`
	Hostname string `json:"hostname,omitempty"`
}

func (s *Service) DeepCopyObject() runtime.Object {
	copied := *s
	s.DeepCopyInto(&copied.ObjectMeta)
	copied.Spec.Ports = append([]oldPort(nil), s.Spec.Ports...)
	copied.Status.LoadBalancer.Ingress = append([]oldIngress(nil), s.Status.LoadBalancer.Ingress...)
	return &copied
}

// oldClient returns a client of east that has this file's Service in its scheme, and that has only these rights.
func (r *rig) oldClient(rules ...rbacv1.PolicyRule) client.Client {
	config, user := rest.CopyConfig(r.east.Config()), "old-"+r.fleet.Namespace
	config.ContentType, config.Impersonate.UserName = runtime.ContentTypeJSON, user
	r.must(r.east.Client().Create(r.ctx, &rbacv1.Role{ObjectMeta: r.meta("", "old"), Rules: rules}))
	r.must(r.east.Client().Create(r.ctx, &rbacv1.RoleBinding{
		ObjectMeta: r.meta("", "old"), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "old"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: user}},
	}))
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &Service{})
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	c, err := client.New(config, client.Options{Scheme: scheme})
	r.must(err)
	r.await(func(t *assert.CollectT) {
		assert.False(t, apierrors.IsForbidden(c.Status().Update(r.ctx, &Service{ObjectMeta: r.meta("", "none")})))
	})
	return c
}

func rule(resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{resource}, Verbs: verbs}
}

// balanced makes a Service on east whose spec and status have fields that this file's type lacks, also inside lists.
func (r *rig) balanced() (whole *corev1.Service, old *Service) {
	whole = r.web("", 80)
	whole.Spec.Type = corev1.ServiceTypeLoadBalancer
	r.must(r.east.Client().Create(r.ctx, whole))
	whole.Status = corev1.ServiceStatus{
		Conditions:   []metav1.Condition{{Type: "Ready", Status: "True", Reason: "Ready", LastTransitionTime: metav1.Unix(1e9, 0)}},
		LoadBalancer: corev1.LoadBalancerStatus{Ingress: []corev1.LoadBalancerIngress{{IP: "192.0.2.1", IPMode: new(corev1.LoadBalancerIPModeProxy), Ports: []corev1.PortStatus{{Port: 80, Protocol: "TCP"}}}}},
	}
	r.must(r.east.Client().Status().Update(r.ctx, whole))
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(whole)
	r.must(err)
	old = &Service{}
	r.must(runtime.DefaultUnstructuredConverter.FromUnstructured(fields, old))
	return whole, old
}

func TestStatusFieldsThatTheGoTypeLacksStay(t *testing.T) {
	edit := func(obj *Service) *Service {
		obj.Status.LoadBalancer.Ingress[0].Hostname = "edited"
		return obj
	}
	for name, c := range map[string]struct {
		readVerb string
		write    func(*rig, client.Client, *Service) error
	}{
		"controllerutils": {"get", func(r *rig, c client.Client, obj *Service) error {
			_, err := controllerutils.UpdateStatus(r.ctx, c, edit(obj))
			return err
		}},
		"typed": {"list", func(r *rig, c client.Client, obj *Service) error {
			return typed.NewClient[*Service, client.ObjectList](c).UpdateStatus(r.ctx, edit(obj))
		}},
		"snapshot": {"get", func(r *rig, c client.Client, obj *Service) error {
			kind := sets.KindOf[*Service](corev1.SchemeGroupVersion)
			snap := input.NewSnapshot("test", kind)
			input.Get[*Service](snap).Insert(edit(obj))
			return snap.SyncStatuses(r.ctx, c, kind)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			whole, old := r.balanced()
			require.NoError(t, c.write(r, r.oldClient(rule("services", c.readVerb), rule("services/status", "update")), old))
			whole.Status.LoadBalancer.Ingress[0].Hostname = "edited"
			assert.Equal(t, whole.Status, get(r, r.east, "web", &corev1.Service{}).Status)
		})
	}
}

func TestUpsertKeepsFieldsThatTheGoTypeLacks(t *testing.T) {
	r := newRig(t)
	whole, old := r.balanced()
	old.Spec.Ports[0].Port, whole.Spec.Ports[0].Port = 81, 81
	_, err := controllerutils.Upsert(r.ctx, r.oldClient(rule("services", "get", "update"), rule("services/status", "update")), old)
	r.must(err)
	assert.Equal(t, whole.Spec, get(r, r.east, "web", &corev1.Service{}).Spec)
}
