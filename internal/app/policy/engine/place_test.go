package engine_test

import (
	"testing"

	"github.com/skein/skein/internal/app/policy/engine"
)

const reschedule = "annotations: {skein.dev/reschedule: now}"

func TestFilter(t *testing.T) {
	tainted, bare := cluster("b", "taints: [{key: k, effect: NoSchedule}]"), cluster("b").with("status: {apiEnablements: [{groupVersion: apps/v2, resources: [{kind: Deployment}]}]}")
	stories{
		"being deleted":         {set(cluster("b").meta(terminating)), rests("web: a=1"), says("it is being deleted")},
		"tainted":               {set(tainted), rests("web: a=1"), says("k:NoSchedule is not tolerated")},
		"only preferred not":    {set(cluster("b", "taints: [{key: k, effect: PreferNoSchedule}]")), rests("web: a=1 b=1")},
		"not ready":             {set(cluster("b").down("False")), rests("web: a=1"), says("cluster.karmada.io/not-ready")},
		"no Ready condition":    {set(cluster("b").with("status: {conditions: null}")), rests("web: a=1"), says("cluster.karmada.io/not-ready")},
		"not yet surveyed":      {set(cluster("b").with("status: {apiEnablements: null}")), rests("web: a=1"), says("cluster.karmada.io/not-ready")},
		"unreachable":           {set(cluster("b").down("Unknown")), rests("web: a=1"), says("cluster.karmada.io/unreachable")},
		"an outage tolerated":   {set(cluster("b").down("False"), pp("p", tolerates("{key: cluster.karmada.io/not-ready, operator: Exists}"))), rests("web: a=1 b=1")},
		"another version":       {set(bare), rests("web: a=1"), says("does not serve apps/v1 Deployment")},
		"a holder stays":        {set(cluster("b")), settle, set(tainted), rests("web: a=1 b=1"), set(bare), rests("web: a=1 b=1")},
		"unless being deleted":  {set(cluster("b")), settle, set(cluster("b").meta(terminating)), next("web: a=1 b/Delete")},
		"nothing to spread by":  {set(cluster("b", "region: r"), pp("p", spread("{}, {spreadByField: region}"))), rests("web: b=1"), says("no region to spread by")},
		"a typo keeps copies":   {settle, set(pp("p", on("typo")), web(2)), rests("web NoClusterFit: a=2"), says("there is no cluster")},
		"duplicates follow":     {set(pp("p", "placement: {clusterAffinity: {labelSelector: {matchLabels: {k: v}}}}"), cluster("b").meta("labels: {k: v}")), rests("web: b=1"), set(cluster("a").meta("labels: {k: v}"), cluster("b")), rests("web: a=1")},
		"terms in order":        {set(cluster("b"), pp("p", aThenB)), rests("web @first: a=1")},
		"a term must have room": {set(cluster("a").room(0), cluster("b").room(1), pp("p", aThenB, byRoom)), rests("web @second: b=1")},
		"never back unless asked": {
			set(cluster("a").down("False"), cluster("b"), pp("p", aThenB)), rests("web @second: b=1"), set(cluster("a")), rests("web @second: b=1"),
			set(web(1).meta(reschedule)), rests("web @first: a=1"),
		},
	}.tell(t, cluster("a"), web(1), pp("p"))
}

func TestSpread(t *testing.T) {
	const oneRegion = "{}, {spreadByField: region, maxGroups: 1}"
	stories{
		"the roomiest":             {set(pp("p", spread("{maxGroups: 2}")), web(1)), rests("web: b=1 c=1")},
		"by name with no replicas": {set(pp("p", configMaps, spread("{maxGroups: 2}")), conf()), rests("conf: a b")},
		"holders first":            {set(pp("p", on("a")), web(1)), settle, set(pp("p", oneCluster)), rests("web: a=1")},
		"too few clusters":         {set(pp("p", spread("{minGroups: 5}")), web(1)), rests("web Unschedulable:"), says("at least 5 clusters")},
		"too few regions":          {set(pp("p", spread("{}, {spreadByField: region, minGroups: 4}")), web(1)), rests("web Unschedulable:"), says("at least 4 groups")},
		"a swap for room":          {set(pp("p", on("a"), byRoom), web(1)), settle, set(pp("p", oneCluster, byRoom), web(7)), rests("web: c=7")},
		"no swap is enough":        {set(pp("p", oneCluster, byRoom), web(9)), rests("web Unschedulable:")},
		"most clusters with room":  {set(pp("p", spread(oneRegion)), web(2)), rests("web: a=2 b=2")},
		"only one has room":        {set(pp("p", spread(oneRegion)), web(5)), rests("web: c=5")},
		"most room if divided":     {set(pp("p", spread(oneRegion), byRoom), web(7)), rests("web: c=7")},
		"enough clusters":          {set(pp("p", spread("{minGroups: 2}, {spreadByField: region, maxGroups: 1}")), web(5)), rests("web: a=5 b=5")},
		"spare regions go":         {set(pp("p", spread("{}, {spreadByField: region, minGroups: 2, maxGroups: 3}")), web(2)), rests("web: a=2 b=2 c=2")},
		"each region's top":        {set(pp("p", spread("{maxGroups: 3}, {spreadByField: region, minGroups: 3}")), web(1)), rests("web: b=1 c=1 d=1")},
		"by label alone":           {set(pp("p", spread("{spreadByLabel: rack, maxGroups: 1}")), web(1), cluster("e").meta("labels: {rack: r}")), rests("web: e=1")},
		"each zone counts":         {set(pp("p", spread("{maxGroups: 1}, {spreadByField: zone, minGroups: 2}")), web(1), cluster("e", "zones: [z1]").room(9), cluster("f", "zones: [z2, z3]")), rests("web: f=1")},
		"a zone that comes along":  {set(pp("p", spread("{}, {spreadByField: zone}")), web(1), cluster("e", "zones: [z1, z2]"), cluster("f", "zones: [z1]"), cluster("g", "zones: [z2]")), next("web: e=1 f=1 g=1")},
		"static weights ignore it": {set(pp("p", oneCluster, evenly), web(4)), rests("web: a=1 b=1 c=1 d=1")},
		"groups are kept": {
			set(pp("p", spread(oneRegion)), web(5)), settle, set(web(1)), rests("web: c=1"), set(pp("p", spread(oneRegion)).meta(reschedule)), rests("web: a=1 b=1"),
		},
		"a missing record moves nothing": {
			set(pp("p", spread(oneRegion)), web(5)), settle, blank("c"), rests("web Unschedulable: c=5/Waiting"), set(cluster("c", "region: north").room(8)), next("web: c=5"),
		},
	}.tell(t, cluster("a", "region: east").room(2), cluster("b", "region: east").room(4), cluster("c", "region: north").room(8), cluster("d", "region: west").room(1))
}

func TestReplicas(t *testing.T) {
	const oneToTwo = "{targetCluster: {clusterNames: [a, b]}, weight: 1}, {targetCluster: {clusterNames: [b]}, weight: 2}"
	dividing := pp("p", jobs, weights(oneToTwo))
	stories{
		"duplicated":            {set(pp("p"), web(9)), rests("web: a=9 b=9 c=9")},
		"absent is one":         {set(pp("p", evenly), web(0).spec("replicas: null")), rests("web: a=1")},
		"the largest weight":    {set(pp("p", weights(oneToTwo)), web(90)), rests("web: a=30 b=60")},
		"no weight matches":     {set(pp("p", weights("{targetCluster: {clusterNames: [x]}, weight: 5}")), web(7)), rests("web: a=3 b=2 c=2")},
		"the UID breaks ties":   {set(pp("p", evenly), web(7).meta("uid: b")), rests("web: a=2 b=2 c=3")},
		"other kinds go whole":  {set(pp("p", configMaps, weights(oneToTwo)), conf()), rests("conf: a b c")},
		"a Job's completions":   {set(dividing, job("parallelism: 3, completions: 12")), rests("job: a=1{completions=4} b=2{completions=8}")},
		"cap its parallelism":   {set(dividing, job("parallelism: 9, completions: 3")), rests("job: a=1{completions=1} b=2{completions=2}")},
		"by room":               {set(pp("p", byRoom), web(9)), rests("web: a=4 b=3 c=2"), set(web(5)), rests("web: a=2 b=2 c=1")},
		"only the missing":      {set(pp("p", byRoom), web(9)), settle, after(60), set(cluster("a").room(0), cluster("b").room(0), cluster("c").room(3), web(11)), rests("web: a=4 b=3 c=4")},
		"too little room":       {set(pp("p", byRoom), web(9)), settle, set(web(99)), rests("web Unschedulable: a=4 b=3 c=2")},
		"aggregated":            {set(pp("p", aggregated), web(12)), rests("web: a=7 b=5"), set(web(6)), rests("web: a=6")},
		"aggregated on holders": {set(pp("p", aggregated, on("c")), web(1)), settle, set(pp("p", aggregated), web(3)), rests("web: c=3")},
		"even on idle holders":  {set(pp("p", aggregated, on("c")), web(0)), settle, set(pp("p", aggregated), web(3)), rests("web: c=3")},
		"a new cluster":         {set(pp("p", evenly), web(4)), settle, set(cluster("d")), rests("web: a=2 b=1 c=1"), set(web(4).meta(reschedule)), rests("web: a=1 b=1 c=1 d=1")},
		"a holder leaves":       {set(pp("p", evenly), web(6)), settle, remove(cluster("c")), rests("web: a=3 b=3 c/Left")},
		"duplicated to zero":    {set(pp("p"), web(1)), settle, set(web(0)), rests("web: a=0 b=0 c=0")},
		"divided to zero":       {set(pp("p", evenly), web(2)), settle, set(web(0)), rests("web: a=0 b=0")},
		"zero from the start":   {set(pp("p", weights(oneToTwo)), web(0)), rests("web: a=0 b=0"), set(pp("p", aggregated)), rests("web: a=0 b=0")},
		"a missing record keeps": {
			set(cluster("c", "region: r"), pp("p", weights("{targetCluster: {clusterNames: [a]}, weight: 1}, {targetCluster: {fieldSelector: {matchExpressions: [{key: region, operator: In, values: [r]}]}}, weight: 1}")), web(2)),
			settle, blank("c"), set(web(4)), rests("web Unschedulable: a=1 c=1/Waiting"),
		},
	}.tell(t, cluster("a").room(8), cluster("b").room(6), cluster("c").room(4))
}

func TestCapacity(t *testing.T) {
	summary := func(fields string) doc { return cluster("a").with("status: {resourceSummary: {" + fields + "}}") }
	fits := func(c doc, most int, want string) []step {
		return []step{set(c, web(most+1)), rests("web Unschedulable:"), set(web(most)), rests(want)}
	}
	expire := func(h *hub) {
		if h.world.ExpireReservations(h.now) != engine.Capacity {
			h.t.Fatal("no reservation has expired")
		}
	}
	stories{
		"less what is in use": fits(summary("allocatable: {cpu: 9, pods: 99}, allocated: {cpu: 2500m}, allocating: {cpu: 3}"), 3, "web: a=3"),
		"pods limit it":       fits(summary("allocatable: {cpu: 9, pods: 3}, allocated: {pods: 1}"), 2, "web: a=2"),
		"a missing resource":  fits(summary("allocatable: {pods: 9}"), 0, "web: a=0"),
		"a missing summary":   {set(cluster("a"), cluster("b").room(2), web(2)), rests("web: b=2")},
		"none has a summary":  {set(cluster("a"), cluster("b"), web(50)), rests("web: a=50"), says("no candidate reports its capacity")},
		"a burst is spread":   {staysUp, set(cluster("a").room(4), cluster("b").room(3), deployment("one", 3), deployment("two", 3)), rests("one: a=3; two: b=3")},
		"reservations expire": {
			staysUp, set(cluster("a").room(4), deployment("one", 3), deployment("two", 3)), rests("one: a=3; two Unschedulable:"),
			after(301), expire, rests("one: a=3; two: a=3"),
		},
		"or go with the template": {staysUp, set(cluster("a").room(4), deployment("one", 3), deployment("two", 3)), settle, remove(deployment("one", 0)), rests("two: a=3")},
	}.tell(t, pp("p", aggregated))
}
