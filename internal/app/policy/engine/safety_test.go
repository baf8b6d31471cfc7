package engine_test

import (
	"strings"
	"testing"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
)

const (
	jobs         = "resourceSelectors: [{apiVersion: batch/v1, kind: Job}]"
	withServices = "resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}, {apiVersion: v1, kind: Service}]"
	retains      = "labels: {resourcetemplate.karmada.io/retain-replicas: 'true'}"
	mountsData   = "template: {spec: {volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]}}"
)

func claim() doc   { return manifest("v1", "PersistentVolumeClaim", "data") }
func service() doc { return manifest("v1", "Service", "door") }
func job(spec ...string) doc {
	return manifest("batch/v1", "Job", "job").spec("template: {spec: {" + podSpec + "}}").spec(spec...)
}

func weighted(a, b string) string {
	return weights("{targetCluster: {clusterNames: [" + a + "]}, weight: 2}, {targetCluster: {clusterNames: [" + b + "]}, weight: 1}")
}

// onMember changes a copy without the hub observing it yet.
func onMember(d doc, cluster string, change func(*memberCopy)) step {
	return func(h *hub) { change(h.copyAt(engine.IDOf(d.object()), cluster)) }
}

func finishes(cluster string) step {
	return onMember(job(), cluster, func(c *memberCopy) { c.finished = kinds.Complete })
}

func scales(cluster string, replicas int32) step {
	return onMember(web(0), cluster, func(c *memberCopy) { c.replicas = replicas })
}

func observeAll(h *hub) { h.applyWorks() }

func TestTheLastValidSpecStaysInForce(t *testing.T) {
	assigned := func(name string) doc {
		return quota("overall: {cpu: 99}, staticAssignments: [{clusterName: " + name + ", hard: {cpu: 1}}]")
	}
	to := func(names string) doc { return op("o", labels("o"), "targetCluster: {clusterNames: ["+names+"]}") }
	tiered := func(tier string) string {
		return "placement: {clusterAffinity: {labelSelector: {matchLabels: {tier: " + tier + "}}}}"
	}
	regions := func(operator, values string) string {
		return "placement: {clusterAffinity: {fieldSelector: {matchExpressions: [{key: region, operator: " + operator + ", values: [" + values + "]}]}}}"
	}
	scenarios{
		"a quota with a wrong key": {
			set(pp("p", evenly), quota("overall: {cpu: 6}")), settle, setInvalid(quota("overall: {memroy: 1}")), set(web(90)), settlesAt("web QuotaExceeded: a=2/Held b=2/Held c=2/Held"),
		},
		"or its other keys":   {set(pp("p")), setInvalid(quota("overall: {cpu: 6, memroy: 1}")), settlesAt("web QuotaExceeded:")},
		"an invalid override": {set(pp("p", on("a"))), set(to("a")), setInvalid(op("o", labels("'not a value'"))), settlesAt("web: a=6{by=o}")},
		"an invalid policy takes new templates": {
			set(pp("p", on("a"))), setInvalid(pp("p", "preemption: Always")), set(deployment("api", 1)), settlesAt("api: a=1; web: a=6"),
		},
		"a typo in an affinity": {set(pp("p", on("a, b"))), settle, set(pp("p", on("x, b"))), settlesAt("web UnknownCluster: a=6 b=6"), statusContains(`there is no cluster \"x\"`)},
		"in a weight":           {set(pp("p", weighted("a", "b"))), settle, set(pp("p", weighted("x", "b")), web(9)), settlesAt("web UnknownCluster: a=6 b=3")},
		"in the first weights":  {set(pp("p", evenly)), settle, set(pp("p", weighted("x", "b"))), settlesAt("web UnknownCluster: a=2 b=2 c=2")},
		"in an exclusion": {
			set(pp("p", "placement: {clusterAffinity: {exclude: [a, b]}}")), settle, set(pp("p", "placement: {clusterAffinity: {exclude: [x, b]}}")), settlesAt("web UnknownCluster: c=6"),
		},
		"in a suspension": {
			set(pp("p", on("a"), suspendedOnA)), settle, set(pp("p", on("a"), strings.Replace(suspendedOnA, "[a]", "[x]", 1))), settlesAt("web UnknownCluster: a=6/Suspended"),
		},
		"in a label": {set(cluster("a").meta("labels: {tier: one}"), pp("p", tiered("one"))), settle, set(pp("p", tiered("eno"))), settlesAt("web NoClusterFit: a=6"), statusContains("tier=eno")},
		"in one of its values": {
			set(cluster("a", "region: eu"), cluster("b", "region: us"), pp("p", regions("In", "eu, us"))), settle, set(pp("p", regions("In", "eu, su"))), settlesAt("web UnknownCluster: a=6 b=6"),
		},
		"or one that it excludes": {
			set(cluster("a", "region: eu"), pp("p", regions("NotIn", "eu"))), settle, set(pp("p", regions("NotIn", "ue"))), settlesAt("web UnknownCluster: b=6 c=6"),
		},
		"also while the loser has no labels": {
			staysUp, set(cluster("a").meta("labels: {tier: one}"), pp("p", tiered("one"))), settle, set(pp("p", tiered("eno"))), blank("a"),
			set(cluster("a").meta("labels: {tier: one}"), web(7)), settlesAt("web NoClusterFit: a=7"),
		},
		"a template that changes policies is not": {
			set(pp("p", on("a"), "resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, labelSelector: {matchExpressions: [{key: prod, operator: DoesNotExist}]}}]"), pp("prod", on("b, x"))), settle,
			set(web(6).meta("labels: {prod: 'yes'}")), settlesAt("web by prod: b=6"),
		},
		"in an override": {set(pp("p", on("a")), to("a")), settle, set(to("x")), settlesAt("web: a=6{by=o}")},
		"in a quota":     {set(assigned("a")), settle, set(assigned("x")), settlesAt("q UnknownCluster: a{cpu=1}")},
		"in a policy that takes over": {
			set(pp("p", on("a, b"))), settle, set(pp("new", preempts, "priority: 1", on("x, b"))), settlesAt("web by new UnknownCluster: a=6 b=6"),
		},
		"until it is corrected":    {set(pp("p", on("a"))), settle, set(pp("p", on("x, b"))), settle, set(pp("p", on("b"))), settlesAt("web: b=6")},
		"or the cluster joins":     {set(pp("p", on("a"))), settle, set(pp("p", on("x, b"))), settle, set(cluster("x")), settlesAt("web: b=6 x=6")},
		"a cluster to come is not": {set(pp("p", on("a"))), settle, set(pp("p", on("a, b, x"))), settlesAt("web: a=6 b=6")},
		"nor one that has left":    {set(pp("p", on("a, c"))), settle, remove(cluster("c")), set(pp("p", on("b, c"))), settlesAt("web: b=6 c/Left")},
	}.run(t, append(clusters("a", "b", "c"), web(6))...)
}

func TestAMoveWaitsForTheNewCopy(t *testing.T) {
	placed := func(spec ...string) step {
		return func(h *hub) { h.run(set(pp("p", on("a")).spec(spec...)), settle, starting("b")) }
	}
	scenarios{
		"after an edit":              {placed(), set(pp("p", on("b"))), settlesAt("web: a=2/Evicted b=2"), becomesHealthy("b"), settlesAt("web: b=2")},
		"however long that takes":    {placed(), set(pp("p", on("b"))), settle, after(9999), settlesAt("web: a=2/Evicted b=2")},
		"and if the old is sick too": {placed(), unhealthy("a"), set(pp("p", on("b"))), settle, after(600), settlesAt("web: a=2/Evicted b=2")},
		"directly, its Service arrives while another workload stays": {
			staysUp, set(service(), deployment("api", 1), cluster("a").room(9)), placed(withServices, "failover: {cluster: {purgeMode: Directly}}", byRoom),
			set(pp("p", withServices, on("b"), "failover: {cluster: {purgeMode: Directly}}", byRoom)), settlesAt("api: b=1; web Unschedulable: a=2; door: a/Evicted b"),
		},
		"and it can be taken back": {placed(), set(pp("p", on("b"))), settle, set(pp("p", on("a"))), settlesAt("web: a=2")},
		"in two edits":             {placed(), set(pp("p", on("a, b"))), settle, set(pp("p", on("b"))), settlesAt("web: a=2/Evicted b=2")},
		"after a return":           {placed(on("a, b"), oneCluster), remove(cluster("a")), settle, set(cluster("a")), settlesAt("web: a/Evicted b=2"), becomesHealthy("b"), settlesAt("web: b=2")},
		"its Service stays with it": {
			set(service()), placed(withServices, on("a, b"), evenly), set(cluster("a", drained)), settlesAt("web: a=1/Evicted b=2; door: a/Evicted b"), becomesHealthy("b"), settlesAt("web: b=2; door: b"),
		},
		"also after an edit": {
			set(service()), placed(withServices, on("a, b"), evenly), set(pp("p", withServices, on("b"), evenly)), settlesAt("web: a=1/Evicted b=2; door: a/Evicted b"),
		},
		"and with one that cannot move": {
			set(service(), cluster("b").room(1)), placed(withServices, on("a, b"), byRoom), set(web(2), cluster("a", drained).room(9), cluster("b").room(0)), settle, after(9999),
			settlesAt("web Unschedulable: a=1 b=1; door: a/Evicted b"),
		},
		"dependencies outlast propagateDeps": {
			set(conf()), placed(withDeps), set(pp("p", on("a"))), settlesAt("web: a=2; conf Dependency: a/Held"), remove(web(0)), settlesAt(""),
		},
		"what stops being a template stays": {
			placed(), set(web(2).meta("ownerReferences: [{apiVersion: v1, kind: Node, controller: true}]")), settlesAt("web Orphaned: a=2/Held"),
		},
	}.run(t, cluster("a").room(2), cluster("b").room(2), web(2))
}

func TestAMoveLeavesData(t *testing.T) {
	all := scenarios{
		"a claim that is a dependency": {
			set(claim(), web(1).spec(mountsData), pp("p", withDeps, on("a"))), settle, set(pp("p", withDeps, on("b"))), settlesAt("web: b=1; data Dependency: a/Retained b"),
			remove(web(0)), settlesAt("data Dependency: a/Retained b/Retained"), remove(claim()), settlesAt(""),
		},
		"claims that go with their replicas": {
			set(web(6).spec("volumeClaimTemplates: [{}], persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}"), pp("p", evenly, on("a"))), settle,
			set(pp("p", evenly)), settlesAt("web Unschedulable: a=6"), set(pp("p", evenly).meta(reschedule)), settlesAt("web: a=3 b=3"),
		},
		"what an override has made hold data": {
			set(web(1), pp("p", on("a"))), settle, onMember(web(0), "a", func(c *memberCopy) { c.holdsData = true }), set(pp("p", on("b"))), settlesAt("web: a/Retained b=1"),
		},
		"on a drain, even directly": {
			set(claim(), pp("p", "resourceSelectors: [{apiVersion: v1, kind: PersistentVolumeClaim}], failover: {cluster: {purgeMode: Directly}}", oneCluster)), settle,
			set(cluster("a", drained)), settlesAt("data: a/Retained b"),
			onMember(claim(), "a", func(c *memberCopy) { c.exists = false }), observeAll, settlesAt("data: b"),
		},
	}
	for _, d := range []doc{
		claim(), manifest("v1", "PersistentVolume", "data"), manifest("v1", "Namespace", "data"), manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "data"),
		manifest("example.com/v1", "Database", "data").spec("storage: {volumeClaimTemplate: {}}"),
	} {
		selects := "resourceSelectors: [{apiVersion: " + d.object().GetAPIVersion() + ", kind: " + d.object().GetKind() + "}]"
		all[d.object().GetKind()] = []step{
			set(d, cpp("p", selects, on("a, b"))), settle, set(cpp("p", selects, on("b"))), settlesAt("data: a/Retained b"), set(cpp("p", selects, on("a"))), settlesAt("data: a b/Retained"),
		}
	}
	all.run(t, clusters("a", "b")...)
}

func TestAJobRunsOnce(t *testing.T) {
	ran := func(h *hub) { h.run(set(pp("p", jobs, oneCluster), job()), settle, finishes("a"), observeAll, settle) }
	running := func(h *hub) { h.run(set(pp("p", jobs, oneCluster), job()), settlesAt("job: a=1")) }
	divided := func(h *hub) {
		h.run(set(pp("p", jobs, weighted("a", "b")), job("parallelism: 3, completions: 9")), settlesAt("job: a=2{completions=6} b=1{completions=3}"))
	}
	scenarios{
		"after an edit":      {ran, set(pp("p", jobs, on("b"))), settlesAt("job Finished: a=1/Applied")},
		"a drain":            {ran, set(cluster("a", drained)), settlesAt("job Finished: a=1/Applied")},
		"a reschedule":       {ran, set(job().meta(reschedule), pp("p", jobs)), settlesAt("job Finished: a=1/Applied")},
		"or a leave":         {ran, remove(cluster("a")), settle, after(99 * 24 * 3600), settlesAt("job Finished: a/Left")},
		"by its own status":  {set(pp("p", jobs), job().with("status: {conditions: [{type: Complete, status: 'True'}]}")), settlesAt("job Finished:")},
		"a running one goes": {running, set(pp("p", jobs, on("b"))), next("job: a/Delete b=1/Waiting"), settlesAt("job: b=1")},
		"unless it ends first": {
			running, finishes("a"), set(pp("p", jobs, on("b"))), next("job: a/Delete b=1/Waiting"), settlesAt("job Finished: a/Applied"),
		},
		"or its cluster leaves first": {running, set(pp("p", jobs, on("b"))), func(h *hub) { h.decide() }, remove(cluster("a")), settlesAt("job Unschedulable: a/Left")},
		"or cannot be read":           {running, set(cluster("a", drained).down("Unknown")), observeAll, settlesAt("job Checking: a=1")},
		"though it was":               {running, set(cluster("a").down("Unknown"), pp("p", jobs, on("b"))), next("job Checking: a=1")},
		"also after two moves": {
			running, set(pp("p", jobs, on("b"))), func(h *hub) { h.decide() }, finishes("a"), set(cluster("a").down("Unknown")), settle,
			set(pp("p", jobs, on("c"))), settle, set(cluster("a")), settlesAt("job Finished: a/Applied"),
		},
		"one that has vanished may have run": {
			running, onMember(job(), "a", func(c *memberCopy) { c.exists = false }), observeAll, settlesAt("job Finished: a=1/Failed"), set(job().meta(reschedule)), settlesAt("job: a=1"),
		},
		"one that ends during a restore": {
			set(job().meta("uid: old"), pp("p", jobs, oneCluster)), settle, stored(func(s *placement.PlacementStatus) { s.Basis.Restored = true }), finishes("a"),
			set(job().meta("uid: new"), cluster("a", drained)), settlesAt("job Finished: a/Applied"),
		},
		"but for a failover": {
			running, set(pp("p", jobs, oneCluster, "failover: {cluster: {}}"), cluster("a").down("Unknown")), after(300), settlesAt("job: a/Removing/Waiting b=1"),
		},
		"a cluster that leaves keeps it": {running, remove(cluster("a")), settlesAt("job Unschedulable: a/Left"), set(job().meta(reschedule)), settlesAt("job: a/Left b=1")},
		"shares of completions stay":     {divided, set(pp("p", jobs, weighted("b", "a, c"))), settlesAt("job: a=2{completions=6} b=1{completions=3}")},
		"or move whole":                  {divided, set(pp("p", jobs, weighted("c", "b"))), settlesAt("job: b=1{completions=3} c=2{completions=6}")},
		"or not at all":                  {divided, set(pp("p", jobs, on("b"), evenly)), settlesAt("job Unschedulable: a=2{completions=6} b=1{completions=3}")},
		"all have ended":                 {divided, finishes("a"), finishes("b"), observeAll, set(pp("p", jobs, on("c"))), settlesAt("job Finished: a=2/Applied b=1/Applied")},
		"one that has ended stays":       {divided, finishes("a"), observeAll, set(pp("p", jobs, weighted("c", "b"))), settlesAt("job: a=2/Applied b=1{completions=3}")},
		"an Indexed Job goes whole":      {set(pp("p", jobs, weighted("b", "a")), job("parallelism: 4, completions: 10, completionMode: Indexed")), settlesAt("job: b=4")},
		"to a cluster with room": {
			set(cluster("a").room(3), cluster("c").room(4), pp("p", jobs, byRoom), job("parallelism: 4, completions: 10, completionMode: Indexed")), settlesAt("job: c=4"),
		},
	}.run(t, clusters("a", "b", "c")...)
}

func TestRetainedReplicasAreHandedOver(t *testing.T) {
	scaled := func(h *hub) { h.run(settle, scales("a", 15), observeAll, settlesAt("web: a=15 b=2")) }
	scenarios{
		"on a drain": {
			scaled, set(cluster("a", drained)), starting("b"), settlesAt("web: a=15/Evicted b=17"), scales("b", 10), becomesHealthy("b"), after(9999), settlesAt("web: a=15/Evicted b=10{replicas=17}"),
			scales("b", 17), observeAll, settlesAt("web: b=17"), scales("b", 5), observeAll, settlesAt("web: b=5"),
		},
		"when a cluster leaves":    {scaled, remove(cluster("a")), settlesAt("web: a/Left b=17")},
		"and counted":              {set(quota("overall: {cpu: 10}")), scaled, set(deployment("api", 1)), settlesAt("api QuotaExceeded:; web: a=15 b=2")},
		"once they have been read": {settle, scales("a", 15), onMember(web(0), "a", func(c *memberCopy) { c.seen = engine.Observation{} }), set(cluster("a", drained)), next("web Checking: a=4 b=2"), settlesAt("web: b=17")},
	}.run(t, cluster("a"), cluster("b"), pp("p", weighted("a", "b")), web(6).meta(retains))
}

func TestQuotasCountOverrides(t *testing.T) {
	more := op("o", "targetCluster: {clusterNames: [a]}, overriders: {plaintext: [{operator: replace, path: /spec/replicas, value: 9}]}")
	scenarios{
		"replicas":       {settle, set(more), settlesAt("web QuotaExceeded: a=1/Held b=1/Held")},
		"for the others": {set(quota("overall: {cpu: 11}"), more), settle, set(deployment("api", 1)), settlesAt("api QuotaExceeded:; web: a=1{replicas=9} b=1")},
	}.run(t, cluster("a"), cluster("b"), pp("p"), web(1), quota("overall: {cpu: 4}"))
}

func TestTheHubsOwnWorkloads(t *testing.T) {
	hubThat := func(does engine.Hub) step {
		return func(h *hub) {
			staysUp(h)
			h.state.SetHub("shop", does)
		}
	}
	scenarios{
		"a Job is not sent":        {hubThat(engine.Hub{RunsJobs: true}), settlesAt("job RunsOnHub:")},
		"nor before that is known": {hubThat(engine.Hub{KnownAt: start().Add(1e9)}), settlesAt("job Checking:"), after(1), settlesAt("job: a=1")},
		"unless it is to run":      {hubThat(engine.Hub{RunsJobs: true, Label: placement.TemplatesRun}), settlesAt("job: a=1")},
		"a copy gets its edits":    {settle, hubThat(engine.Hub{RunsJobs: true}), set(cluster("b")), settlesAt("job RunsOnHub: a=1")},
	}.run(t, cluster("a"), pp("p", jobs), job())
}

// stored changes each Placement, as it is read at a start.
func stored(change func(*placement.PlacementStatus)) step {
	return func(h *hub) {
		for _, d := range h.decisions {
			if d.Status != nil {
				d.Status = d.Status.DeepCopy()
				change(d.Status)
			}
		}
		h.restart()
	}
}

func TestARestoredPlacementWaits(t *testing.T) {
	restored := stored(func(s *placement.PlacementStatus) {
		s.Basis.Restored, s.Overrides = true, []placement.Reference{{Kind: "OverridePolicy", Name: "o"}}
	})
	const held, back = "web Restoring: a=1/Held b=1/Held; conf Dependency: a/Held b/Held", "web: a=1{by=o} b=1{by=o}; conf Dependency: a{by=o} b{by=o}"
	placing, marking := pp("p", evenly, withDeps), op("o", labels("o"))
	scenarios{
		"for its template": {settle, restored, remove(web(0)), settlesAt(held), statusContains("delete the Placement"), set(web(2).meta("uid: new")), settlesAt(back)},
		"its policy":       {settle, restored, remove(placing), set(cpp("other", on("a"))), settlesAt(held), set(placing), settlesAt(back)},
		"its overrides":    {settle, restored, remove(marking), settlesAt(strings.Replace(held, "Dependency", "Restoring", 1)), set(marking), settlesAt(back)},
		"the quota that it exceeds": {
			settle, set(quota("overall: {cpu: 2}"), web(90)), settle, restored, remove(quota()), settlesAt(held),
		},
		"its clusters": {
			settle, restored, remove(cluster("b")), settlesAt("web Restoring: a=1/Held b/Placed; conf Restoring: a/Held b/Dependency"), set(cluster("b")), settlesAt(back),
		},
		"or a reschedule": {settle, restored, remove(cluster("b")), settle, set(web(2).meta(reschedule), conf().meta(reschedule)), settlesAt("web: a=2{by=o} b/Left; conf Dependency: a{by=o} b/Left")},
	}.run(t, cluster("a"), cluster("b"), placing, marking, web(2), conf())
}

func TestCustomWorkloads(t *testing.T) {
	const sets = "resourceSelectors: [{apiVersion: example.com/v1, kind: Database}]"
	database := manifest("example.com/v1", "Database", "db")
	withPods := database.spec("replicas: 9, template: {spec: {" + podSpec + "}}")
	defined := func(h *hub) {
		staysUp(h)
		h.state.SetCRD(manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "x").
			spec("group: example.com, names: {kind: Database}, versions: [{name: v1, subresources: {scale: {specReplicasPath: .spec.size}}}]").object())
	}
	asV010 := stored(func(s *placement.PlacementStatus) {
		s.Basis.Rules, s.Basis.Replicas = 0, nil
		for n := range s.Clusters {
			s.Clusters[n].Replicas = nil
		}
	})
	scenarios{
		"beside a Pod template":    {set(withPods), settlesAt("db: a=6 b=3; conf Dependency: a b")},
		"by the scale subresource": {defined, set(database.spec("size: 3")), settlesAt("db: a=2 b=1"), statusContains("has no Pod template"), (*hub).restart, settlesAt("db: a=2 b=1")},
		"or not at all":            {set(database.spec("replicas: 9")), settlesAt("db: a b"), statusContains("cannot be found")},
		"under a quota":            {set(withPods, quota("overall: {cpu: 8}")), settlesAt("db QuotaExceeded:")},
		"as v0.1.0 placed it, though its CRD is read late": {
			set(database.spec("size: 3")), settle, asV010, settle, defined, settlesAt("db: a=3 b=3"),
		},
		"as v0.1.0 placed it": {
			set(withPods), settle, asV010, settlesAt("db: a=9 b=9; conf Dependency: a b"), statusContains("v0.1.0"), set(withPods.meta(reschedule)), settlesAt("db: a=6 b=3; conf Dependency: a b"),
		},
	}.run(t, cluster("a"), cluster("b"), conf(), pp("p", sets, withDeps, weighted("a", "b")))
}

func TestSecretLabels(t *testing.T) {
	prod, asV010 := cluster("b").with("status: {secretLabels: {env: prod}}"), stored(func(s *placement.PlacementStatus) { s.Basis.Rules = 0 })
	scenarios{
		"count":                       {set(prod), settlesAt("web: a=1")},
		"under the cluster's own":     {set(prod.meta("labels: {env: test}")), settlesAt("web: a=1 b=1")},
		"but move nothing of v0.1.0":  {set(cluster("b")), settle, set(prod), asV010, settlesAt("web: a=1 b=1"), statusContains("v0.1.0"), set(web(2)), settlesAt("web: a=2")},
		"unless they come after that": {set(cluster("b")), settle, asV010, settle, set(prod), settlesAt("web: a=1")},
	}.run(t, cluster("a"), web(1), pp("p", notProd))
}
