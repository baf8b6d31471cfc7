package contrib_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	corev1 "github.com/skein/skein/contrib/proto/core/v1"
	accessv1 "github.com/skein/skein/test/internal/fixture/access/v1"
)

func TestAKindThatImportsCoreProtoIsStoredAsSKV2StoredIt(t *testing.T) {
	r := newRig(t)
	c := r.east.Client()
	untyped := func(name, spec string) *unstructured.Unstructured {
		grant := r.untypedRoute(name, spec)
		grant.SetGroupVersionKind(accessv1.SchemeGroupVersion.WithKind("Grant"))
		return grant
	}
	const spec = `{"secret":{"name":"login","namespace":"shop"},"services":[{"name":"web","clusterName":"east"}],"owners":{"a":{"apiGroup":"","kind":"Pod"}},
		"selector":{"namespaces":["shop"],"labels":{"app":"web"},"expressions":[{"key":"tier","operator":"NotIn","values":["db"]}]}}`
	r.must(c.Create(r.ctx, untyped("a", spec)))

	got := get(r, r.east, "a", &accessv1.Grant{})
	want := &accessv1.GrantSpec{
		Secret:   &corev1.ObjectRef{Name: "login", Namespace: "shop"},
		Services: []*corev1.ClusterObjectRef{{Name: "web", ClusterName: "east"}},
		Owners:   map[string]*corev1.TypedObjectRef{"a": {ApiGroup: wrapperspb.String(""), Kind: wrapperspb.String("Pod")}},
		Subjects: &accessv1.GrantSpec_Selector{Selector: &corev1.ObjectSelector{
			Namespaces: []string{"shop"}, Labels: map[string]string{"app": "web"},
			Expressions: []*corev1.ObjectSelector_Expression{{Key: "tier", Operator: corev1.ObjectSelector_Expression_NotIn, Values: []string{"db"}}},
		}},
	}
	require.True(t, proto.Equal(want, &got.Spec), &got.Spec)

	r.must(c.Update(r.ctx, got))
	got.Status = corev1.Status{State: corev1.Status_ACCEPTED, ObservedGeneration: 1, Owner: wrapperspb.String("mesh")}
	r.must(c.Status().Update(r.ctx, got))
	stored := get(r, r.east, "a", untyped("a", "{}"))
	assert.Equal(t, untyped("a", spec).Object["spec"], stored.Object["spec"])
	assert.Equal(t, map[string]any{"state": "ACCEPTED", "observedGeneration": int64(1), "owner": "mesh"}, stored.Object["status"])

	copied := got.DeepCopy()
	require.True(t, proto.Equal(&got.Status, &copied.Status), &copied.Status)
	copied.Spec.Services[0].ClusterName, copied.Status.Owner.Value = "west", "other"
	assert.Equal(t, "east", got.Spec.GetServices()[0].GetClusterName())
	assert.Equal(t, "mesh", got.Status.GetOwner().GetValue())

	for _, bad := range []string{`{"selector":{"expressions":[{"operator":"Near"}]}}`, `{"owners":{"a":{"kind":{"value":"Pod"}}}}`, `{"selector":{},"accounts":{}}`} {
		err := c.Create(r.ctx, untyped("bad", bad))
		assert.True(t, apierrors.IsInvalid(err), "%s: %v", bad, err)
	}
}
