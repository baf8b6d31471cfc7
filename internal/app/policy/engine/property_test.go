package engine_test

import (
	"fmt"
	"maps"
	"testing"

	"pgregory.net/rapid"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
)

func hubWith(t *rapid.T, docs ...doc) *hub {
	h := newHub(t)
	h.set(docs...)
	h.decide()
	return h
}

// shares has the replicas of a deployment in shop, by cluster.
func (h *hub) shares(name string) map[string]int {
	shares := map[string]int{}
	for _, o := range h.decisions[engine.IDOf(deployment(name, 0).object())].Works {
		if o.Role == placement.RolePlaced {
			shares[o.Cluster.Name] = int(*o.Replicas)
		}
	}
	return shares
}

func sum(shares map[string]int) (total int) {
	for _, share := range shares {
		total += share
	}
	return total
}

func (h *hub) webIsScheduled() bool {
	return h.decisions[engine.IDOf(web(0).object())].Scheduled().Reason == engine.ReasonScheduled
}

func (h *hub) removesNothing() {
	for id, d := range h.decisions {
		for _, o := range d.Works {
			if o.Role == placement.RoleRemoving || o.Role == placement.RoleEvicted || o.Action == engine.Delete {
				h.t.Fatalf("%s is to leave %s: %s", id, o.Cluster.Name, h.outcome())
			}
		}
	}
}

func TestReplicasAddUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := hubWith(t, append(anyFleet(t), pp("p", anyDivision(t), anyAffinity(t), anySpread(t)))...)
		placed := 0
		for range 3 {
			wanted := upTo(t, "replicas", 40)
			h.run(set(web(wanted)), settle)
			if h.webIsScheduled() {
				placed = wanted
			}
			if sum(h.shares("web")) != placed {
				t.Fatalf("want %d replicas: %s", placed, h.outcome())
			}
		}
	})
}

func TestInputOrderDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		docs := anyState(t)
		one, other := newHub(t).plan(docs...), newHub(t).plan(rapid.Permutation(docs).Draw(t, "order")...)
		if h := newHub(t); h.summary(one) != h.summary(other) {
			t.Fatalf("got\n%s\nand\n%s", h.summary(one), h.summary(other))
		}
	})
}

func TestPlanningAgainChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := hubWith(t, anyState(t)...)
		first := maps.Clone(h.decisions)
		for _, h.alwaysRestart = range []bool{false, true} {
			h.decide()
			for id, was := range first {
				// A template that did not fit may fit later, since reservations change and a restart forgets them.
				if engine.IsFailure(was.Scheduled().Reason) || id.Kind != "Deployment" {
					continue
				}
				if is := h.decisions[id]; h.encode(is.Status.Clusters) != h.encode(was.Status.Clusters) || h.encode(is.Status.Basis) != h.encode(was.Status.Basis) || is.Status.Affinity != was.Status.Affinity {
					t.Fatalf("%s went from\n%s\nto\n%s", id, h.encode(was.Status), h.encode(is.Status))
				}
			}
		}
	})
}

// There are no spread constraints or further affinity terms here, since either may move replicas to a cluster with more capacity.
func TestScalingMovesNoReplica(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := hubWith(t, append(anyFleet(t), pp("p", anyDivision(t)), anyTemplate(t, "web"))...)
		uid := "uid: " + string(h.templates[engine.IDOf(web(0).object())].GetUID())
		for range 3 {
			fewer := h.shares("web")
			h.run(set(web(upTo(t, "replicas", 40)).meta(uid)), settle)
			more := h.shares("web")
			if sum(more) < sum(fewer) {
				fewer, more = more, fewer
			}
			for name, share := range fewer {
				if more[name] < share {
					t.Fatalf("%s has less in %v than in %v", name, more, fewer)
				}
			}
		}
	})
}

func TestANewClusterMovesNoDividedReplica(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := hubWith(t, append(anyFleet(t), pp("p", anyDivision(t), anyAffinity(t), anySpread(t)), anyTemplate(t, "web"))...)
		before := h.shares("web")
		h.run(set(anyCluster(t, "new")), settle)
		if len(before) > 0 && !maps.Equal(before, h.shares("web")) {
			t.Fatalf("%v became %v", before, h.shares("web"))
		}
	})
}

func TestQuotasAreNeverExceeded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := upTo(t, "quota", 30)
		h := hubWith(t, append(anyFleet(t), pp("p", anyPlacement(t)), anyTemplate(t, "web"), anyTemplate(t, "api"), quota(fmt.Sprintf("overall: {cpu: %d}", limit)))...)
		for range 6 {
			anyEvent(t)(h)
			h.settle(func() {
				counted := h.state.Placed(engine.IDOf(quota().object()))
				if used := sum(h.shares("web")) + sum(h.shares("api")); used > limit || int64(used) != counted.Cpu().Value() {
					t.Fatalf("%d of %d CPUs are placed, and %v counted: %s", used, limit, counted.Cpu(), h.outcome())
				}
			})
		}
	})
}

func TestMistakesAndOutagesRemoveNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fleet, rules := anyFleet(t), anyPlacement(t)
		h := hubWith(t, append(fleet, pp("p", rules, withDeps), anyTemplate(t, "web"), conf())...)
		for range 4 {
			victim := oneOf(t, "cluster", fleet...)
			h.run(oneOf(t, "mishap",
				set(victim.down("Unknown")), set(victim.down("False").with("status: {apiEnablements: null, resourceSummary: null}")), blank(victim.object().GetName()), set(victim),
				set(pp("p", on("typo"), withDeps)), set(pp("p", on("a"), withDeps, "dependentOverrides: [typo]")), setInvalid(pp("p", "preemption: Always")), remove(pp("p")),
				(*hub).restart,
			), after(9999))
			h.settle(h.removesNothing)
		}
	})
}

func TestANamespacedPolicyStaysInItsNamespace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := hubWith(t, append(anyFleet(t), web(2), conf(), web(2).meta("namespace: bank"), conf().meta("namespace: bank"), manifest("v1", "Namespace", "shop"))...)
		selector := oneOf(t, "kind", "apiVersion: apps/v1, kind: Deployment", "apiVersion: v1, kind: ConfigMap", "apiVersion: v1, kind: Namespace") +
			oneOf(t, "namespace", "", ", namespace: shop", ", namespace: bank") + oneOf(t, "detail", "", ", name: web", ", name: shop", ", labelSelector: {}")
		for _, d := range []doc{
			pp("p", anyPlacement(t), withDeps, "resourceSelectors: [{"+selector+"}]").meta("namespace: " + oneOf(t, "home", "shop", "null")),
			op("o", oneOf(t, "override", labels("o"), "overriders: {plaintext: [{operator: replace, path: /metadata, value: {name: web, namespace: bank}}]}")),
		} {
			h.setPolicy(policyIn(t, d), d)
		}
		h.settle()
		for id, d := range h.decisions {
			for _, c := range d.Render().Copies {
				if id.Namespace != "shop" || c.Err == nil && c.Object.GetNamespace() != "shop" {
					t.Fatalf("%s has the copy %v", id, c.Object)
				}
			}
		}
	})
}

// oneRound lets the next event come while things are still moving.
func oneRound(h *hub) {
	h.decide()
	h.applyWorks()
}

func TestAnyHistoryConverges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := hubWith(t, append(anyState(t), pp("p", anyPlacement(t), anyFailover(t)))...)
		for range 10 {
			h.run(anyEvent(t), oneOf(t, "pace", settle, oneRound))
			for at, c := range h.copies {
				if cluster := h.clusters[at.cluster]; c.exists && c.order == "" && cluster != nil {
					t.Fatalf("the copy of %s on %s is forgotten: %s", at.id, at.cluster, h.outcome())
				} else if cluster == nil {
					c.exists = false
				}
			}
		}
		h.settle()
	})
}
