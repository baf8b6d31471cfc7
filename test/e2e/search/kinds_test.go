package search_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/internal/app/search/apiclient"
	"github.com/skein/skein/test/internal/await"
	"github.com/skein/skein/test/internal/hub"
)

func cronJob(name, image string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: CronJob, metadata: {namespace: $ns, name: %s}, spec: {schedule: "@daily",
		jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: %q}]}}}}}}`, name, image)
}

// This test is not parallel, since "all" would find the kinds of the others' registries.
func TestSeveralKindsAtOnce(t *testing.T) {
	r := newFixture(t)
	r.east.apply(deployment("web", "shop:7", ""), deployment("old", "shop:6", ""), cronJob("mail", "shop:7"))
	r.west.apply(deployment("web", "shop:7", ""), cronJob("report", "shop:7"))
	require.NoError(t, r.west.Client().Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: "notes"}, Data: map[string]string{"text": "shop:7\x1b[2J\tup\r\n\u009b1A"},
	}))
	r.register("both", "$ours", kinds("apps/v1 Deployment $ns", "batch/v1 CronJob $ns", "v1 Namespace", "v1 Service default")).ready()
	r.register("west", "targetCluster: {clusterNames: [$west]}", kinds("v1 ConfigMap $ns")).ready()

	const header = "CLUSTER NAMESPACE NAME AGE MATCH"
	row := func(cluster, name string) string { return cluster + ` \$ns ` + name + ` \w+ shop:7` }
	eastWeb, westWeb := row("east", "deployment.apps/web"), row("west", "deployment.apps/web")
	mail, report := row("east", "cronjob.batch/mail"), row("west", "cronjob.batch/report")
	notes := `west \$ns configmap/notes \w+ "shop:7\\x1b\[2J\\tup\\r\\n\\u009b1A"`

	t.Log("kinds come in the order in which they were typed, each once")
	out, said := r.skein(0, "deploy,cronjob,deployments", "shop:7", "-n", "$ns")
	assert.Regexp(t, table(header, eastWeb, westWeb, mail, report), out)
	assert.Empty(t, said)

	t.Log("all is what is cached in that namespace, from whichever of the clusters")
	out, said = r.skein(0, "all", "shop:7", "-n", "$ns", "--clusters", "$east,$west")
	assert.Regexp(t, table(header, notes, mail, report, eastWeb, westWeb), out)
	assert.Empty(t, said)
	out, _ = r.skein(0, "all", "--field-selector", "metadata.name=$ns", "--clusters", "$east")
	assert.Regexp(t, table("CLUSTER NAME AGE", `east namespace/\$ns \w+`), out)

	t.Log("pages go on within a kind and from one to the next, and the last has no token")
	var pages [][]string
	for token := ""; len(pages) == 0 || token != ""; {
		out, _ := r.skein(0, "cm,deploy,cronjob", "shop:7", "-n", "$ns", "-o", "json", "--limit", fmt.Sprint(min(len(pages)+1, 2)), "--continue", token)
		assert.NotRegexp(t, `[\x1b\x{9b}]`, out)
		var page apiclient.Page
		require.NoError(t, json.Unmarshal([]byte(out), &page))
		pages, token = append(pages, r.names(t, page)), page.Metadata.Continue
	}
	assert.Equal(t, [][]string{{"west/notes"}, {"east/web", "west/web"}, {"east/mail", "west/report"}}, pages)
	_, said = r.skein(0, "cm,deploy", "shop:7", "-n", "$ns", "--limit", "2")
	require.Regexp(t, `--continue deployments.apps:\S+\n$`, said)
	out, _ = r.skein(0, "cm,deploy", "shop:7", "-n", "$ns", "--continue", strings.Fields(said)[len(strings.Fields(said))-1])
	assert.Regexp(t, table(header, westWeb), out)

	t.Log("a watch follows each kind")
	p := r.start(controller.Kubeconfig, "deploy,cronjob", "shop:6", "-n", "$ns", "--watch")
	p.Stdout.Await(t, r.expand(`$east +ADDED +$ns +deployment.apps/old\n`))
	r.west.apply(cronJob("older", "shop:6"))
	p.Stdout.Await(t, r.expand(`$west +ADDED +$ns +cronjob.batch/older\n`))

	t.Log("all leaves out what the caller may not list, and says so")
	caller := r.account("{apiGroups: [apps], resources: [deployments], verbs: [list]}")
	await.That(t, func(c *assert.CollectT) {
		_, err := r.get(c, caller, deployments)
		assert.NoError(c, err)
	})
	file, err := hub.WriteKubeconfig(t.TempDir(), caller)
	require.NoError(t, err)
	p = r.start(file, "all", "shop:7", "-n", "$ns")
	assert.Equal(t, 3, p.Wait())
	assert.Regexp(t, table(header, eastWeb, westWeb), r.shorten(p.Stdout.String()))
	assert.Contains(t, p.Stderr.String(), "the answer is partial, since the hub's RBAC does not let you list configmaps, cronjobs.batch, services\n")
	p = r.start(file, "all")
	assert.Equal(t, 1, p.Wait())
	assert.Contains(t, p.Stderr.String(), "pass -n")

	for typed, want := range map[string]string{
		"deploy,cronjbo":                         `caches "cronjbo"; did you mean cronjob?`,
		"statefulste":                            `caches "statefulste"; did you mean statefulset?`,
		"shop:7":                                 "run skein search all shop:7",
		"deploy, cronjob":                        "commas with no space",
		"deploy --clusters eats-$ns":             "did you mean east",
		"all --clusters $west,eats-$ns":          "did you mean east",
		"deploy,cm -n $ns --clusters $east":      `caches configmaps of v1 in namespace "$ns" from cluster "east"`,
		"all -n nowhere":                         `caches anything in namespace "nowhere"`,
		"deploy,cm --continue cronjobs.batch:ey": "not a token",
	} {
		out, said := r.skein(1, strings.Fields(typed)...)
		assert.Empty(t, out, typed)
		assert.Contains(t, said, want, typed)
	}
}
