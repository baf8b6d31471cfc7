package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	multicluster "github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
)

// plan passes the templates on in the order given.
func (h *hub) plan(docs ...doc) []engine.Planned {
	h.set(docs...)
	var templates []*engine.Template
	for _, d := range docs {
		if h.templates[engine.IDOf(d.object())] != nil {
			templates = append(templates, &engine.Template{Unstructured: d.object(), FromFile: true})
		}
	}
	plan := h.state.Plan(templates, nil, h.now)
	for _, p := range plan {
		h.decisions[p.ID] = p.Decision
	}
	return plan
}

func (h *hub) summary(plan []engine.Planned) string {
	var all []any
	for _, p := range plan {
		all = append(all, p.ID, p.Status, p.Rendering, p.Missing)
	}
	return h.encode(all)
}

func TestPlanServesDependenciesAndLazyPolicies(t *testing.T) {
	h := newHub(t)
	h.plan(conf(), web(1), cluster("a"), pp("p", withDeps, lazy), quota("overall: {cpu: 1}, staticAssignments: [{clusterName: a, hard: {cpu: 1}}]"))
	h.expect("web: a=1; q: a{cpu=1}; conf Dependency: a")
}

func TestPlanReportsProblems(t *testing.T) {
	plan := newHub(t).plan(cluster("a"), web(1), deployment("api", 1), pp("p", byName, withDeps), pp("typo", on("x")),
		op("o", "overriders: {plaintext: [{operator: remove, path: /spec/nothing}]}"))
	for n, want := range []string{
		"Deployment shop/api: NoClusterFit: no cluster is fit: a: it is not in clusterNames",
		`Deployment shop/web: cluster "a": OverridePolicy shop/o: overriders: `,
	} {
		if failures := plan[n].Failures(); len(failures) != 1 || !strings.HasPrefix(failures[0].Error(), want) {
			t.Errorf("got %q, want %q", failures, want)
		}
	}
	if want := []engine.ID{engine.IDOf(conf().object())}; !slices.Equal(plan[1].Missing, want) {
		t.Errorf("missing are %v, want %v", plan[1].Missing, want)
	}
}

func TestAClusterWithNoStatusIsReadyOnlyOffline(t *testing.T) {
	for offline, want := range map[bool]string{true: "web: a=1", false: "web NoClusterFit:"} {
		h := newHub(t)
		h.setCluster(engine.NewCluster(decode[multicluster.KubernetesCluster](t, cluster("a").with("status: null")), offline))
		h.run(set(web(1), pp("p")), next(want))
	}
}

func TestSetClusterSaysWhatHasChanged(t *testing.T) {
	state := engine.NewState(engine.Options{})
	var got []engine.Change
	for _, d := range []doc{cluster("a"), cluster("a"), cluster("a").room(1), cluster("a", drained).room(1), cluster("a", drained).room(1).down("False")} {
		got = append(got, state.SetCluster(engine.NewCluster(decode[multicluster.KubernetesCluster](t, d), false), start()))
	}
	got = append(got, state.RemoveCluster("a"), state.RemoveCluster("a"))
	want := []engine.Change{engine.AnyChange, engine.NoChange, engine.Capacity, engine.AnyChange, engine.AnyChange, engine.AnyChange, engine.NoChange}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
