package projection_test

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/test/internal/await"
)

//go:embed testdata/orders.yaml
var ordersSpec string

// manifest returns the projection of testdata/orders.yaml, with merge patches to its spec such as "cacheTTL: 1s".
func manifest(t require.TestingT, name string, patches ...string) string {
	spec, err := yaml.YAMLToJSON([]byte(ordersSpec))
	require.NoError(t, err)
	for _, text := range patches {
		patch, err := yaml.YAMLToJSON([]byte("{" + text + "}"))
		require.NoError(t, err)
		spec, err = jsonpatch.MergePatch(spec, patch)
		require.NoError(t, err)
	}
	return fmt.Sprintf("apiVersion: %s\nkind: CustomResourceProjection\nmetadata: {name: %s}\nspec: %s\n", v1alpha1.SchemeGroupVersion, name, spec)
}

// as is the patch that serves the table as another resource, such as "invoices".
func as(plural string) string {
	return fmt.Sprintf("resource: {plural: %s, kind: %s}", plural, strings.ToUpper(plural[:1])+strings.TrimSuffix(plural[1:], "s"))
}

// writeFile puts a file into a folder in one step, and returns its path.
func writeFile(t require.TestingT, dir, name, content string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path+".tmp", []byte(content), 0o600))
	require.NoError(t, os.Rename(path+".tmp", path))
	return path
}

// projection is one in the cluster, which is deleted with the test. It is unstructured, since its spec may not decode.
type projection struct {
	*unstructured.Unstructured
	r *fixture
}

func (r *fixture) project(name string, patches ...string) projection {
	r.Helper()
	return projection{r.applyWithCleanup(manifest(r, "$ns-"+name, patches...)), r}
}

// serveOrders returns when the cluster routes requests for orders.
func (r *fixture) serveOrders(patches ...string) projection {
	r.Helper()
	p := r.project("orders", patches...).await("Ready", "True Serving").await("Registered", "True Routed")
	r.awaitAnswer(r.admin, ordersPath+"/first", "200")
	return p
}

// edit replaces the earlier patches.
func (p projection) edit(patches ...string) projection {
	p.r.Helper()
	p.r.apply(manifest(p.r, p.GetName(), patches...))
	return p
}

func (p projection) delete() { p.r.delete(p.Unstructured) }

func (p projection) status(t require.TestingT) (status v1alpha1.ProjectionStatus) {
	require.NoError(t, p.r.refresh(p.Unstructured))
	written, _ := p.Object["status"].(map[string]any)
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(written, &status))
	require.Equal(t, p.GetGeneration(), status.ObservedGeneration)
	return status
}

// await takes a pattern for a condition of the present spec, such as "False Unreachable: .*", or "absent".
func (p projection) await(condition, pattern string) projection {
	p.r.Helper()
	await.That(p.r, func(c *assert.CollectT) {
		state := "absent"
		if is := meta.FindStatusCondition(p.status(c).Conditions, condition); is != nil {
			state = fmt.Sprintf("%s %s: %s", is.Status, is.Reason, is.Message)
			assert.Equal(c, p.GetGeneration(), is.ObservedGeneration)
		}
		assert.Regexp(c, "(?s)^"+p.r.expand(pattern), state, "%s of %s", condition, p.GetName())
	})
	return p
}

func (p projection) events(t require.TestingT) []corev1.Event {
	var events corev1.EventList
	require.NoError(t, fleet.Hub.Client().List(p.r.Context(), &events, client.InNamespace(metav1.NamespaceDefault), client.MatchingFields{"involvedObject.uid": string(p.GetUID())}))
	return events.Items
}

// awaitEvents waits for exactly these Events, such as "Normal Serving", each repeated as often as it was recorded.
func (p projection) awaitEvents(want ...string) {
	p.r.Helper()
	await.That(p.r, func(c *assert.CollectT) {
		var happened []string
		for _, event := range p.events(c) {
			happened = append(happened, slices.Repeat([]string{event.Type + " " + event.Reason}, int(max(event.Count, 1)))...)
		}
		assert.ElementsMatch(c, want, happened)
	})
}

// keepsSecret requires that a password is in no log, status, Event, metric or answer.
func (p projection) keepsSecret(password string) {
	p.r.Helper()
	metrics := get(p.r, shared.direct(p.r.admin), "/metrics")
	require.Contains(p.r, metrics, p.GetName())
	for place, text := range map[string]string{
		"log": shared.log.String(), "status": fmt.Sprint(p.status(p.r)), "Events": fmt.Sprint(p.events(p.r)),
		"metrics": metrics, "answer": get(p.r, p.r.admin, p.r.expand(ordersPath)),
	} {
		assert.False(p.r, strings.Contains(text, password), place)
	}
}

// resync returns when the controller has been through all projections again, because an unrelated one came and went.
func (r *fixture) resync() {
	r.Helper()
	unrelated := projection{r.apply(manifest(r, "unrelated-"+strings.TrimPrefix(r.namespace, "test-"), "resource: {group: unrelated.test}")), r}
	unrelated.await("Ready", "False").delete()
}

// writes counts the server's requests to change the fixture's projections and APIServices, including those that changed nothing.
func (r *fixture) writes() (count int) {
	entries, err := os.ReadFile(auditLog)
	require.NoError(r, err)
	for entry := range strings.Lines(string(entries)) {
		if strings.Contains(entry, r.namespace) {
			count++
		}
	}
	return count
}

// apiService returns an APIService that has only its name set.
func (r *fixture) apiService(group string) *registrationv1.APIService {
	return &registrationv1.APIService{ObjectMeta: metav1.ObjectMeta{Name: "v1." + r.expand(group)}}
}
