package engine_test

import (
	"testing"

	"github.com/skein/skein/internal/app/policy/engine"
)

const reschedule = "annotations: {skein.dev/reschedule: now}"

func TestFilter(t *testing.T) {
	tainted, bare := cluster("b", "taints: [{key: k, effect: NoSchedule}]"), cluster("b").with("status: {apiEnablements: [{groupVersion: apps/v2, resources: [{kind: Deployment}]}]}")
	scenarios{
		"being deleted":         {set(cluster("b").meta(terminating)), settlesAt("web: a=1"), statusContains("it is being deleted")},
		"tainted":               {set(tainted), settlesAt("web: a=1"), statusContains("k:NoSchedule is not tolerated")},
		"only preferred not":    {set(cluster("b", "taints: [{key: k, effect: PreferNoSchedule}]")), settlesAt("web: a=1 b=1")},
		"not ready":             {set(cluster("b").down("False")), settlesAt("web: a=1"), statusContains("cluster.karmada.io/not-ready")},
		"no Ready condition":    {set(cluster("b").with("status: {conditions: null}")), settlesAt("web: a=1"), statusContains("cluster.karmada.io/not-ready")},
		"not yet surveyed":      {set(cluster("b").with("status: {apiEnablements: null}")), settlesAt("web: a=1"), statusContains("cluster.karmada.io/not-ready")},
		"unreachable":           {set(cluster("b").down("Unknown")), settlesAt("web: a=1"), statusContains("cluster.karmada.io/unreachable")},
		"an outage tolerated":   {set(cluster("b").down("False"), pp("p", tolerates("{key: cluster.karmada.io/not-ready, operator: Exists}"))), settlesAt("web: a=1 b=1")},
		"another version":       {set(bare), settlesAt("web: a=1"), statusContains("does not serve apps/v1 Deployment")},
		"a placed copy stays":   {set(cluster("b")), settle, set(tainted), settlesAt("web: a=1 b=1"), set(bare), settlesAt("web: a=1 b=1")},
		"unless being deleted":  {set(cluster("b")), settle, set(cluster("b").meta(terminating)), next("web: a=1 b/Delete")},
		"nothing to spread by":  {set(cluster("b", "region: r"), pp("p", spread("{}, {spreadByField: region}"))), settlesAt("web: b=1"), statusContains("no region to spread by")},
		"a typo keeps copies":   {settle, set(pp("p", on("typo")), web(2)), settlesAt("web NoClusterFit: a=2"), statusContains("there is no cluster")},
		"duplicates follow":     {set(pp("p", "placement: {clusterAffinity: {labelSelector: {matchLabels: {k: v}}}}"), cluster("b").meta("labels: {k: v}")), settlesAt("web: b=1"), set(cluster("a").meta("labels: {k: v}"), cluster("b")), settlesAt("web: a=1")},
		"terms in order":        {set(cluster("b"), pp("p", aThenB)), settlesAt("web @first: a=1")},
		"a term must have room": {set(cluster("a").room(0), cluster("b").room(1), pp("p", aThenB, byRoom)), settlesAt("web @second: b=1")},
		"never back unless asked": {
			set(cluster("a").down("False"), cluster("b"), pp("p", aThenB)), settlesAt("web @second: b=1"), set(cluster("a")), settlesAt("web @second: b=1"),
			set(web(1).meta(reschedule)), settlesAt("web @first: a=1"),
		},
	}.run(t, cluster("a"), web(1), pp("p"))
}

func TestSpread(t *testing.T) {
	const oneRegion = "{}, {spreadByField: region, maxGroups: 1}"
	scenarios{
		"the roomiest":             {set(pp("p", spread("{maxGroups: 2}")), web(1)), settlesAt("web: b=1 c=1")},
		"by name with no replicas": {set(pp("p", configMaps, spread("{maxGroups: 2}")), conf()), settlesAt("conf: a b")},
		"placed clusters first":    {set(pp("p", on("a")), web(1)), settle, set(pp("p", oneCluster)), settlesAt("web: a=1")},
		"too few clusters":         {set(pp("p", spread("{minGroups: 5}")), web(1)), settlesAt("web Unschedulable:"), statusContains("at least 5 clusters")},
		"too few regions":          {set(pp("p", spread("{}, {spreadByField: region, minGroups: 4}")), web(1)), settlesAt("web Unschedulable:"), statusContains("at least 4 groups")},
		"a swap for room":          {set(pp("p", on("a"), byRoom), web(1)), settle, set(pp("p", oneCluster, byRoom), web(7)), settlesAt("web: c=7")},
		"no swap is enough":        {set(pp("p", oneCluster, byRoom), web(9)), settlesAt("web Unschedulable:")},
		"most clusters with room":  {set(pp("p", spread(oneRegion)), web(2)), settlesAt("web: a=2 b=2")},
		"only one has room":        {set(pp("p", spread(oneRegion)), web(5)), settlesAt("web: c=5")},
		"most room if divided":     {set(pp("p", spread(oneRegion), byRoom), web(7)), settlesAt("web: c=7")},
		"enough clusters":          {set(pp("p", spread("{minGroups: 2}, {spreadByField: region, maxGroups: 1}")), web(5)), settlesAt("web: a=5 b=5")},
		"spare regions go":         {set(pp("p", spread("{}, {spreadByField: region, minGroups: 2, maxGroups: 3}")), web(2)), settlesAt("web: a=2 b=2 c=2")},
		"each region's top":        {set(pp("p", spread("{maxGroups: 3}, {spreadByField: region, minGroups: 3}")), web(1)), settlesAt("web: b=1 c=1 d=1")},
		"by label alone":           {set(pp("p", spread("{spreadByLabel: rack, maxGroups: 1}")), web(1), cluster("e").meta("labels: {rack: r}")), settlesAt("web: e=1")},
		"each zone counts":         {set(pp("p", spread("{maxGroups: 1}, {spreadByField: zone, minGroups: 2}")), web(1), cluster("e", "zones: [z1]").room(9), cluster("f", "zones: [z2, z3]")), settlesAt("web: f=1")},
		"a zone that comes along":  {set(pp("p", spread("{}, {spreadByField: zone}")), web(1), cluster("e", "zones: [z1, z2]"), cluster("f", "zones: [z1]"), cluster("g", "zones: [z2]")), next("web: e=1 f=1 g=1")},
		"static weights ignore it": {set(pp("p", oneCluster, evenly), web(4)), settlesAt("web: a=1 b=1 c=1 d=1")},
		"groups are kept": {
			set(pp("p", spread(oneRegion)), web(5)), settle, set(web(1)), settlesAt("web: c=1"), set(pp("p", spread(oneRegion)).meta(reschedule)), settlesAt("web: a=1 b=1"),
		},
		"a missing record moves nothing": {
			set(pp("p", spread(oneRegion)), web(5)), settle, blank("c"), settlesAt("web Unschedulable: c=5/Waiting"), set(cluster("c", "region: north").room(8)), next("web: c=5"),
		},
	}.run(t, cluster("a", "region: east").room(2), cluster("b", "region: east").room(4), cluster("c", "region: north").room(8), cluster("d", "region: west").room(1))
}

func TestReplicas(t *testing.T) {
	const oneToTwo = "{targetCluster: {clusterNames: [a, b]}, weight: 1}, {targetCluster: {clusterNames: [b]}, weight: 2}"
	dividing := pp("p", jobs, weights(oneToTwo))
	scenarios{
		"duplicated":                    {set(pp("p"), web(9)), settlesAt("web: a=9 b=9 c=9")},
		"absent is one":                 {set(pp("p", evenly), web(0).spec("replicas: null")), settlesAt("web: a=1")},
		"the largest weight":            {set(pp("p", weights(oneToTwo)), web(90)), settlesAt("web: a=30 b=60")},
		"no weight matches":             {set(pp("p", weights("{targetCluster: {clusterNames: [x]}, weight: 5}")), web(7)), settlesAt("web: a=3 b=2 c=2")},
		"the UID breaks ties":           {set(pp("p", evenly), web(7).meta("uid: b")), settlesAt("web: a=2 b=2 c=3")},
		"other kinds go whole":          {set(pp("p", configMaps, weights(oneToTwo)), conf()), settlesAt("conf: a b c")},
		"a Job's completions":           {set(dividing, job("parallelism: 3, completions: 12")), settlesAt("job: a=1{completions=4} b=2{completions=8}")},
		"cap its parallelism":           {set(dividing, job("parallelism: 9, completions: 3")), settlesAt("job: a=1{completions=1} b=2{completions=2}")},
		"by room":                       {set(pp("p", byRoom), web(9)), settlesAt("web: a=4 b=3 c=2"), set(web(5)), settlesAt("web: a=2 b=2 c=1")},
		"only the missing":              {set(pp("p", byRoom), web(9)), settle, after(60), set(cluster("a").room(0), cluster("b").room(0), cluster("c").room(3), web(11)), settlesAt("web: a=4 b=3 c=4")},
		"too little room":               {set(pp("p", byRoom), web(9)), settle, set(web(99)), settlesAt("web Unschedulable: a=4 b=3 c=2")},
		"aggregated":                    {set(pp("p", aggregated), web(12)), settlesAt("web: a=7 b=5"), set(web(6)), settlesAt("web: a=6")},
		"aggregated on placed clusters": {set(pp("p", aggregated, on("c")), web(1)), settle, set(pp("p", aggregated), web(3)), settlesAt("web: c=3")},
		"even on idle placed clusters":  {set(pp("p", aggregated, on("c")), web(0)), settle, set(pp("p", aggregated), web(3)), settlesAt("web: c=3")},
		"a new cluster":                 {set(pp("p", evenly), web(4)), settle, set(cluster("d")), settlesAt("web: a=2 b=1 c=1"), set(web(4).meta(reschedule)), settlesAt("web: a=1 b=1 c=1 d=1")},
		"a placed cluster leaves":       {set(pp("p", evenly), web(6)), settle, remove(cluster("c")), settlesAt("web: a=3 b=3 c/Left")},
		"duplicated to zero":            {set(pp("p"), web(1)), settle, set(web(0)), settlesAt("web: a=0 b=0 c=0")},
		"divided to zero":               {set(pp("p", evenly), web(2)), settle, set(web(0)), settlesAt("web: a=0 b=0")},
		"zero from the start":           {set(pp("p", weights(oneToTwo)), web(0)), settlesAt("web: a=0 b=0"), set(pp("p", aggregated)), settlesAt("web: a=0 b=0")},
		"a missing record keeps": {
			set(cluster("c", "region: r"), pp("p", weights("{targetCluster: {clusterNames: [a]}, weight: 1}, {targetCluster: {fieldSelector: {matchExpressions: [{key: region, operator: In, values: [r]}]}}, weight: 1}")), web(2)),
			settle, blank("c"), set(web(4)), settlesAt("web Unschedulable: a=1 c=1/Waiting"),
		},
	}.run(t, cluster("a").room(8), cluster("b").room(6), cluster("c").room(4))
}

func TestCapacity(t *testing.T) {
	summary := func(fields string) doc { return cluster("a").with("status: {resourceSummary: {" + fields + "}}") }
	fits := func(c doc, most int, want string) []step {
		return []step{set(c, web(most+1)), settlesAt("web Unschedulable:"), set(web(most)), settlesAt(want)}
	}
	expire := func(h *hub) {
		if h.state.ExpireReservations(h.now) != engine.Capacity {
			h.t.Fatal("no reservation has expired")
		}
	}
	scenarios{
		"less what is in use": fits(summary("allocatable: {cpu: 9, pods: 99}, allocated: {cpu: 2500m}, allocating: {cpu: 3}"), 3, "web: a=3"),
		"pods limit it":       fits(summary("allocatable: {cpu: 9, pods: 3}, allocated: {pods: 1}"), 2, "web: a=2"),
		"a missing resource":  fits(summary("allocatable: {pods: 9}"), 0, "web: a=0"),
		"a missing summary":   {set(cluster("a"), cluster("b").room(2), web(2)), settlesAt("web: b=2")},
		"none has a summary":  {set(cluster("a"), cluster("b"), web(50)), settlesAt("web: a=50"), statusContains("no candidate reports its capacity")},
		"a burst is spread":   {staysUp, set(cluster("a").room(4), cluster("b").room(3), deployment("one", 3), deployment("two", 3)), settlesAt("one: a=3; two: b=3")},
		"reservations expire": {
			staysUp, set(cluster("a").room(4), deployment("one", 3), deployment("two", 3)), settlesAt("one: a=3; two Unschedulable:"),
			after(301), expire, settlesAt("one: a=3; two: a=3"),
		},
		"or go with the template": {staysUp, set(cluster("a").room(4), deployment("one", 3), deployment("two", 3)), settle, remove(deployment("one", 0)), settlesAt("two: a=3")},
	}.run(t, pp("p", aggregated))
}
