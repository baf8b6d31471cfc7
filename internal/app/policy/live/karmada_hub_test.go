package live

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

func TestKarmadasBindingsAreListedInPages(t *testing.T) {
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(karmadaWork.WithKind("ResourceBinding"), meta.RESTScopeNamespace)
	hub := fake.NewClientBuilder().WithRESTMapper(mapper).WithInterceptorFuncs(interceptor.Funcs{
		List: func(_ context.Context, _ client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			page := (&client.ListOptions{}).ApplyOptions(opts)
			assert.Positive(t, page.Limit)
			binding := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Finalizers: []string{"karmada.io/binding-controller"}}}
			if page.Continue == "" {
				list.SetContinue("second")
				binding.Finalizers = []string{"example.com/other"}
			}
			return meta.SetList(list, []runtime.Object{binding})
		},
	}).Build()
	require.ErrorIs(t, CheckKarmada(t.Context(), hub), errKarmadaBindings)
}
