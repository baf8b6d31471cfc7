package engine_test

import (
	"testing"

	"github.com/skein/skein/internal/app/policy/engine"
)

const terminating = "deletionTimestamp: '2030-01-01T00:00:00Z'"

func TestContest(t *testing.T) {
	stories{
		"no policy":                       {rests("")},
		"another version":                 {set(pp("x", "resourceSelectors: [{apiVersion: apps/v2, kind: Deployment}]")), rests("")},
		"another namespace":               {set(pp("x").meta("namespace: bank")), rests("")},
		"namespaced first":                {set(cpp("x", byName, "priority: 9"), pp("y", "priority: -1")), rests("web by y: a=1")},
		"priority before precision":       {set(pp("x", byName), pp("y", "priority: 1")), rests("web by y: a=1")},
		"name before labels":              {set(pp("x", byLabels), pp("y", byName)), rests("web by y: a=1")},
		"empty labels before kind":        {set(pp("x"), pp("y", byLabels)), rests("web by y: a=1")},
		"then the first name":             {set(pp("y"), pp("x")), rests("web by x: a=1")},
		"an invalid policy has no effect": {setInvalid(pp("x", "preemption: Always")), rests("")},
		"a policy being deleted":          {set(pp("x").meta(terminating), pp("y")), rests("web by y: a=1")},
		"a policy with no namespace":      {setInvalid(pp("x").meta("namespace: null")), rests("")},
		"another scheduler":               {set(pp("p", "schedulerName: mine")), rests("web OtherScheduler:")},
		"cluster scope": {
			set(manifest("v1", "Namespace", "n"), pp("x", "resourceSelectors: [{apiVersion: v1, kind: Namespace}]")), rests(""),
			set(cpp("y", "resourceSelectors: [{apiVersion: v1, kind: Namespace}]")), rests("n by y: a"),
		},
	}.tell(t, cluster("a"), web(1))
}

func TestClaim(t *testing.T) {
	stories{
		"it sticks":                     {set(cpp("p")), settle, set(pp("x", byName, "priority: 9")), rests("web: a=1")},
		"it ends with its policy":       {set(pp("p")), settle, set(pp("x")), remove(pp("p")), rests("web by x: a=1")},
		"it ends with the match":        {set(pp("p")), settle, set(pp("x"), pp("p", configMaps)), rests("web by x: a=1")},
		"it ends with its template":     {set(pp("p"), web(1).meta("uid: one")), settle, set(pp("x", byName), web(1).meta("uid: two")), rests("web by x: a=1")},
		"namespaced preempts cluster":   {set(cpp("p", "priority: 9")), settle, set(pp("x", preempts)), rests("web by x: a=1")},
		"cluster never preempts it":     {set(pp("p")), settle, set(cpp("x", preempts, "priority: 9")), rests("web: a=1")},
		"an equal does not preempt":     {set(pp("p")), settle, set(pp("x", preempts)), rests("web: a=1")},
		"a higher preempts":             {set(cpp("p")), settle, set(cpp("x", preempts, "priority: 1")), rests("web by x: a=1")},
		"lowering the holder preempts":  {set(pp("p")), settle, set(pp("x", preempts)), settle, set(pp("p", "priority: -1")), rests("web by x: a=1")},
		"an orphan is frozen till gone": {set(pp("p")), settle, remove(pp("p")), set(web(2)), rests("web Orphaned: a=1/Held"), remove(web(0)), next("web TemplateGone: a/Delete"), rests("")},
		"a terminating template":        {set(pp("p")), settle, set(web(1).meta(terminating)), next("web TemplateGone: a/Delete")},
		"an invalid edit": {
			set(pp("p", on("a"))), settle, set(cluster("b"), pp("x"), web(2)), setInvalid(pp("p", on("b"), "preemption: Always")),
			rests("web: a=2"), says("last valid form"), set(pp("p", on("b"))), rests("web: b=2"),
		},
		"an invalid template": {set(pp("p")), settle, set(web(1).spec("replicas: many")), rests("web InvalidTemplate: a=1/Held")},
	}.tell(t, cluster("a"), web(1))
}

func TestLazyActivation(t *testing.T) {
	stories{
		"a newer template goes at once": {set(pp("p", lazy), web(1)), rests("web: a=1 b=1")},
		"an older one awaits its edit":  {set(web(1), pp("p", lazy)), rests("web AwaitingEdit:"), set(web(2)), rests("web: a=2 b=2")},
		"so does an edit of the policy": {
			set(pp("p", lazy, on("a")), web(1)), settle, set(pp("p", lazy, on("b"))), rests("web: a=1"), says("is lazy"),
			set(web(1).with("status: {replicas: 1}").meta("labels: {x.karmada.io/y: z}")), rests("web: a=1"),
			set(web(1).meta("labels: {tier: front}")), rests("web: b=1"),
		},
		"an orphan's edit is not the next": {
			set(pp("p", on("a")), web(1)), settle, remove(pp("p")), set(web(2)), settle, set(pp("p", lazy, on("b"))), rests("web AwaitingEdit: a=1/Held"),
		},
		"another scheduler keeps it": {
			set(pp("x"), web(1)), settle, remove(pp("x")), set(pp("p", lazy, "schedulerName: mine"), web(2)), rests("web OtherScheduler: a=1/Held b=1/Held"),
		},
	}.tell(t, clusters("a", "b")...)
}

func TestNeverTemplates(t *testing.T) {
	all := stories{"a ReplicaSet's Pod": {
		set(cpp("p", "resourceSelectors: [{apiVersion: v1, kind: Pod}]")),
		set(manifest("v1", "Pod", "x").meta("ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, controller: true}]")), rests(""),
	}}
	for _, namespace := range []string{"karmada-system", "karmada-cluster", "karmada-es-a", "kube-system", "fleet"} {
		all[namespace] = []step{set(cpp("p"), web(1).meta("namespace: "+namespace)), rests("")}
	}
	for apiVersion, kind := range map[string]string{
		"v1": "Event", "events.k8s.io/v1": "Event", "coordination.k8s.io/v1": "Lease", "work.karmada.io/v1alpha1": "Work", "placement.skein.dev/v1alpha1": "Placement",
	} {
		all[apiVersion] = []step{set(cpp("p", "resourceSelectors: [{apiVersion: "+apiVersion+", kind: "+kind+"}]"), manifest(apiVersion, kind, "x")), rests("")}
	}
	all.tell(t, cluster("a"))
}

func TestAllNamespaces(t *testing.T) {
	namespace := func(name string) doc { return manifest("v1", "Namespace", name) }
	skipped := namespace("n").meta("labels: {namespace.karmada.io/skip-auto-propagation: 'true'}")
	optIn := func(h *hub) {
		h.opts.AllNamespaces = true
		h.restart()
	}
	stories{
		"off by default":           {set(namespace("n")), rests("")},
		"everywhere, overridden":   {optIn, set(namespace("n"), cop("o", labels("o"))), rests("n: a{by=o} b{by=o}")},
		"but for some":             {optIn, set(namespace("default"), namespace("kube-public"), namespace("fleet"), skipped), rests("")},
		"skipping removes nothing": {optIn, set(namespace("n")), settle, set(skipped), rests("n Orphaned: a/Held b/Held")},
		"deleting does":            {optIn, set(namespace("n")), settle, remove(skipped), next("n TemplateGone: a/Delete b/Delete")},
	}.tell(t, cluster("a"), cluster("b", drained))
}

func TestLosersAreToldWhy(t *testing.T) {
	h := newHub(t)
	h.run(set(cluster("a"), web(1), pp("p", byLabels), pp("later", "priority: -1"), pp("loose"), pp("z", byLabels), cpp("wide")), settle, set(pp("new", byName)), settle)
	want := map[string]string{
		"later": "its priority is lower", "loose": "its selector is looser", "z": "its name sorts later",
		"wide": "a namespaced policy comes first", "new": "the template was claimed before, and it does not preempt",
	}
	got, all := map[string]string{}, h.decisions[engine.IDOf(web(0).object())].Contenders
	for _, c := range all {
		if c.ID.Name != "p" {
			got[c.ID.Name] = c.LostTo(engine.IDOf(pp("p").object()), all)
		}
	}
	if h.encode(got) != h.encode(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
