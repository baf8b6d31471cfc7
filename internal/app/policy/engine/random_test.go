package engine_test

import (
	"fmt"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

func oneOf[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func upTo(t *rapid.T, label string, most int) int { return rapid.IntRange(0, most).Draw(t, label) }

func anyClusterName(t *rapid.T) string { return oneOf(t, "cluster", "a", "b", "c", "d", "e") }

func anyCluster(t *rapid.T, name string) doc {
	return cluster(name, fmt.Sprintf("region: r%d, zones: [z%d, z%d]", upTo(t, "region", 2), upTo(t, "zone", 3), upTo(t, "zone", 3))).room(oneOf(t, "room", 100, 20, 7, 3, 0))
}

func anyFleet(t *rapid.T) (fleet []doc) {
	for _, name := range []string{"a", "b", "c", "d", "e"}[upTo(t, "absent", 4):] {
		fleet = append(fleet, anyCluster(t, name))
	}
	return fleet
}

func anyDivision(t *rapid.T) string {
	return oneOf(t, "division", evenly, byRoom, aggregated, weights("{targetCluster: {exclude: [c]}, weight: 2}, {targetCluster: {clusterNames: [e]}, weight: 5}"))
}

func anyAffinity(t *rapid.T) string {
	return oneOf(t, "affinity", "", on("a, c, e"), "placement: {clusterAffinities: [{affinityName: few, clusterNames: [a, d]}, {affinityName: all}]}")
}

func anySpread(t *rapid.T) string {
	var constraints []string
	for _, field := range oneOf(t, "spread", nil, []string{"cluster"}, []string{"cluster", "region"}, []string{"cluster", "zone"}, []string{"cluster", "region", "zone"}) {
		least := 1 + upTo(t, "min", 1)
		constraints = append(constraints, fmt.Sprintf("{spreadByField: %s, minGroups: %d, maxGroups: %d}", field, least, oneOf(t, "max", 0, least, least+1)))
	}
	return spread(strings.Join(constraints, ", "))
}

func anyPlacement(t *rapid.T) string {
	inner := func(part string) string { return strings.TrimSuffix(strings.TrimPrefix(part, "placement: {"), "}") }
	parts := []string{inner(anySpread(t)), inner(anyAffinity(t)), inner(oneOf(t, "duplicated or not", "", anyDivision(t)))}
	return "placement: {" + strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ") + "}"
}

func anyTemplate(t *rapid.T, name string) doc {
	return deployment(name, upTo(t, "replicas", 12)).meta("uid: " + oneOf(t, "uid", "a", "b"))
}

// anyState has policies that compete, templates in two namespaces, a dependency, overrides and a quota.
func anyState(t *rapid.T) []doc {
	return append(anyFleet(t),
		anyTemplate(t, "web"), anyTemplate(t, "api"), anyTemplate(t, "till").meta("namespace: bank"), conf(),
		pp("p", anyPlacement(t), withDeps), pp("x", anyPlacement(t), oneOf(t, "selector", deployments, byName, configMaps)), cpp("wide", anyPlacement(t)),
		op("o", labels("o")), op("z", labels("z"), "targetCluster: {clusterNames: [e]}"), quota(fmt.Sprintf("overall: {cpu: %d}", oneOf(t, "quota", 999, 20))),
	)
}

func anyFailover(t *rapid.T) string {
	return oneOf(t, "failover", withDeps, "failover: {cluster: {}}", "failover: {cluster: {purgeMode: Directly}}", failsOver(""), failsOver("purgeMode: Directly"), failsOver("purgeMode: Never"))
}

// anyEvent is anything that may happen to what anyState has.
func anyEvent(t *rapid.T) step {
	name := anyClusterName(t)
	switch oneOf(t, "event", "time", "drain", "sick", "policy", "outage", "scale", "join", "leave", "well", "blank", "delete", "orphan", "reschedule", "restart") {
	case "time":
		return after(oneOf(t, "seconds", 60, 300, 600))
	case "drain":
		return set(anyCluster(t, name).spec(drained))
	case "sick":
		return unhealthy(name)
	case "policy":
		return set(pp("p", anyPlacement(t), anyFailover(t), oneOf(t, "extra", "", lazy, suspendedOnA, tolerates("{operator: Exists, tolerationSeconds: 60}"))))
	case "outage":
		return set(anyCluster(t, name).down("Unknown"))
	case "scale":
		return set(anyTemplate(t, oneOf(t, "template", "web", "api")))
	case "join":
		return set(anyCluster(t, name))
	case "leave":
		return remove(cluster(name))
	case "well":
		return becomesHealthy(name)
	case "blank":
		return blank(name)
	case "delete":
		return remove(oneOf(t, "template", web(0), conf()))
	case "orphan":
		return remove(oneOf(t, "policy", pp("p"), pp("x"), cpp("wide")))
	case "reschedule":
		return set(anyTemplate(t, "web").meta(reschedule))
	default:
		return (*hub).restart
	}
}
