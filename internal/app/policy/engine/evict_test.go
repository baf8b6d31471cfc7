package engine_test

import "testing"

func TestClusterFailover(t *testing.T) {
	const forAMinute, leaves = "{key: drain, operator: Exists, tolerationSeconds: 60}", "failover: {cluster: {}}"
	placed := func(spec ...string) step {
		return func(h *hub) { h.run(set(pp("p", oneCluster).spec(spec...)), settlesAt("web: a=1"), starting("b")) }
	}
	drain, outage := set(cluster("a", drained)), set(cluster("a").down("Unknown"))
	scenarios{
		"until the new copy is healthy": {placed(), drain, settlesAt("web: a=1/Evicted b=1"), becomesHealthy("b"), next("web: a/Delete b=1"), settlesAt("web: b=1")},
		"or the grace ends for a bystander": {
			set(cluster("c"), pp("p", spread("{maxGroups: 2}"))), settle, unhealthy("b"), drain, settle, rechecks(600), after(599), settlesAt("web: a=1/Evicted b=1 c=1"), after(1), next("web: a/Delete b=1 c=1"),
		},
		"at once if the rest is healthy": {set(pp("p")), settle, drain, next("web: a/Delete b=1")},
		"directly":                       {placed("failover: {cluster: {purgeMode: Directly}}"), drain, next("web: a/Delete b=1/Waiting"), next("web: b=1")},
		"directly waits out an outage":   {placed("failover: {cluster: {purgeMode: Directly}}"), outage, after(300), settlesAt("web: a/Removing/Waiting b=1/Waiting"), remove(cluster("a")), settlesAt("web: a/Left b=1")},
		"nowhere to go":                  {placed(), remove(cluster("b")), drain, after(9999), settlesAt("web NoClusterFit: a=1")},
		"the replacement leaves":         {placed(), drain, settle, remove(cluster("b")), settlesAt("web NoClusterFit: a=1/Evicted b/Left"), after(600), settlesAt("web NoClusterFit: a=1/Evicted b/Left")},
		"tolerated for ever":             {placed(tolerates("{key: drain, operator: Exists}")), drain, after(9999), settlesAt("web: a=1"), rechecks(0)},
		"the least toleration, from timeAdded": {
			placed(tolerates("{operator: Exists, tolerationSeconds: 90}, " + forAMinute)), after(20),
			set(cluster("a", "taints: [{key: drain, effect: NoExecute, timeAdded: '2030-01-01T00:00:00Z'}]")), settlesAt("web: a=1"), rechecks(40), after(40), settlesAt("web: a=1/Evicted b=1"),
		},
		"or from first sight":      {placed(tolerates(forAMinute)), after(20), drain, settle, after(59), settlesAt("web: a=1"), after(1), settlesAt("web: a=1/Evicted b=1")},
		"which a newcomer has too": {drain, set(pp("p", tolerates(forAMinute))), next("web: a=1 b=1"), rechecks(60)},
		"and no other taint starts": {
			placed(tolerates("{key: old, operator: Exists}, " + forAMinute)), set(cluster("a", "taints: [{key: old, effect: NoExecute}]")), settle, after(999),
			set(cluster("a", "taints: [{key: old, effect: NoExecute}, {key: drain, effect: NoExecute}]")), settlesAt("web: a=1"), rechecks(60),
		},
		"no return while tainted": {drain, set(pp("p", tolerates(forAMinute))), settle, after(60), settlesAt("web: a/Avoided b=1"), set(cluster("a")), settlesAt("web: a=1 b=1")},
		"an outage alone":         {placed(), outage, after(9999), settlesAt("web: a=1"), rechecks(0)},
		"with failover.cluster": {
			placed(leaves), outage, settle, rechecks(300), after(300), settlesAt("web: a=1/Evicted b=1"), becomesHealthy("b"), settlesAt("web: a/Removing/Waiting b=1"),
			set(cluster("a")), next("web: a/Delete b=1"), settlesAt("web: b=1"),
		},
		"the first to come back does not get everything": {
			staysUp, set(pp("p", evenly, leaves), web(4)), settle, outage, set(cluster("b").down("Unknown")), after(400), settle,
			set(cluster("b")), settlesAt("web: a=2 b=2"), rechecks(20), after(20), next("web: a=2/Evicted b=4"),
		},
		"with a timed toleration": {placed(tolerates("{key: cluster.karmada.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}")), outage, after(30), settlesAt("web: a=1/Evicted b=1")},
		"divided replicas move":   {set(pp("p", evenly), web(4)), settle, drain, next("web: a=2/Evicted b=4"), next("web: a/Delete b=4")},
	}.run(t, cluster("a"), cluster("b"), web(1))
}

func TestApplicationFailover(t *testing.T) {
	failing := func(fields string, spec ...string) step {
		return func(h *hub) {
			h.run(set(pp("p", oneCluster, failsOver(fields)).spec(spec...)), settle, unhealthy("a"), settlesAt("web: a=1"), rechecks(60), after(60))
		}
	}
	byHand := func(h *hub) {
		for at, c := range h.copies {
			c.exists = c.exists && at.cluster != "a"
		}
		h.applyWorks()
	}
	scenarios{
		"gracefully":                {failing("gracePeriodSeconds: 30"), starting("b"), settlesAt("web: a=1/Evicted b=1"), after(30), settlesAt("web: a/Avoided b=1")},
		"graciously":                {failing("purgeMode: Graciously"), next("web: a=1/Evicted b=1"), next("web: a/Delete b=1")},
		"immediately":               {failing("purgeMode: Immediately"), next("web: a/Delete b=1/Waiting"), next("web: a/Avoided b=1")},
		"never":                     {failing("purgeMode: Never"), settle, after(9999), settlesAt("web: a=1/Evicted b=1"), byHand, settlesAt("web: a/Avoided b=1")},
		"recovery resets the clock": {failing(""), becomesHealthy("a"), settle, unhealthy("a"), settlesAt("web: a=1"), rechecks(60)},
		"silence evicts nothing":    {failing(""), starting("a"), settlesAt("web: a=1")},
		"nowhere to go":             {failing("", on("a")), settlesAt("web NoClusterFit: a=1"), becomesHealthy("a"), settlesAt("web: a=1")},
		"avoided until an edit":     {failing(""), settlesAt("web: a/Avoided b=1"), set(web(2)), settlesAt("web: b=2")},
		"or a new placement":        {failing(""), settle, becomesHealthy("a"), set(pp("p", failsOver(""))), settlesAt("web: a=1 b=1")},
		"but for a last resort":     {failing(""), settle, becomesHealthy("a"), remove(cluster("b")), settlesAt("web: a=1 b/Left")},
		"as soon as it is free": {
			failing(""), next("web: a=1/Evicted b=1"), next("web: a/Delete b=1"), becomesHealthy("a"), remove(cluster("b")), next("web: a=1 b/Left"),
		},
		"avoided though tainted": {
			set(cluster("a", drained), pp("p", failsOver(""), tolerates("{operator: Exists, tolerationSeconds: 9999}"))), settle, unhealthy("a"), settle, after(60), settlesAt("web: a/Avoided b=1"),
		},
		"even those that the template has dropped": {
			set(conf()), set(pp("p", oneCluster, failsOver("purgeMode: Never"))), settle, unhealthy("a"), settle, after(60), settle,
			set(web(1).spec("template: {spec: {containers: [{name: main, image: web}]}}")), settlesAt("web: a=1/Evicted b=1; conf Dependency: a/Held b"),
		},
		"dependencies stay with it": {set(conf()), set(pp("p", oneCluster, failsOver("purgeMode: Never"))), settle, unhealthy("a"), settle, after(60), settlesAt("web: a=1/Evicted b=1; conf Dependency: a/Held b")},
	}.run(t, cluster("a"), cluster("b"), web(1))
}
