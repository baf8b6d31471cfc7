package engine_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"k8s.io/utils/ptr"
	"pgregory.net/rapid"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
)

const jobCompletions = 12

// model puts a hub through random events, and checks each write to a member and each decision against what the user has asked for.
type model struct {
	*hub
	draw *rapid.T
	// limit is that of the last valid quota.
	limit int
}

func TestNothingIsDestroyedUnasked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{hub: newHub(t), draw: t}
		m.written, m.decided = m.checkWrite, m.checkQuota
		m.set(anyFleet(t)...)
		m.set(claim(), conf(), service(), m.anyWeb(), anyTemplate(t, "api"), job(fmt.Sprintf("parallelism: %d, completions: %d", 1+upTo(t, "parallelism", 3), jobCompletions)))
		m.run(set(m.anyPolicy(), m.anyJobPolicy()), m.setQuota(), settle)
		for range 25 {
			m.anyEvent()(m.hub)
			switch oneOf(t, "pace", "rest", "round", "none") {
			case "round":
				oneRound(m.hub)
			case "rest":
				m.applyWorks()
				m.settle()
				m.checkStatus()
			}
		}
	})
}

func (m *model) anyWeb() doc {
	d := deployment("web", upTo(m.draw, "replicas", 12)).spec(mountsData)
	if oneOf(m.draw, "autoscaled", false, true) {
		return d.meta(retains)
	}
	return d
}

func (m *model) anyNames() string {
	return oneOf(m.draw, "names", "a", "b, c", "a, d, e", "e", "typo", "b, typo", "c, d, tpyo")
}

func (m *model) anyPolicy() doc {
	t := m.draw
	return pp("p", withServices, withDeps, oneOf(t, "placement", anyPlacement(t), on(m.anyNames()), weighted(m.anyNames(), m.anyNames())), anyFailover(t))
}

// anyJobPolicy never duplicates the Job, and has no failover for outages, so each completion is to be done once.
func (m *model) anyJobPolicy() doc {
	t := m.draw
	return pp("jobs", jobs, oneOf(t, "names", "", on(m.anyNames())), oneOf(t, "division", anyDivision(t), weighted(m.anyNames(), m.anyNames()), oneCluster))
}

func (m *model) setQuota() step {
	m.limit = oneOf(m.draw, "limit", 999, 30, 12)
	return set(quota(fmt.Sprintf("overall: {pods: %d}", m.limit)))
}

func (m *model) anyEvent() step {
	t, name := m.draw, anyClusterName(m.draw)
	switch oneOf(t, "event", "policy", "job policy", "finish", "drain", "leave", "join", "restart", "invalid", "scale", "quota", "autoscale", "outage", "sick", "well", "time", "reschedule", "blank", "restore", "delete") {
	case "policy":
		return set(m.anyPolicy())
	case "job policy":
		return set(m.anyJobPolicy())
	case "finish":
		return onMember(job(), name, func(c *memberCopy) {
			if c.exists {
				c.finished = kinds.Complete
			}
		})
	case "drain":
		return set(anyCluster(t, name).spec(drained))
	case "leave":
		return remove(cluster(name))
	case "join":
		return set(anyCluster(t, name))
	case "restart":
		return func(h *hub) {
			h.restart()
			for _, c := range h.copies {
				c.seen, c.raised = engine.Observation{}, false
			}
		}
	case "invalid":
		return setInvalid(oneOf(t, "invalid", quota("overall: {pods: 999, memroy: 1}"), quota("overall: {pdos: 1}"), pp("p", "preemption: Always"), pp("jobs", jobs, "preemption: Always")))
	case "scale":
		return set(oneOf(t, "template", m.anyWeb(), anyTemplate(t, "api")))
	case "quota":
		return m.setQuota()
	case "autoscale":
		replicas := int32(1 + upTo(t, "replicas", 15))
		return onMember(web(0), name, func(c *memberCopy) {
			if c.autoscaled {
				c.replicas = replicas
			}
		})
	case "outage":
		return set(anyCluster(t, name).down("Unknown"))
	case "sick":
		return unhealthy(name)
	case "well":
		return becomesHealthy(name)
	case "time":
		return after(oneOf(t, "seconds", 60, 600, 3600))
	case "reschedule":
		return set(m.anyPolicy().meta(fmt.Sprintf("annotations: {skein.dev/reschedule: v%d}", m.version)))
	case "blank":
		return blank(name)
	case "restore":
		return m.restore
	default:
		return remove(oneOf(t, "object", web(0), conf(), pp("p"), pp("jobs")))
	}
}

// restore brings the Placements back before the claim and the Job.
func (m *model) restore(h *hub) {
	h.run(stored(func(s *placement.PlacementStatus) { s.Basis.Restored = true }))
	backup := map[engine.ID]*engine.Template{}
	for _, d := range []doc{claim(), job()} {
		id := engine.IDOf(d.object())
		backup[id], h.templates[id] = h.templates[id], nil
	}
	oneRound(h)
	maps.Copy(h.templates, backup)
}

// checkWrite is told of each copy that is made or deleted.
func (m *model) checkWrite(at location, before memberCopy) {
	if before.exists && (at.id.Kind == "PersistentVolumeClaim" || before.finished != "") {
		m.t.Fatalf("%s is deleted on %s: %s", at.id, at.cluster, m.outcome())
	}
	var completions int32
	for other, c := range m.copies {
		if other.id.Kind == "Job" && c.exists {
			completions += c.completions
		}
	}
	if completions > jobCompletions {
		m.t.Fatalf("with %s on %s, %d completions are run: %s", at.id, at.cluster, completions, m.outcome())
	}
}

// checkQuota is told of each decision. What a cluster brings back when it returns, or an autoscaler adds, is no new placement.
func (m *model) checkQuota(id engine.ID, last *placement.PlacementStatus) {
	wanted := func(c placement.Copy) int { return int(max(ptr.Deref(c.Replicas, 0), ptr.Deref(c.RaiseTo, 0))) }
	var had, has, total int
	for _, c := range ptr.Deref(last, placement.PlacementStatus{}).Clusters {
		if c.Role == placement.RolePlaced || c.FormerRole == placement.RolePlaced || c.Role == placement.RoleEvicted && id.Kind == "Job" {
			had += max(wanted(c), int(ptr.Deref(m.copyAt(id, c.Name).seen.Replicas, 0)))
		}
	}
	for _, other := range m.ids() {
		for _, c := range ptr.Deref(m.state.Decided(other), placement.PlacementStatus{}).Clusters {
			if c.Role != placement.RolePlaced {
				continue
			}
			if total += wanted(c); other == id {
				has += wanted(c)
			}
		}
	}
	if has > had && total > m.limit {
		m.t.Fatalf("%s grows from %d to %d, which makes %d of %d: %s", id, had, has, total, m.limit, m.outcome())
	}
}

// checkStatus compares the Placements with the reachable clusters, once nothing changes any more.
func (m *model) checkStatus() {
	for at, c := range m.copies {
		if cluster := m.clusters[at.cluster]; cluster == nil || !cluster.Ready() {
			continue
		}
		works := m.decisions[at.id].Works
		n := slices.IndexFunc(works, func(o engine.Work) bool { return o.Cluster.Name == at.cluster })
		var wrong string
		switch {
		case n < 0 && c.exists:
			wrong = "is not in its Placement"
		case n < 0, m.decisions[at.id].Status.Basis.Restored:
		case works[n].Role == placement.RoleRemoving:
			wrong = "is never removed"
		case !c.exists && (works[n].Action == engine.Apply || works[n].Role == placement.RoleEvicted || works[n].Role == placement.RoleRetained):
			wrong = "is missing"
		case works[n].Action == engine.Apply && ptr.Deref(works[n].Replicas, 0) != c.replicas:
			wrong = fmt.Sprintf("has %d replicas", c.replicas)
		case c.exists && c.finished != "" && works[n].State != placement.StateApplied:
			wrong = "has ended"
		}
		if wrong != "" {
			m.t.Fatalf("the copy of %s on %s %s: %s", at.id, at.cluster, wrong, m.outcome())
		}
	}
}
