package projection

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/pkg/projection/internal/plan"
)

// The reasons of the condition Ready.
const (
	reasonServing         = "Serving"
	reasonFailed          = "CompilationFailed"
	reasonServingPrevious = "ServingPreviousConfiguration"
	reasonNotRegistered   = "NotRegistered"
	reasonGroupNotAllowed = "GroupNotAllowed"
	reasonNameReserved    = "NameReservedByFile"
)

// state is what is known of one projection. It is under the controller's lock, and only its own compilation writes compiled.
type state struct {
	id
	// written has a nil projection until that has been read.
	written definition
	compiled

	// routed is the resource that the router has from it, if any, and rival the projection that has it instead.
	routed schema.GroupVersionResource
	rival  string

	logged  []metav1.Condition
	uncount func()
}

// compiled is the outcome of a compilation.
type compiled struct {
	// of has a nil projection until there has been one.
	of      definition
	serving *serving
	// proven is the last recipe whose statements the database has accepted.
	proven *recipe
	// refusal is the reason if the projection may not be served at all.
	refusal string
	failure error
	// retry means that the previous version could not be brought up to date.
	retry bool
}

func (c compiled) tried() bool { return c.of.CustomResourceProjection != nil }

// fault returns why the projection is not served as it is written, if it is not.
func (p *state) fault() (reason string, err error) {
	switch {
	case p.refusal != "":
		return p.refusal, p.failure
	case p.failure != nil && p.isRouted():
		return reasonServingPrevious, p.failure
	case p.failure != nil:
		return reasonFailed, p.failure
	case p.rival != "":
		return reasonFailed, fmt.Errorf("spec.resource: the projection %s already serves that plural or that kind in %s", p.rival, p.of.claim().GroupVersion())
	default:
		return reasonServing, nil
	}
}

func (p *state) isRouted() bool { return !p.routed.Empty() }

// claims are the resources that the projection serves, or would if it compiled.
func (p *state) claims() (claims []schema.GroupVersionResource) {
	if p.serving != nil {
		claims = append(claims, p.serving.plan.Resource)
	}
	if p.tried() && p.refusal == "" && !errors.Is(p.failure, errGroupNotAllowed) && plan.CanServe(p.of.claim().GroupVersion()) {
		claims = append(claims, p.of.claim())
	}
	return claims
}

func (c *Controller) stateOf(of id) *state {
	if c.projections[of] == nil {
		c.projections[of] = &state{id: of, uncount: func() {}}
	}
	return c.projections[of]
}

func (c *Controller) recompile(concerned func(*state) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for of, p := range c.projections {
		if p.written.CustomResourceProjection != nil && concerned(p) {
			c.compiles.Add(of)
		}
	}
}

// update makes a change, and then decides anew who serves what.
func (c *Controller) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	// Until then, a rival that should win may still be compiling.
	if !c.settled && (!c.listed || slices.ContainsFunc(slices.Collect(maps.Values(c.projections)), func(p *state) bool { return !p.tried() })) {
		return
	}
	c.opts.Router.publish(c.arbitrate())
	if !c.settled {
		c.settled = true
		for of := range c.projections {
			c.reports.Add(of)
		}
		c.registerAll()
	}
}

// arbitrate gives each resource to the projection that has it, or else to the oldest.
func (c *Controller) arbitrate() routes {
	table := routes{served: map[schema.GroupVersionResource]*serving{}, claimed: map[schema.GroupVersionResource]string{}}
	var candidates []*state
	for _, p := range c.projections {
		for _, claim := range p.claims() {
			table.claimed[claim] = p.name
		}
		if p.serving != nil {
			candidates = append(candidates, p)
		} else {
			p.routed, p.rival = schema.GroupVersionResource{}, ""
		}
	}
	newcomer := func(p *state) int {
		if p.routed == p.serving.plan.Resource {
			return 0
		}
		return 1
	}
	slices.SortFunc(candidates, func(a, b *state) int {
		return cmp.Or(newcomer(a)-newcomer(b), a.of.CreationTimestamp.Compare(b.of.CreationTimestamp.Time), cmp.Compare(a.name, b.name))
	})
	resources, kinds := map[schema.GroupVersionResource]string{}, map[schema.GroupVersionKind]string{}
	for _, p := range candidates {
		resource, kind := p.serving.plan.Resource, p.serving.plan.Kind
		rival := cmp.Or(resources[resource], kinds[kind])
		if rival != p.rival {
			c.reports.Add(p.id)
			c.registrations.Add(resource.GroupVersion())
		}
		if p.routed, p.rival = (schema.GroupVersionResource{}), rival; rival == "" {
			p.routed, table.served[resource], resources[resource], kinds[kind] = resource, p.serving, p.name, p.name
		}
	}
	return table
}
