package policy_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/test/internal/controllermanager"
)

func TestSlowAHubThatRunsWorkloadsRunsNoJobTwice(t *testing.T) {
	r := newRig(t)
	// The controller remembers that the hub has run Jobs.
	t.Cleanup(func() {
		require.NoError(t, controller.Stop(os.Kill))
		require.NoError(t, controller.Start())
	})
	placing := propagation("p", only("$east"), "Job", "CronJob", "Deployment")
	r.hub.apply(placing, job("early", ""))
	r.awaitStates("early.job.batch", "east Placed Applied")

	controllermanager.Start(t, r.hub.Config(), "job-controller", "cronjob-controller", "deployment-controller", "replicaset-controller")
	r.hub.await("Job/early", ".status.active", "1")
	r.hub.apply(job("a", ""), deployment("a", 1, ""),
		"apiVersion: batch/v1\nkind: CronJob\nmetadata: {name: a}\nspec: {schedule: '0 0 29 2 *', jobTemplate: {spec: {"+jobTemplate+"}}}")
	for _, name := range []string{"a.job.batch", "a.cronjob.batch"} {
		r.hub.await("Placement/"+name, condition("Scheduled", "reason"), "RunsOnHub")
	}
	r.hub.await("Placement/a.deployment.apps", condition("MembersOnly", "reason"), "RunsOnHub")
	r.awaitEvent("Deployment", "RunsOnHub")
	r.east.await("Deployment/a", replicas, "1")
	r.east.has("Job/a", uid, absent)
	r.east.has("CronJob/a", uid, absent)
	r.hub.patch("Job/early", `{"metadata":{"labels":{"edited":"yes"}}}`)
	r.east.await("Job/early", ".metadata.labels.edited", "yes")

	r.hub.patch("Namespace/$ns", `{"metadata":{"labels":{"skein.dev/templates":"only"}}}`)
	r.east.await("CronJob/a", ".metadata.name", "a")
	r.hub.await("Placement/a.deployment.apps", condition("MembersOnly", "reason"), "")
	r.hub.apply(job("b", ""))
	r.east.await("Job/b", ".metadata.name", "b")
	r.hub.awaitPart("Job/b", ".status.startTime", "T")
	var pods corev1.PodList
	require.NoError(t, r.hub.Client().List(t.Context(), &pods, client.InNamespace(r.namespace), client.MatchingLabels{"job-name": "b"}))
	assert.Empty(t, pods.Items)
	r.east.has("Job/a", uid, absent)

	r.hub.patch("Namespace/$ns", `{"metadata":{"labels":{"skein.dev/templates":"run"}}}`)
	r.east.await("Job/a", ".metadata.name", "a")
	r.hub.await("ResourceQuota/skein-templates-only", uid, absent)
}
