package cli_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/internal/app/cli/crds"
	"github.com/skein/skein/test/internal/hub"
)

const (
	planCluster = "apiVersion: cluster.karmada.io/v1alpha1\nkind: Cluster\nmetadata: {name: east}\n"
	planMenu    = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: menu}\n"
	planPolicy  = "apiVersion: policy.karmada.io/v1alpha1\nkind: PropagationPolicy\nmetadata: {name: all}\nspec:\n  resourceSelectors: [{apiVersion: v1, kind: ConfigMap}]\n"
	plannedMenu = `{"placements":[{"cluster":"east","object":{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"menu","namespace":"default"}}}]}` + "\n"
)

func joinDocuments(documents ...string) string { return strings.Join(documents, "---\n") }

func TestPlanNeedsNoServer(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(folder, "below"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "fleet.yaml"), []byte(joinDocuments(planCluster, planPolicy)), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "below", "menu.yml"), []byte(planMenu), 0o600))
	list := "\ufeff---\r\n---\r\napiVersion: v1\r\nkind: List\r\nitems:\r\n- apiVersion: v1\r\n  kind: ConfigMap\r\n  metadata: {name: menu}\r\n"

	for name, c := range map[string]struct {
		args          []string
		stdin, stdout string
		code          int
		// stderr has the start of each line.
		stderr []string
	}{
		"a folder": {args: []string{"-Rf", folder, "-o", "json"}, stdout: plannedMenu},
		"a List from Windows": {
			args: []string{"-f", folder, "-f", "-", "-n", "shop"}, stdin: list,
			stdout: "CLUSTER   NAMESPACE   KIND        NAME   REPLICAS   POLICY\neast      shop        ConfigMap   menu   -          pp/all\n",
		},
		"a warning": {args: []string{"-f", folder, "-o", "yaml"}, stdout: "placements: []\n", stderr: []string{"Warning: PropagationPolicy default/all: selects nothing"}},
		"a name that moves the cursor": {
			args: []string{"-f", "-", "--explain"}, stdin: joinDocuments(planCluster, strings.Replace(planMenu, "menu", `"\e[2J"`, 1)),
			stdout: `"ConfigMap default/\x1b[2J: NotPlaced: no policy selects it, and nothing that is placed needs it"` + "\n",
		},
		"an invalid policy": {
			args: []string{"-f", "-", "-o", "json"}, stdin: joinDocuments(planCluster, planPolicy+"  preemption: Often\n  conflictResolution: Merge\n"),
			code: 1, stderr: []string{"Error: stdin: document 2 (line 5): PropagationPolicy default/all: spec.", "Error: stdin: document 2 (line 5): PropagationPolicy default/all: spec."},
		},
		"a policy that cannot be met": {
			args:  []string{"-Rf", folder, "-f", "-", "-o", "json"},
			stdin: strings.NewReplacer("ConfigMap", "Secret", "all", "none").Replace(joinDocuments(planMenu, planPolicy+"  placement: {clusterAffinity: {exclude: [east]}}\n")),
			code:  1, stdout: plannedMenu, stderr: []string{"Error: Secret default/menu: NoClusterFit"},
		},
		"no input":           {code: 1, stderr: []string{"Error: there is nothing to plan"}},
		"live, with no hub":  {args: []string{"--live"}, code: 1, stderr: []string{"Error: no hub is configured"}},
		"a file, without -f": {args: []string{"shop.yaml"}, code: 1, stderr: []string{`Error: unexpected argument "shop.yaml"`}},
	} {
		t.Run(name, func(t *testing.T) {
			self, err := os.Executable()
			require.NoError(t, err)
			var stdout, stderr strings.Builder
			cmd := exec.CommandContext(t.Context(), self, append([]string{"plan"}, c.args...)...)
			cmd.Env = append(hub.Env(), "HOME="+t.TempDir())
			cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.stdin), &stdout, &stderr
			err = cmd.Run()
			require.Equal(t, c.code, cmd.ProcessState.ExitCode(), "%v: %s", err, &stderr)
			assert.Equal(t, c.stdout, stdout.String())
			lines := strings.FieldsFunc(stderr.String(), func(r rune) bool { return r == '\n' })
			require.Len(t, lines, len(c.stderr))
			for n, want := range c.stderr {
				assert.True(t, strings.HasPrefix(lines[n], want), lines[n])
			}
		})
	}
}

func TestPlanStartsFromTheHub(t *testing.T) {
	d := newDesk(t)
	_, err := crds.InstallMissing(d.ctx, d.fleet.Hub.Client(), "multicluster.skein.dev", "policy.karmada.io", "placement.skein.dev")
	d.must(err)
	shop, one, two, gone := d.name+"-shop", d.name+"-1", d.name+"-2", d.name+"-3"
	d.must(d.fleet.Hub.Client().Create(d.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: shop}}))
	for name, state := range map[string]string{one: "Ready", two: "Ready", gone: "Unregistered"} {
		// The annotation keeps the other tests' hubs away.
		d.create(fmt.Sprintf(`{apiVersion: multicluster.skein.dev/v1alpha1, kind: KubernetesCluster, metadata: {name: %s, annotations: {%s: another-hub/x}},
  status: {state: %s, conditions: [%s], apiEnablements: [{groupVersion: apps/v1, resources: [{name: deployments, kind: Deployment}]}]}}`,
			name, v1alpha1.SecretAnnotation, state, `{type: Ready, status: "True", reason: Ready, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}`))
	}
	policy := func(name, spec string) string {
		return fmt.Sprintf(`{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: %s, namespace: %s},
  spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}], propagateDeps: true, %s}}`, name, shop, spec)
	}
	on := func(clusters ...string) string {
		return "placement: {clusterAffinity: {clusterNames: [" + strings.Join(clusters, ", ") + "]}, replicaScheduling: {}}"
	}
	till := func(replicas int) string {
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: till, namespace: %s}, spec: {replicas: %d, selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: till, envFrom: [{configMapRef: {name: menu}}]}]}}}}`, shop, replicas)
	}
	placedOnTwo := func(name string) {
		d.create(fmt.Sprintf(`{apiVersion: placement.skein.dev/v1alpha1, kind: Placement, metadata: {name: %[1]s.deployment.apps, namespace: %[2]s},
  spec: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}, status: {policy: {kind: PropagationPolicy, name: holder}, clusters: [{name: %[3]s, role: Placed, replicas: 4}]}}`, name, shop, two))
	}
	preview := func(documents ...string) (rows []string, said string) {
		file := filepath.Join(d.dir, "change.yaml")
		d.must(os.WriteFile(file, []byte(strings.Join(documents, "\n---\n")), 0o600))
		table, said := d.ok("plan", "--live", "-f", file)
		for line := range strings.Lines(table) {
			if row := strings.Fields(line); row[1] == shop {
				rows = append(rows, strings.Join(append(row[:1], row[3:]...), " "))
			}
		}
		return rows, said
	}
	d.create(till(4))
	d.create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: menu, namespace: ` + shop + `}}`)

	rows, said := preview(policy("lazy", "activationPreference: Lazy, "+on(one)))
	assert.Empty(t, rows)
	assert.Contains(t, said, "takes effect at the template's next edit")

	d.create(policy("holder", on(one, two, gone)))
	d.create(policy("invalid", `placement: {clusterAffinity: {labelSelector: {matchLabels: {"not a key": x}}}}`))
	rows, said = preview()
	assert.Equal(t, []string{one + " menu - (dependency)", two + " menu - (dependency)", one + " till 2 pp/holder", two + " till 2 pp/holder"}, rows)
	assert.Contains(t, said, "Warning: PropagationPolicy "+shop+"/invalid: not valid")

	placedOnTwo("till")
	placedOnTwo("deleted")
	rows, said = preview(till(7), policy("holder", on(one)), policy("better", "priority: 9, "+on(two)))
	assert.Equal(t, []string{one + " menu - (dependency)", one + " till 7 pp/holder"}, rows, "the claim sticks, and the files win")
	assert.Regexp(t, fmt.Sprintf(`(?m)^create +%s +%s +Deployment +till +7 +-$`, one, shop), said)
	assert.Regexp(t, fmt.Sprintf(`(?m)^move +%s +%s +Deployment +till +4 +to %s; held first: `, two, shop, one), said)
	assert.Contains(t, said, fmt.Sprintf("Deployment %s/till: held on %s: it is evicted", shop, two))
	assert.Contains(t, said, fmt.Sprintf("Deployment %s/till would be removed from %s\n", shop, two))
	assert.Contains(t, said, fmt.Sprintf("Deployment %s/deleted would be removed from %s\n", shop, two))
}

// create writes a document to the hub, with its status, for as long as the test lasts.
func (d *desk) create(document string) {
	d.t.Helper()
	obj, hub := &unstructured.Unstructured{}, d.fleet.Hub.Client()
	d.must(yaml.Unmarshal([]byte(document), obj))
	status := obj.Object["status"]
	d.must(hub.Create(d.ctx, obj))
	if status != nil && obj.Object["status"] == nil { // It is a subresource.
		obj.Object["status"] = status
		d.must(hub.Status().Update(d.ctx, obj))
	}
	d.t.Cleanup(func() { d.must(client.IgnoreNotFound(hub.Delete(context.WithoutCancel(d.ctx), obj))) })
}
