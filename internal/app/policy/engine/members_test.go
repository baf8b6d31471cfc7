package engine_test

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
)

type location struct {
	id      engine.ID
	cluster string
}

// memberCopy is a template on a simulated member, and what the hub has been told of it.
type memberCopy struct {
	exists, holdsData     bool
	template              types.UID
	replicas, completions int32
	finished              string
	// autoscaled is whether the member chooses the replicas, and raised whether the current Work has raised them.
	autoscaled, raised bool

	order string
	seen  engine.Observation
}

func (h *hub) copyAt(id engine.ID, cluster string) *memberCopy {
	at := location{id, cluster}
	if h.copies[at] == nil {
		h.copies[at] = &memberCopy{}
	}
	return h.copies[at]
}

// applyWorks carries out the Works on the reachable clusters, and reports whether what is known of a copy has changed.
func (h *hub) applyWorks() (changed bool) {
	for _, id := range h.ids() {
		if h.decisions[id] == nil {
			continue
		}
		for _, o := range h.decisions[id].Works {
			c, seen := h.copyAt(id, o.Cluster.Name), engine.Observation{}
			if now := h.clusters[o.Cluster.Name]; now != nil && now.Ready() {
				h.carryOut(id, o, c)
				seen = h.observe(id, o, c)
			}
			changed = changed || h.encode(seen) != h.encode(c.seen)
			c.seen = seen
		}
	}
	return changed
}

func (h *hub) carryOut(id engine.ID, o engine.Work, c *memberCopy) {
	template, before := h.templates[id], *c
	switch {
	case o.Action == engine.Delete && (o.KeepFinished && c.finished != "" || o.KeepData && c.holdsData):
	case o.Action == engine.Delete || o.Action == engine.Release:
		c.exists, c.finished = false, ""
	case o.Action != engine.Apply:
	case !c.exists && o.Started:
	case template == nil:
		c.exists = true
	default:
		c.autoscaled = kinds.RetainedReplicas(template.Unstructured) != nil
		if !c.exists {
			whole, _ := kinds.Completions(template.Unstructured)
			c.completions, c.finished = ptr.Deref(o.Completions, whole), ""
		}
		if !c.exists || !c.autoscaled {
			c.replicas = ptr.Deref(o.Replicas, 0)
		}
		if !c.raised {
			c.replicas = max(c.replicas, ptr.Deref(o.RaiseTo, 0))
		}
		c.exists, c.raised, c.template = true, true, template.GetUID()
	}
	if h.written != nil && before.exists != c.exists {
		h.written(location{id, o.Cluster.Name}, before)
	}
}

func (h *hub) observe(id engine.ID, o engine.Work, c *memberCopy) engine.Observation {
	seen := engine.Observation{Known: true, Exists: c.exists, Gone: !c.exists, Current: o.Action == engine.Apply}
	if !c.exists && o.Started && o.Action == engine.Apply {
		seen.Finished, seen.Template = kinds.OutcomeUnknown, h.templates[id].GetUID()
	}
	if !c.exists {
		return seen
	}
	seen.Healthy, seen.Finished, seen.Template, seen.HoldsData = new(true), c.finished, c.template, c.holdsData
	if health, set := h.health[o.Cluster.Name]; set && id.Kind == "Deployment" {
		seen.Healthy = health
	}
	if c.autoscaled {
		seen.Replicas = new(c.replicas)
	}
	return seen
}
