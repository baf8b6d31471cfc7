package applier

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/skein/skein/internal/kube/content"
)

func TestOnlyRefusalsOfImmutableFieldsCount(t *testing.T) {
	path := field.NewPath("spec", "a")
	for cause, want := range map[*field.Error]bool{
		field.Invalid(path, "x", "field is immutable"):                             true,
		field.Invalid(path, []string{"None"}, "may not change once set"):           true,
		field.Invalid(path, "x", "cannot change roleRef"):                          true,
		field.Forbidden(path, "updates to parameters are forbidden."):              true,
		field.Invalid(path, `an "immutable" name`, "must be a number"):             false,
		field.Duplicate(path, []string{"immutable"}):                               false,
		field.Forbidden(path, "may not be used when `type` is 'ClusterIP'"):        false,
		field.Invalid(field.NewPath("metadata", "uid"), "x", "field is immutable"): false,
	} {
		assert.Equal(t, want, refusedAsImmutable(apierrors.NewInvalid(ref.GVK.GroupKind(), "a", field.ErrorList{cause})), cause)
	}
	assert.False(t, refusedAsImmutable(apierrors.NewForbidden(corev1.Resource("configmaps"), "a", errors.New("it is immutable"))))
}

func TestWhichServicesNeedAnotherClusterIP(t *testing.T) {
	type spec = content.Fields
	service := func(spec spec) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: content.Fields{"apiVersion": "v1", "kind": "Service", "spec": spec}}
	}
	v4, v6, both := []any{"IPv4"}, []any{"IPv6"}, []any{"IPv4", "IPv6"}
	plain, headless := spec{"clusterIP": "10.0.0.1", "ipFamilies": v4}, spec{"clusterIP": "None", "ipFamilies": v4}
	for name, c := range map[string]struct {
		stored, wanted spec
		want           bool
	}{
		"the server's choice stays":       {plain, spec{}, false},
		"a second family":                 {plain, spec{"ipFamilies": both}, false},
		"another first family":            {plain, spec{"ipFamilies": v6}, true},
		"another family, with no IP":      {headless, spec{"clusterIP": "None", "ipFamilies": v6}, false},
		"it becomes headless":             {plain, spec{"clusterIP": "None"}, true},
		"it stays headless":               {headless, spec{"clusterIPs": []any{"None"}}, false},
		"it stops being headless":         {headless, spec{}, true},
		"the same, with an empty address": {headless, spec{"clusterIP": ""}, true},
		"it becomes an ExternalName":      {headless, spec{"type": "ExternalName"}, false},
		"it was an ExternalName":          {spec{"type": "ExternalName"}, headless, false},
	} {
		assert.Equal(t, c.want, needsAnotherClusterIP(service(c.wanted), service(c.stored)), name)
	}
}

// A webhook that rewrites an immutable field, and a controller that edits each new object, would have it recreated without end.
func TestRepairsThatRecreateAreDamped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fake.NewFakeClient()
		w := Writer{FieldManager: "test", Exact: true, Client: interceptor.NewClient(server, interceptor.Funcs{
			Apply: func(ctx context.Context, c client.WithWatch, config runtime.ApplyConfiguration, _ ...client.ApplyOption) error {
				sent, ok := config.(runtime.Unstructured)
				require.True(t, ok)
				obj := &unstructured.Unstructured{Object: sent.UnstructuredContent()}
				obj.SetResourceVersion("")
				if err := c.Create(ctx, obj); err != nil {
					return apierrors.NewInvalid(ref.GVK.GroupKind(), "a", field.ErrorList{field.Invalid(field.NewPath("data"), "x", "field is immutable")})
				}
				sent.SetUnstructuredContent(obj.Object)
				return nil
			},
		})}
		var record OutputRecord
		out := Output{Object: configMap("", "desired"), GVK: ref.GVK, Recreate: func(metav1.Object) bool { return true }}
		result, err := w.ApplyOutput(t.Context(), &record, out, nil)
		for range freeRepairs + 1 {
			require.NoError(t, err)
			require.True(t, result.Created)
			edited := result.Object
			edited.Object["data"] = content.Fields{"value": "edited"}
			require.NoError(t, server.Update(t.Context(), edited))
			result, err = w.ApplyOutput(t.Context(), &record, out, edited)
		}
		require.Equal(t, DampedError{minBackoff}, err)
	})
}

func TestChangeThatMayNeedARecreationIsLeftToApplyOutput(t *testing.T) {
	var answer error
	w := Writer{Client: interceptor.NewClient(fake.NewFakeClient(), interceptor.Funcs{
		Patch: func(context.Context, client.WithWatch, client.Object, client.Patch, ...client.PatchOption) error {
			return answer
		},
	})}
	done := func(ref Ref) bool {
		done, err := w.ApplyChange(t.Context(), &OutputRecord{}, Output{Object: ref.Object(), GVK: ref.GVK, Recreate: func(metav1.Object) bool { return true }}, "uid")
		assert.Equal(t, answer, err)
		return done
	}
	assert.True(t, done(ref))
	assert.False(t, done(Ref{GVK: serviceKind(), Key: ref.Key}))
	answer = apierrors.NewInvalid(ref.GVK.GroupKind(), "a", field.ErrorList{field.Invalid(field.NewPath("data"), "x", "field is immutable")})
	assert.False(t, done(ref))
}
