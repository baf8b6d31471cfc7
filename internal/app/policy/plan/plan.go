// Package plan runs the policy engine on documents, or on what a hub holds, and prints the result. It writes to no cluster.
package plan

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	multicluster "github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/yaml"
)

const notReady = "the cluster is not ready"

// Options has a good zero value.
type Options struct {
	engine.Options
	// Namespace is for the documents that name none. It defaults to "default".
	Namespace string
	// Now defaults to the present.
	Now time.Time
}

// Result is a plan.
type Result struct {
	// Placements are sorted by namespace, kind, name and cluster.
	Placements []Placement
	// Changes are how that differs from what the members have, in the same order. They are nil unless the hub was read.
	Changes  []Change
	Warnings []string
	// Failures are the policies that cannot be met and the overrides that fail.
	Failures []error

	state     *engine.State
	templates []engine.Planned
}

// Placement is one object on one cluster.
type Placement struct {
	Cluster string
	// Object may be shared with other placements. Offline, it lacks the defaults that its member would fill in.
	Object *unstructured.Unstructured
	// Held says why it is not written yet, if it is not.
	Held string

	template *engine.Planned
}

// Make plans the documents alone. Its error joins all the problems in them.
func Make(documents []yaml.Document, opts Options) (*Result, error) {
	in := newInput(opts)
	if err := in.addDocuments(documents); err != nil {
		return nil, err
	}
	if err := in.fillState(); err != nil {
		return nil, err
	}
	return in.plan(), nil
}

// MakeLive plans what the hub would do from here, if the documents were applied to it. It only reads.
func MakeLive(ctx context.Context, hub client.Client, documents []yaml.Document, opts Options) (*Result, error) {
	in := newInput(opts)
	in.mapper = hub.RESTMapper()
	if err := in.addDocuments(documents); err != nil {
		return nil, err
	}
	if err := in.addHub(ctx, hub); err != nil {
		return nil, err
	}
	return in.plan(), nil
}

func newInput(opts Options) *input {
	opts.Namespace = cmp.Or(opts.Namespace, metav1.NamespaceDefault)
	if opts.Now.IsZero() {
		opts.Now = time.Now()
	}
	return &input{
		opts: opts, state: engine.NewState(opts.Options),
		given: map[engine.ID]yaml.Document{}, clusters: map[string]*cluster{},
		policies: map[engine.ID]*loadedPolicy{}, templates: map[engine.ID]*unstructured.Unstructured{},
		onHub: map[engine.ID]*unstructured.Unstructured{}, stored: map[engine.ID]*stored{}, unedited: sets.New[engine.ID](), unchanged: map[string]int{},
	}
}

func (in *input) plan() *Result {
	all := in.state.Plan(in.engineTemplates(), in.observe, in.opts.Now)
	r := &Result{state: in.state, templates: slices.DeleteFunc(slices.Clone(all), func(t engine.Planned) bool {
		_, given := in.given[t.ID]
		return !given && t.Status == nil
	})}

	in.warnOfPolicies()
	works := 0
	for _, t := range r.templates {
		works += len(t.Works)
	}
	r.Placements = make([]Placement, 0, works)
	for n := range r.templates {
		t := &r.templates[n]
		r.Failures = append(r.Failures, t.Failures()...)
		in.warnOfTemplate(t)
		first := len(r.Placements)
		for _, order := range t.Works {
			if p, placed := placementOf(t, order); placed {
				r.Placements = append(r.Placements, p)
			}
		}
		if written := in.given[t.ID].Object; in.mapper == nil && written != in.templates[t.ID] && written != nil {
			dropDefaults(r.Placements[first:], t, written)
		}
	}
	if in.mapper != nil {
		r.Changes = in.changes(all)
		in.warnOfRemovals(r.Changes)
	}
	in.warnOfUnchanged()
	r.Warnings = in.warnings.lines()
	return r
}

func (in *input) fillState() error {
	members := 0
	for _, name := range slices.Sorted(maps.Keys(in.clusters)) {
		if c := in.clusters[name]; c.Status.State == multicluster.StateUnregistered {
			in.warnings.add("cluster "+name, "not in the fleet, since the state is Unregistered")
		} else {
			in.state.SetCluster(engine.NewCluster(c.KubernetesCluster, c.offline), in.opts.Now)
			members++
		}
	}
	for _, p := range in.policies {
		if p.onHub != nil {
			in.state.SetPolicy(p.onHub)
		}
		in.state.SetPolicy(p.Policy)
		p.Policy = cmp.Or(in.state.Policy(p.ID), p.Policy)
	}
	switch {
	case members > 0:
		return nil
	case in.mapper != nil:
		return errors.New("there is no cluster: add one with skein cluster join, and run skein hub, which keeps its KubernetesCluster; or give such documents with -f")
	default:
		return errors.New("there is no cluster: give KubernetesCluster or Karmada Cluster documents with -f, or read the hub's with --live")
	}
}

// placementOf leaves out what is removed, fails, or is held by more than a suspension or an outage.
func placementOf(t *engine.Planned, order engine.Work) (p Placement, placed bool) {
	rendered := t.Copies[order.Cluster.Name]
	if rendered == nil || rendered.Err != nil {
		return p, false
	}
	p = Placement{Cluster: order.Cluster.Name, Object: rendered.Object, template: t}
	switch {
	case order.Action == engine.Apply && !order.Cluster.Ready():
		p.Held = notReady
	case order.Action == engine.Apply:
	case order.State == placement.StateSuspended && (order.Role == placement.RoleDependency || t.Frozen == ""):
		p.Held = order.Message
	default:
		return p, false
	}
	return p, true
}
