package engine_test

import (
	"strings"
	"testing"

	"github.com/skein/skein/internal/app/policy/engine"
)

func TestQuotaAssignments(t *testing.T) {
	assigned := func(list string) doc { return quota("overall: {cpu: 9}, staticAssignments: [" + list + "]") }
	const toA, toB = "{clusterName: a, hard: {cpu: 1}}", "{clusterName: b, hard: {cpu: 2}}"
	scenarios{
		"despite taints and overrides": {set(assigned(toA+", "+toB), cop("o", labels("o"))), settlesAt("q: a{cpu=1} b{cpu=2}")},
		"gone with the assignment":     {set(assigned(toA + ", " + toB)), settle, set(assigned(toA)), next("q: a{cpu=1} b/Delete")},
		"gone with the quota":          {set(assigned(toA)), settle, remove(quota()), next("q TemplateGone: a/Delete"), settlesAt("")},
		"an unknown cluster":           {set(assigned(toA + ", {clusterName: x, hard: {cpu: 1}}")), settlesAt("q: a{cpu=1}"), statusContains("there is no cluster")},
		"an invalid edit":              {set(assigned(toA)), settle, setInvalid(assigned("{clusterName: b, hard: {cpu: 10}}")), settlesAt("q: a{cpu=1}")},
	}.run(t, cluster("a"), cluster("b", drained))
}

func TestQuotaLimitsPlacement(t *testing.T) {
	placed := func(want string) step {
		return func(h *hub) {
			if got := h.encode(h.state.Placed(engine.IDOf(quota().object()))); got != want {
				h.t.Fatalf("placed %s, want %s", got, want)
			}
		}
	}
	bigger := web(2).spec("template: {spec: {containers: [{name: app, resources: {requests: {cpu: 2}}}]}}")
	all := scenarios{
		"all templates count":     {set(quota("overall: {cpu: 5}"), deployment("api", 1), web(2)), settlesAt("api: a=1 b=1; web QuotaExceeded:"), placed(`{"cpu":"2"}`), remove(deployment("api", 0)), settlesAt("web: a=2 b=2")},
		"of its namespace":        {set(quota("overall: {cpu: 0}").meta("namespace: bank"), web(2)), settlesAt("web: a=2 b=2")},
		"larger requests":         {set(quota("overall: {cpu: 4}"), web(2)), settle, set(bigger), settlesAt("web QuotaExceeded: a=2/Held b=2/Held")},
		"even if nothing is fit":  {set(quota("overall: {cpu: 4}"), web(2)), settle, set(bigger, pp("p", on("a"), "placement: {clusterAffinity: {exclude: [a]}}")), settlesAt("web NoClusterFit: a=2/Held b=2/Held")},
		"shrinking is always let": {set(web(5)), settle, set(quota("overall: {cpu: 1}")), settlesAt("web: a=5 b=5"), set(web(4)), settlesAt("web: a=4 b=4")},
		"limits are not enforced": {set(quota("overall: {limits.cpu: 1}"), web(2)), settlesAt("web: a=2 b=2"), placed("{}")},
	}
	for _, key := range []string{"cpu", "requests.cpu", "pods", "count/pods"} {
		all[key] = []step{
			set(quota("overall: {"+key+": 4}"), web(2)), settlesAt("web: a=2 b=2"),
			set(quota("overall: {"+key+": 5}"), web(3)), settlesAt("web QuotaExceeded: a=2/Held b=2/Held"), statusContains("with its 6 of " + key),
		}
	}
	all.run(t, cluster("a"), cluster("b"), pp("p"))
}

func TestQuotaReportsWhatItCannotEnforce(t *testing.T) {
	for key, enforced := range map[string]bool{
		"memory": true, "requests.hugepages-2Mi": true, "requests.example.com/gpu": true,
		"limits.memory": false, "requests.storage": false, "services": false, "count/jobs.batch": false, "gold.storageclass.storage.k8s.io/requests.storage": false,
	} {
		p := policyIn(t, quota("overall: {"+key+": 1}"))
		if reported := strings.Contains(strings.Join(p.Ineffective, ""), key); reported == enforced || len(p.Invalid) > 0 {
			t.Errorf("%s: ineffective %q, invalid %v", key, p.Ineffective, p.Invalid)
		}
	}
}
