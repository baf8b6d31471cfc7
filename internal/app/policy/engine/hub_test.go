package engine_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	multicluster "github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/yaml"
)

// hub drives a State as the controller does, with simulated members and a simulated clock.
type hub struct {
	t     rapid.TB
	opts  engine.Options
	state *engine.State
	now   time.Time
	// alwaysRestart restarts the hub before each round of decisions.
	alwaysRestart bool

	version   int
	clusters  map[string]*engine.Cluster
	policies  map[engine.ID]writtenPolicy
	templates map[engine.ID]*engine.Template // nil for a quota, and once deleted
	decisions map[engine.ID]*engine.Decision
	// onServer, if set, is the only template as the server has it, while its event is on the way.
	onServer *unstructured.Unstructured

	copies map[location]*memberCopy
	// health is by cluster. Copies on the others are healthy.
	health map[string]*bool
	// written, if set, is called for each copy that is created or deleted, and decided for each decision.
	written func(at location, before memberCopy)
	decided func(id engine.ID, last *placement.PlacementStatus)
}

type writtenPolicy struct {
	*engine.Policy
	doc doc
}

func newHub(t rapid.TB) *hub {
	opts := engine.Options{ClusterNamespace: "fleet"}
	return &hub{
		t: t, opts: opts, state: engine.NewState(opts), now: start(), clusters: map[string]*engine.Cluster{}, policies: map[engine.ID]writtenPolicy{},
		templates: map[engine.ID]*engine.Template{}, decisions: map[engine.ID]*engine.Decision{}, copies: map[location]*memberCopy{}, health: map[string]*bool{},
	}
}

func decode[T any](t rapid.TB, d doc) *T {
	t.Helper()
	typed, err := yaml.Decode[T](yaml.Document{Object: d.object()})
	if err != nil {
		t.Fatal(err)
	}
	return typed
}

// policyIn returns nil for a document of any other kind.
func policyIn(t rapid.TB, d doc) *engine.Policy {
	var typed client.Object
	switch d["kind"] {
	case policy.KindPropagationPolicy:
		typed = decode[policy.PropagationPolicy](t, d)
	case policy.KindClusterPropagationPolicy:
		typed = decode[policy.ClusterPropagationPolicy](t, d)
	case policy.KindOverridePolicy:
		typed = decode[policy.OverridePolicy](t, d)
	case policy.KindClusterOverridePolicy:
		typed = decode[policy.ClusterOverridePolicy](t, d)
	case policy.KindFederatedResourceQuota:
		typed = decode[policy.FederatedResourceQuota](t, d)
	default:
		typed = d.object()
	}
	return engine.NewPolicy(typed)
}

func (h *hub) set(docs ...doc) {
	h.t.Helper()
	for _, d := range docs {
		h.version++
		d = d.with()
		d.object().SetResourceVersion(strconv.Itoa(h.version))
		if created := d.object().GetCreationTimestamp(); created.IsZero() && d["kind"] != "KubernetesCluster" { // Each write has a second of its own.
			d.object().SetCreationTimestamp(metav1.NewTime(start().Add(time.Duration(h.version) * time.Second)))
		}
		switch p := policyIn(h.t, d); {
		case p != nil && len(p.Invalid) > 0:
			h.t.Fatalf("%s: %v", p.ID, p.Invalid)
		case p != nil:
			h.setPolicy(p, d)
		case d["kind"] == "KubernetesCluster":
			h.setCluster(engine.NewCluster(decode[multicluster.KubernetesCluster](h.t, d), false))
		default:
			h.templates[engine.IDOf(d.object())] = &engine.Template{Unstructured: d.object()}
		}
	}
}

func (h *hub) setPolicy(p *engine.Policy, d doc) {
	h.policies[p.ID] = writtenPolicy{p, d}
	h.state.SetPolicy(p)
	if p.ID.Kind == policy.KindFederatedResourceQuota {
		h.templates[engine.QuotaCopies(p.ID)] = h.templates[engine.QuotaCopies(p.ID)]
	}
}

func (h *hub) setCluster(c *engine.Cluster) {
	h.clusters[c.Name] = c
	h.state.SetCluster(c, h.now)
}

func (h *hub) remove(d doc) {
	switch id := engine.IDOf(d.object()); {
	case id.Kind == "KubernetesCluster":
		delete(h.clusters, id.Name)
		h.state.RemoveCluster(id.Name)
	case h.policies[id].Policy != nil:
		delete(h.policies, id)
		h.state.RemovePolicy(id)
	default:
		h.templates[id] = nil
	}
}

func (h *hub) encode(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		h.t.Fatal(err)
	}
	return string(data)
}

// restart discards the State, and rebuilds it from the statuses' JSON.
func (h *hub) restart() {
	last := h.state
	h.state = engine.NewState(h.opts)
	for _, c := range h.clusters {
		h.state.SetCluster(c, h.now)
	}
	for _, p := range h.policies {
		if inForce := last.Policy(p.ID); inForce != nil && inForce.Spec != p.Spec {
			p.Policy = policyIn(h.t, p.doc.with("status: {lastValid: "+h.encode(inForce.Spec)+"}"))
		}
		h.state.SetPolicy(p.Policy)
	}
	for id, d := range h.decisions {
		var status *placement.PlacementStatus
		if err := json.Unmarshal([]byte(h.encode(d.Status)), &status); err != nil {
			h.t.Fatal(err)
		}
		h.state.SetDecision(id, status)
	}
}

// ids has the dependencies last.
func (h *hub) ids() []engine.ID {
	ids := slices.SortedFunc(maps.Keys(h.templates), engine.ID.Compare)
	isDependency := func(id engine.ID) bool { return id.Kind == "ConfigMap" || id.Kind == "PersistentVolumeClaim" }
	return slices.Concat(
		slices.DeleteFunc(slices.Clone(ids), isDependency),
		slices.DeleteFunc(slices.Clone(ids), func(id engine.ID) bool { return !isDependency(id) }),
	)
}

// decide makes one decision for each template, and reports whether a Work has changed.
func (h *hub) decide() (changed bool) {
	if h.alwaysRestart {
		h.restart()
	}
	for _, id := range h.ids() {
		last := h.state.Decided(id)
		d := h.state.Decide(id, h.templates[id], func(cluster string) engine.Observation { return h.copyAt(id, cluster).seen }, h.now)
		if d.NeedsConfirmation() {
			d.ConfirmWait(cmp.Or(h.onServer, h.templates[id].Unstructured))
		}
		if h.decisions[id] = d; h.decided != nil {
			h.decided(id, last)
		}
		works := map[string]string{}
		for _, o := range d.Works {
			works[o.Cluster.Name] = describeWork(o) + d.Status.Basis.Edit
			if o.RaiseTo != nil { // The copy is then rendered with that count, whatever it has.
				works[o.Cluster.Name] = fmt.Sprint(o.Action, max(*o.RaiseTo, *o.Replicas), d.Status.Basis.Edit)
			}
			h.copyAt(id, o.Cluster.Name)
		}
		for at, c := range h.copies {
			if at.id == id && c.order != works[at.cluster] {
				c.order, c.seen, c.raised = works[at.cluster], engine.Observation{}, false
				// A cluster that has left frees quota, for which others may be waiting.
				changed = changed || c.order != "" || h.clusters[at.cluster] == nil
			}
		}
	}
	return changed
}

// settle decides for as long as the controller would have a reason to, and checks that one more round would change nothing.
func (h *hub) settle(eachRound ...func()) {
	h.t.Helper()
	for round, busy := 0, true; busy; round++ {
		if round == 30 {
			h.t.Fatalf("it does not come to rest: %s", h.outcome())
		}
		busy = h.decide()
		for _, check := range eachRound {
			check()
		}
		busy = h.applyWorks() || busy
	}
	before := h.statuses()
	h.decide()
	for n, status := range h.statuses() {
		if status != before[n] {
			h.t.Fatalf("at rest, deciding again changes\n%s\nto\n%s", before[n], status)
		}
	}
}

// statuses leaves out why clusters were rejected, since one that is just being evicted is then rejected for its taint.
func (h *hub) statuses() (all []string) {
	for _, id := range h.ids() {
		status := h.decisions[id].Status.DeepCopy()
		if status != nil {
			status.Rejected = nil
		}
		all = append(all, h.encode(status))
	}
	return all
}
