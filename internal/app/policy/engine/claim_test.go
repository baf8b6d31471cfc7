package engine_test

import (
	"testing"

	"github.com/skein/skein/internal/app/policy/engine"
)

const terminating = "deletionTimestamp: '2030-01-01T00:00:00Z'"

func TestPolicyPrecedence(t *testing.T) {
	scenarios{
		"no policy":                       {settlesAt("")},
		"another version":                 {set(pp("x", "resourceSelectors: [{apiVersion: apps/v2, kind: Deployment}]")), settlesAt("")},
		"another namespace":               {set(pp("x").meta("namespace: bank")), settlesAt("")},
		"namespaced first":                {set(cpp("x", byName, "priority: 9"), pp("y", "priority: -1")), settlesAt("web by y: a=1")},
		"priority before precision":       {set(pp("x", byName), pp("y", "priority: 1")), settlesAt("web by y: a=1")},
		"name before labels":              {set(pp("x", byLabels), pp("y", byName)), settlesAt("web by y: a=1")},
		"empty labels before kind":        {set(pp("x"), pp("y", byLabels)), settlesAt("web by y: a=1")},
		"then the first name":             {set(pp("y"), pp("x")), settlesAt("web by x: a=1")},
		"an invalid policy has no effect": {setInvalid(pp("x", "preemption: Always")), settlesAt("")},
		"a policy being deleted":          {set(pp("x").meta(terminating), pp("y")), settlesAt("web by y: a=1")},
		"a policy with no namespace":      {setInvalid(pp("x").meta("namespace: null")), settlesAt("")},
		"another scheduler":               {set(pp("p", "schedulerName: mine")), settlesAt("web OtherScheduler:")},
		"cluster scope": {
			set(manifest("v1", "Namespace", "n"), pp("x", "resourceSelectors: [{apiVersion: v1, kind: Namespace}]")), settlesAt(""),
			set(cpp("y", "resourceSelectors: [{apiVersion: v1, kind: Namespace}]")), settlesAt("n by y: a"),
		},
	}.run(t, cluster("a"), web(1))
}

func TestClaim(t *testing.T) {
	scenarios{
		"it sticks":                     {set(cpp("p")), settle, set(pp("x", byName, "priority: 9")), settlesAt("web: a=1")},
		"it ends with its policy":       {set(pp("p")), settle, set(pp("x")), remove(pp("p")), settlesAt("web by x: a=1")},
		"it ends with the match":        {set(pp("p")), settle, set(pp("x"), pp("p", configMaps)), settlesAt("web by x: a=1")},
		"it ends with its template":     {set(pp("p"), web(1).meta("uid: one")), settle, set(pp("x", byName), web(1).meta("uid: two")), settlesAt("web by x: a=1")},
		"namespaced preempts cluster":   {set(cpp("p", "priority: 9")), settle, set(pp("x", preempts)), settlesAt("web by x: a=1")},
		"cluster never preempts it":     {set(pp("p")), settle, set(cpp("x", preempts, "priority: 9")), settlesAt("web: a=1")},
		"an equal does not preempt":     {set(pp("p")), settle, set(pp("x", preempts)), settlesAt("web: a=1")},
		"a higher preempts":             {set(cpp("p")), settle, set(cpp("x", preempts, "priority: 1")), settlesAt("web by x: a=1")},
		"lowering the owner preempts":   {set(pp("p")), settle, set(pp("x", preempts)), settle, set(pp("p", "priority: -1")), settlesAt("web by x: a=1")},
		"an orphan is frozen till gone": {set(pp("p")), settle, remove(pp("p")), set(web(2)), settlesAt("web Orphaned: a=1/Held"), remove(web(0)), next("web TemplateGone: a/Delete"), settlesAt("")},
		"a terminating template":        {set(pp("p")), settle, set(web(1).meta(terminating)), next("web TemplateGone: a/Delete")},
		"an invalid edit": {
			set(pp("p", on("a"))), settle, set(cluster("b"), pp("x"), web(2)), setInvalid(pp("p", on("b"), "preemption: Always")),
			settlesAt("web: a=2"), statusContains("last valid spec"), set(pp("p", on("b"))), settlesAt("web: b=2"),
		},
		"an invalid template": {set(pp("p")), settle, set(web(1).spec("replicas: many")), settlesAt("web InvalidTemplate: a=1/Held")},
	}.run(t, cluster("a"), web(1))
}

func TestLazyActivation(t *testing.T) {
	scenarios{
		"a newer template goes at once": {set(pp("p", lazy), web(1)), settlesAt("web: a=1 b=1")},
		"an older one awaits its edit":  {set(web(1), pp("p", lazy)), settlesAt("web AwaitingEdit:"), set(web(2)), settlesAt("web: a=2 b=2")},
		"so does an edit of the policy": {
			set(pp("p", lazy, on("a")), web(1)), settle, set(pp("p", lazy, on("b"))), settlesAt("web: a=1"), statusContains("is lazy"),
			set(web(1).with("status: {replicas: 1}").meta("labels: {x.karmada.io/y: z}")), settlesAt("web: a=1"),
			set(web(1).meta("labels: {tier: front}")), settlesAt("web: b=1"),
		},
		"an orphan's edit is not the next": {
			set(pp("p", on("a")), web(1)), settle, remove(pp("p")), set(web(2)), settle, set(pp("p", lazy, on("b"))), settlesAt("web AwaitingEdit: a=1/Held"),
		},
		"another scheduler keeps it": {
			set(pp("x"), web(1)), settle, remove(pp("x")), set(pp("p", lazy, "schedulerName: mine"), web(2)), settlesAt("web OtherScheduler: a=1/Held b=1/Held"),
		},
	}.run(t, clusters("a", "b")...)
}

func TestNeverTemplates(t *testing.T) {
	all := scenarios{"a ReplicaSet's Pod": {
		set(cpp("p", "resourceSelectors: [{apiVersion: v1, kind: Pod}]")),
		set(manifest("v1", "Pod", "x").meta("ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, controller: true}]")), settlesAt(""),
	}}
	for _, namespace := range []string{"karmada-system", "karmada-cluster", "karmada-es-a", "kube-system", "fleet"} {
		all[namespace] = []step{set(cpp("p"), web(1).meta("namespace: "+namespace)), settlesAt("")}
	}
	for apiVersion, kind := range map[string]string{
		"v1": "Event", "events.k8s.io/v1": "Event", "coordination.k8s.io/v1": "Lease", "work.karmada.io/v1alpha1": "Work", "placement.skein.dev/v1alpha1": "Placement",
	} {
		all[apiVersion] = []step{set(cpp("p", "resourceSelectors: [{apiVersion: "+apiVersion+", kind: "+kind+"}]"), manifest(apiVersion, kind, "x")), settlesAt("")}
	}
	all.run(t, cluster("a"))
}

func TestAllNamespaces(t *testing.T) {
	namespace := func(name string) doc { return manifest("v1", "Namespace", name) }
	skipped := namespace("n").meta("labels: {namespace.karmada.io/skip-auto-propagation: 'true'}")
	optIn := func(h *hub) {
		h.opts.AllNamespaces = true
		h.restart()
	}
	scenarios{
		"off by default":           {set(namespace("n")), settlesAt("")},
		"everywhere, overridden":   {optIn, set(namespace("n"), cop("o", labels("o"))), settlesAt("n: a{by=o} b{by=o}")},
		"but for some":             {optIn, set(namespace("default"), namespace("kube-public"), namespace("fleet"), skipped), settlesAt("")},
		"skipping removes nothing": {optIn, set(namespace("n")), settle, set(skipped), settlesAt("n Orphaned: a/Held b/Held")},
		"deleting does":            {optIn, set(namespace("n")), settle, remove(skipped), next("n TemplateGone: a/Delete b/Delete")},
	}.run(t, cluster("a"), cluster("b", drained))
}

func TestLosersAreToldWhy(t *testing.T) {
	h := newHub(t)
	h.run(set(cluster("a"), web(1), pp("p", byLabels), pp("later", "priority: -1"), pp("loose"), pp("z", byLabels), cpp("wide")), settle, set(pp("new", byName)), settle)
	want := map[string]string{
		"later": "its priority is lower", "loose": "its selector is looser", "z": "its name sorts later",
		"wide": "a namespaced policy comes first", "new": "the template was claimed before, and it does not preempt",
	}
	got, all := map[string]string{}, h.decisions[engine.IDOf(web(0).object())].MatchingPolicies
	for _, c := range all {
		if c.ID.Name != "p" {
			got[c.ID.Name] = c.LostTo(engine.IDOf(pp("p").object()), all)
		}
	}
	if h.encode(got) != h.encode(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
