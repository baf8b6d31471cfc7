package policy_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/test/internal/await"
)

// plan returns what skein plan prints for the test's namespace, by cluster, kind and name.
func (r *rig) plan(stdin string, args ...string) map[string]*unstructured.Unstructured {
	var stdout, stderr bytes.Buffer
	cmd := controller.Command(append([]string{"plan", "-o", "json", "-n", r.namespace}, args...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := cmd.Run() // With --live it also tells of the other tests' failures.
	var printed struct {
		Placements []struct {
			Cluster string
			Object  *unstructured.Unstructured
		}
	}
	require.NoError(r, json.Unmarshal(stdout.Bytes(), &printed), "%v: %s", err, &stderr)
	planned := map[string]*unstructured.Unstructured{}
	for _, p := range printed.Placements {
		if p.Object.GetNamespace() == r.namespace {
			planned[fmt.Sprint(p.Cluster, " ", p.Object.GetKind(), "/", p.Object.GetName())] = p.Object
		}
	}
	return planned
}

func TestTheMembersHoldExactlyWhatSkeinPlanPrinted(t *testing.T) {
	r := newParallelRig(t)
	shop, err := os.ReadFile("testdata/shop.yaml")
	require.NoError(t, err)
	planned := r.plan(r.expand(string(shop)), "-f", "-")
	require.Len(t, planned, 17)

	r.hub.apply(string(shop))
	held := map[string]*unstructured.Unstructured{}
	await.That(t, func(c *assert.CollectT) {
		clear(held)
		for _, member := range r.members() {
			for _, kind := range []string{"Deployment", "Job", "Service", "ConfigMap", "Secret", "ServiceAccount", "ResourceQuota"} {
				list := &unstructured.UnstructuredList{}
				list.SetGroupVersionKind(member.named(kind + "List").GroupVersionKind())
				list.SetAPIVersion(apiVersionOf(kind))
				require.NoError(c, member.Client().List(t.Context(), list, client.InNamespace(r.namespace)))
				for _, item := range list.Items {
					held[fmt.Sprint(member.name, " ", kind, "/", item.GetName())] = &item
				}
			}
		}
		require.ElementsMatch(c, slices.Collect(maps.Keys(planned)), slices.Collect(maps.Keys(held)))
		for name, obj := range planned {
			require.True(c, content.Covers(held[name].Object, obj.Object), "%s:\n%v\nlacks some of\n%v", name, held[name], obj)
		}
	})

	// Offline there are no defaults. From the hub, the plan is all that was applied, but for the marks.
	for name, obj := range r.plan("", "--live") {
		member := r.members()[slices.IndexFunc(r.members(), func(p place) bool { return strings.HasPrefix(name, p.name+" ") })]
		require.Contains(t, held, name)
		tried := obj.DeepCopy()
		require.NoError(t, member.Client().Apply(t.Context(), client.ApplyConfigurationFromUnstructured(tried), client.FieldOwner("skein-policy"), client.DryRunAll))
		assert.Equal(t, content.Body(held[name].Object), content.Body(tried.Object), name)
		labels := held[name].GetLabels()
		delete(labels, "skein.dev/hub")
		assert.True(t, maps.Equal(labels, obj.GetLabels()), name)
		delete(held, name)
	}
	assert.Empty(t, held)
}

func TestTheTutorialShowsWhatItsFilesGive(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../../docs/policy-tutorial.md")
	require.NoError(t, err)
	printed, err := controller.Command("plan", "-f", "../../../examples/policy").CombinedOutput()
	require.NoError(t, err, "%s", printed)
	assert.Contains(t, string(page), "```\n"+string(printed)+"```")
}
