package plan_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/skein/skein/internal/app/policy/plan"
)

// The hub is a fake, since a real one chooses the UIDs. test/e2e/cli has the rest of --live.
func TestDocumentsOnTopOfTheHub(t *testing.T) {
	single := strings.Replace(till, "replicas: 3", "replicas: 1", 1)
	divided := pp("all", deployments, "placement: {replicaScheduling: {}}")
	withUID := func(uid string) string {
		return strings.Replace(till, "name: till", "name: till, namespace: default, uid: "+uid, 1)
	}
	inDefault := func(name string) string {
		return `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: ` + name + `}}`
	}
	for name, c := range map[string]struct{ hub, files, want []string }{
		"an even UID breaks the tie": {[]string{withUID("a")}, []string{east, west, divided, single}, []string{"east default/till"}},
		"an odd UID breaks the tie":  {[]string{withUID("b")}, []string{east, west, divided, single}, []string{"west default/till"}},
		"a cluster keeps its status": {
			[]string{strings.Replace(east, "east}", "east}, status: {state: Disconnected}", 1)}, []string{east, west, pp("all", configMaps), menu}, []string{"west default/menu"},
		},
		"a hub's cluster with no status is not ready": {[]string{east}, []string{west, pp("all", configMaps), menu}, []string{"west default/menu"}},
		"every page is read": {
			[]string{inDefault("lunch"), inDefault("supper")}, []string{east, pp("all", configMaps)}, []string{"east default/lunch", "east default/supper"},
		},
		"the hub knows the scope": {
			nil, []string{east, cpp("all", `resourceSelectors: [{apiVersion: example.com/v1, kind: Widget}]`), `{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}`}, []string{"east /w"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			example := schema.GroupVersion{Group: "example.com", Version: "v1"}
			mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{example})
			mapper.Add(example.WithKind("Widget"), meta.RESTScopeRoot)
			hub := fake.NewClientBuilder().WithScheme(runtime.NewScheme()).WithRESTMapper(mapper).WithInterceptorFuncs(interceptor.Funcs{List: onePerPage})
			for _, doc := range read(t, c.hub...) {
				hub.WithObjects(doc.Object)
			}
			result, err := plan.MakeLive(t.Context(), hub.Build(), read(t, c.files...), plan.Options{})
			require.NoError(t, err)
			assert.Equal(t, c.want, places(result))
		})
	}
}

// onePerPage serves short pages, as a server may whatever the limit.
func onePerPage(ctx context.Context, hub client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
	if err := hub.List(ctx, list, opts...); err != nil {
		return err
	}
	page, ok := list.(*unstructured.UnstructuredList)
	if !ok {
		return fmt.Errorf("cannot page a %T", list)
	}
	from := (&client.ListOptions{}).ApplyOptions(opts).Continue
	page.Items = slices.DeleteFunc(page.Items, func(obj unstructured.Unstructured) bool { return obj.GetName() < from })
	if len(page.Items) > 1 {
		page.SetContinue(page.Items[1].GetName())
		page.Items = page.Items[:1]
	}
	return nil
}
