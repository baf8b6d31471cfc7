package projection

import (
	"cmp"
	"context"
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

// state is what is known of one projection. The controller's lock guards it, and only the projection's own compilation writes compiled.
type state struct {
	id
	// written has a nil projection until that has been read.
	written definition
	compiled

	// routed is the resource that the router serves from it, if any. conflict names the projection that serves that resource instead.
	routed   schema.GroupVersionResource
	conflict string

	logged  []metav1.Condition
	uncount func()
}

// compiled is the outcome of a compilation.
type compiled struct {
	// of is the definition that was compiled. Its projection is nil before the first compilation.
	of      definition
	serving *serving
	// verified is the last config whose statements the database has accepted.
	verified *config
	// refusal is the reason if the projection may not be served at all.
	refusal string
	failure error
	// retry means that the previous version could not be brought up to date.
	retry bool
}

func (c compiled) tried() bool { return c.of.CustomResourceProjection != nil }

// problem returns why the projection is not served as it is written, if it is not.
func (p *state) problem() (reason string, err error) {
	switch {
	case p.refusal != "":
		return p.refusal, p.failure
	case p.failure != nil && p.isRouted():
		return reasonServingPrevious, p.failure
	case p.failure != nil:
		return reasonFailed, p.failure
	case p.conflict != "":
		return reasonFailed, fmt.Errorf("spec.resource: the projection %s already serves that plural or that kind in %s", p.conflict, p.of.declared().GroupVersion())
	default:
		return reasonServing, nil
	}
}

func (p *state) isRouted() bool { return !p.routed.Empty() }

// declaredResources are the resources that the projection serves, or would if it compiled.
func (p *state) declaredResources() (resources []schema.GroupVersionResource) {
	if p.serving != nil {
		resources = append(resources, p.serving.plan.Resource)
	}
	if p.tried() && p.refusal == "" && !errors.Is(p.failure, errGroupNotAllowed) && plan.CanServe(p.of.declared().GroupVersion()) {
		resources = append(resources, p.of.declared())
	}
	return resources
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

// update makes a change under the lock, and then publishes new routes.
func (c *Controller) update(ctx context.Context, change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	// Routes wait until every initial projection has been compiled, since the winner of a conflict may still be compiling.
	// A start that was interrupted may have missed projections, which would then get 404, so it publishes nothing.
	if !c.initialized && (ctx.Err() != nil || !c.listed || slices.ContainsFunc(slices.Collect(maps.Values(c.projections)), func(p *state) bool { return !p.tried() })) {
		return
	}
	c.opts.Router.publish(c.assignRoutes())
	if !c.initialized {
		c.initialized = true
		for of := range c.projections {
			c.reports.Add(of)
		}
		c.registerAll()
	}
}

// assignRoutes gives each resource to the projection that already serves it, or else to the oldest.
func (c *Controller) assignRoutes() routes {
	table := routes{served: map[schema.GroupVersionResource]*serving{}, declaredBy: map[schema.GroupVersionResource]string{}}
	var candidates []*state
	for _, p := range c.projections {
		for _, declared := range p.declaredResources() {
			table.declaredBy[declared] = p.name
		}
		if p.serving != nil {
			candidates = append(candidates, p)
		} else {
			p.routed, p.conflict = schema.GroupVersionResource{}, ""
		}
	}
	rank := func(p *state) int {
		if p.routed == p.serving.plan.Resource {
			return 0
		}
		return 1
	}
	slices.SortFunc(candidates, func(a, b *state) int {
		return cmp.Or(rank(a)-rank(b), a.of.CreationTimestamp.Compare(b.of.CreationTimestamp.Time), cmp.Compare(a.name, b.name))
	})
	resources, kinds := map[schema.GroupVersionResource]string{}, map[schema.GroupVersionKind]string{}
	for _, p := range candidates {
		resource, kind := p.serving.plan.Resource, p.serving.plan.Kind
		conflict := cmp.Or(resources[resource], kinds[kind])
		if conflict != p.conflict {
			c.reports.Add(p.id)
			c.registrations.Add(resource.GroupVersion())
		}
		if p.routed, p.conflict = (schema.GroupVersionResource{}), conflict; conflict == "" {
			p.routed, table.served[resource], resources[resource], kinds[kind] = resource, p.serving, p.name, p.name
		}
	}
	return table
}
