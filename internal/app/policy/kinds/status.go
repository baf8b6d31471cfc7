package kinds

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/internal/kube/content"
)

// HasStatus reports whether Aggregate knows the kind.
func HasStatus(gk schema.GroupKind) bool { return aggregator(gk) != nil }

// Aggregate returns the template's new status as an API server would return it, so an equal one needs no write.
//
// copies has an entry for each placed cluster, nil where there is no copy yet. current says that all of them carry
// the template's present generation; observedGeneration advances once their members have observed them, too.
func Aggregate(template *unstructured.Unstructured, copies []*unstructured.Unstructured, current bool) (map[string]any, error) {
	aggregate := aggregator(kindOf(template))
	if aggregate == nil {
		return nil, fmt.Errorf("the status of a %s cannot be gathered", kindOf(template))
	}
	from := statusInputs{template: read(template), current: current}
	for _, live := range copies {
		from.copies = append(from.copies, read(cmp.Or(live, &unstructured.Unstructured{})))
		from.current = from.current && live != nil
	}
	status := aggregate(from)
	if err := from.template.err(); err != nil {
		return nil, err
	}
	for i, live := range from.copies {
		if err := live.err(); err != nil {
			return nil, fmt.Errorf("copy %d of %d: %w", i+1, len(copies), err)
		}
	}
	return runtime.DeepCopyJSON(status), nil
}

// statusInputs is what an aggregated status is computed from. A missing copy reads as an empty object.
type statusInputs struct {
	template field
	copies   []field
	current  bool
}

func aggregator(gk schema.GroupKind) func(statusInputs) content.Fields {
	switch gk {
	case deployment:
		return counters{omitZero: []string{"replicas", "readyReplicas", "updatedReplicas", "availableReplicas", "unavailableReplicas"}}.status
	case statefulSet:
		return counters{
			always:   []string{"replicas", "availableReplicas"},
			omitZero: []string{"readyReplicas", "updatedReplicas", "currentReplicas"},
		}.status
	case replicaSet:
		return counters{always: []string{"replicas"}, omitZero: []string{"readyReplicas", "availableReplicas"}}.status
	case daemonSet:
		return counters{
			always:   []string{"currentNumberScheduled", "numberMisscheduled", "desiredNumberScheduled", "numberReady"},
			omitZero: []string{"updatedNumberScheduled", "numberAvailable", "numberUnavailable"},
		}.status
	case budget:
		return counters{always: []string{"disruptionsAllowed", "currentHealthy", "desiredHealthy", "expectedPods"}}.status
	case autoscaler:
		return autoscalerStatus
	case job:
		return jobStatus
	case cronJob:
		return cronJobStatus
	case service:
		return serviceStatus
	case ingress:
		return ingressStatus
	case pod:
		return podStatus
	case volumeClaim:
		return claimStatus
	}
	return nil
}

// stored returns a shallow copy of the template's present status.
func (r statusInputs) stored() content.Fields {
	status := content.Fields{}
	maps.Copy(status, r.template.at("status").object())
	return status
}

func (r statusInputs) sum(key string) int64 {
	var sum int64
	for _, live := range r.copies {
		sum += int64(live.at("status", key).count())
	}
	return min(sum, math.MaxInt32)
}

// times returns those that the copies have at key, earliest first.
func (r statusInputs) times(key string) []time.Time {
	var times []time.Time
	for _, live := range r.copies {
		if at := live.at("status", key).time(); !at.IsZero() {
			times = append(times, at)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}

func (r statusInputs) observedGeneration() int64 {
	if r.current && !slices.ContainsFunc(r.copies, func(live field) bool { return !observed(live) }) {
		return r.template.at("metadata", "generation").integer()
	}
	return r.template.at("status", "observedGeneration").integer()
}

// counters names the status fields that are summed, grouped by whether a server writes or omits a zero.
type counters struct{ always, omitZero []string }

func (c counters) status(r statusInputs) content.Fields {
	status := content.Fields{}
	for _, key := range c.always {
		status[key] = r.sum(key)
	}
	for _, key := range c.omitZero {
		setUnlessZero(status, key, r.sum(key))
	}
	setUnlessZero(status, "observedGeneration", r.observedGeneration())
	// A server refuses to lower it.
	if collisions := r.template.at("status", "collisionCount"); collisions.present() {
		status["collisionCount"] = collisions.value
	}
	return status
}

func autoscalerStatus(r statusInputs) content.Fields {
	if r.template.at("apiVersion").text() == "autoscaling/v1" {
		return counters{always: []string{"currentReplicas", "desiredReplicas"}}.status(r)
	}
	status := counters{always: []string{"desiredReplicas"}, omitZero: []string{"currentReplicas"}}.status(r)
	// Some servers write null for no metrics.
	if _, written := r.stored()["currentMetrics"]; written {
		status["currentMetrics"] = nil
	}
	return status
}

func cronJobStatus(r statusInputs) content.Fields {
	status := content.Fields{}
	var active []any
	for _, live := range r.copies {
		active = append(active, live.at("status", "active").list()...)
	}
	if len(active) > 0 {
		status["active"] = active
	}
	for _, key := range []string{"lastScheduleTime", "lastSuccessfulTime"} {
		if times := r.times(key); len(times) > 0 {
			status[key] = timestamp(times[len(times)-1])
		}
	}
	return status
}

func serviceStatus(r statusInputs) content.Fields {
	var addresses []field
	// A server refuses addresses for other types, which an override may have changed on a member.
	if isLoadBalancer(r.template) {
		addresses = r.addresses()
	}
	return r.withAddresses(addresses)
}

func ingressStatus(r statusInputs) content.Fields { return r.withAddresses(r.addresses()) }

func (r statusInputs) addresses() []field {
	var addresses []field
	for _, live := range r.copies {
		addresses = append(addresses, live.at("status", "loadBalancer", "ingress").items()...)
	}
	compare := func(a, b field) int {
		return cmp.Or(cmp.Compare(a.at("ip").text(), b.at("ip").text()), cmp.Compare(a.at("hostname").text(), b.at("hostname").text()))
	}
	slices.SortStableFunc(addresses, compare)
	return slices.CompactFunc(addresses, func(a, b field) bool { return compare(a, b) == 0 })
}

func (r statusInputs) withAddresses(addresses []field) content.Fields {
	var entries []any
	for _, address := range addresses {
		entry := content.Fields{}
		// The hub would default what an older member leaves out.
		if r.template.at("kind").text() == service.Kind && address.at("ip").text() != "" {
			entry["ipMode"] = "VIP"
		}
		maps.Copy(entry, address.object())
		entries = append(entries, entry)
	}
	balancer := content.Fields{}
	if len(entries) > 0 {
		balancer["ingress"] = entries
	}
	status := r.stored()
	status["loadBalancer"] = balancer
	return status
}

func podStatus(r statusInputs) content.Fields {
	return r.withFirstPhase("Failed", "Pending", "Running", "Succeeded")
}

func claimStatus(r statusInputs) content.Fields { return r.withFirstPhase("Lost", "Pending", "Bound") }

// withFirstPhase takes the first of phases that a copy is in. No report, or any other phase, counts as Pending.
func (r statusInputs) withFirstPhase(phases ...string) content.Fields {
	var ranks []int
	for _, live := range r.copies {
		rank := slices.Index(phases, live.at("status", "phase").text())
		if rank < 0 {
			rank = slices.Index(phases, "Pending")
		}
		ranks = append(ranks, rank)
	}
	status := r.stored()
	status["phase"] = "Pending"
	if len(ranks) > 0 {
		status["phase"] = phases[slices.Min(ranks)]
	}
	return status
}

func setUnlessZero(status content.Fields, key string, value int64) {
	if value != 0 {
		status[key] = value
	}
}

func timestamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }
