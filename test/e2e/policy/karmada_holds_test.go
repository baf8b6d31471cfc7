package policy_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/discovery"

	"github.com/skein/skein/test/internal/hub"
)

// gets returns the lines of the server's metrics that count the reads of single objects of a resource.
func (p place) gets(resource string) []string {
	p.r.Helper()
	metrics, err := discovery.NewDiscoveryClientForConfigOrDie(p.Config()).RESTClient().Get().AbsPath("/metrics").DoRaw(p.r.Context())
	require.NoError(p.r, err)
	return regexp.MustCompile(`apiserver_request_total\{.*resource="`+resource+`".*verb="GET".*`).FindAllString(string(metrics), -1)
}

// The test is not parallel, since a converted cluster that has not joined holds back every new template.
func TestSlowNothingOfKarmadasRunsTwiceOrChangesUnasked(t *testing.T) {
	const (
		oneCluster = "placement: {$ours, spreadConstraints: [{spreadByField: cluster, minGroups: 1, maxGroups: 1}]}"
		pod        = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec: {priority: 0, containers: [{name: main, image: first}]}"
		limits     = "apiVersion: v1\nkind: LimitRange\nmetadata: {name: a}\nspec: {limits: [{type: PersistentVolumeClaim, max: {storage: 1Gi}}]}"
		version    = ".metadata.resourceVersion"
		adopting   = ".status.basis.adoptingKarmada"
	)
	scheduled, applied := condition("Scheduled", "message"), condition("Applied", "message")
	r := newRig(t)
	annotate := func(value string) {
		for _, member := range r.members() {
			r.hub.patch("KubernetesCluster/"+member.name, `{"metadata":{"annotations":{"skein.dev/from-karmada":`+value+`}}}`)
		}
	}
	for _, member := range r.members() {
		member.createAsKarmada(namespace("$ns"))
	}
	overridden := strings.Replace(deployment("a", 1, ""), "shop:1", "shop:2", 1)
	r.east.createAsKarmada(overridden)
	r.west.createAsKarmada(job("a", "selector: {},"))
	r.north.createAsKarmada(pod)
	untouched, podGets, limitGets := r.east.field(t, "Deployment/a", version), r.north.gets("pods"), r.north.gets("limitranges")

	r.west.leave()
	r.hub.await("KubernetesCluster/$west", ".status.state", "Unregistered")
	annotate(`"true"`)
	defer annotate("null")
	hub.AwaitSeen(t, r.hub.Client(), r.east.name)
	r.hub.apply(propagation("p", "conflictResolution: Overwrite, "+oneCluster, "Deployment", "Job"), propagation("q", only("$east"), "Pod"), deployment("a", 1, ""), job("a", ""), pod)
	r.hub.awaitPart("Placement/a.job.batch", scheduled, "$west: join that cluster")
	r.west.join()
	for _, name := range []string{"a.job.batch", "a.deployment.apps", "a.pod"} {
		r.hub.awaitPart("Placement/"+name, scheduled, "--adopt-karmada")
	}

	func() {
		defer r.restart(os.Kill, func() { annotate("null") })
		r.restart(os.Kill, func() { r.hub.apply(propagation("limits", only("$east"), "LimitRange"), limits) }, "--adopt-karmada")
		r.awaitStates("a.job.batch", "west Placed Applied")
		r.awaitStates("a.limitrange", "east Placed Applied")
		r.hub.awaitPart("Placement/a.deployment.apps", applied, "would change its spec.template.spec.containers[0].image")
		r.hub.awaitPart("Placement/a.pod", scheduled, "Karmada has a copy on $north, which")
		assert.Equal(t, limitGets, r.north.gets("limitranges"), "the list shows that it has no copy")
		assert.Equal(t, podGets, r.north.gets("pods"), "a template that waits needs only the list")
		assert.NotEmpty(t, r.east.gets("limitranges"), "the metric exists")
	}()

	// What was held back still is, without the flag and the annotation.
	r.hub.apply(strings.Replace(overridden, "replicas: 1", "replicas: 1\n  minReadySeconds: 5", 1))
	r.hub.awaitPart("Placement/a.deployment.apps", applied, "would change its spec.minReadySeconds")
	r.east.has("Deployment/a", version, untouched)
	r.hub.awaitPart("Placement/a.pod", ".status.basis.unselectedKarmadaClusters", "$north")

	r.hub.apply(overridden, propagation("q", oneCluster, "Pod"))
	r.awaitStates("a.deployment.apps", "east Placed Applied")
	r.awaitStates("a.pod", "north Placed Applied")
	r.hub.has("Placement/a.pod", adopting, "")
	r.east.has("Pod/a", uid, absent)
	r.east.has("Job/a", uid, absent)
	r.north.has("Job/a", uid, absent)
}
