package engine_test

import (
	"fmt"
	"testing"
	"time"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
)

func timeAt(n int) string { return start().Add(time.Duration(n) * time.Second).Format(time.RFC3339) }

// writtenAt has an object made at the start, and its spec last written that many seconds later. more are other entries of its managed fields.
func (d doc) writtenAt(seconds int, more ...string) doc {
	entries := fmt.Sprintf(`{manager: user, time: %q, fieldsV1: {"f:spec": {}}}`, timeAt(seconds))
	for _, entry := range more {
		entries += fmt.Sprintf(", {manager: other, time: %q, %s}", timeAt(99), entry)
	}
	return d.meta(fmt.Sprintf("creationTimestamp: %q, generation: %d, managedFields: [%s]", timeAt(0), seconds, entries))
}

// The hub gives each object the next resource version, so each scenario sets the later write first where it can.
func TestLazyActivationGoesByTheTimesOfTheWrites(t *testing.T) {
	onA, onB := pp("p", lazy, on("a")), pp("p", lazy, on("b"))
	placed := func(h *hub) { h.run(set(onA.writtenAt(1), web(1).writtenAt(2)), settlesAt("web: a=1")) }
	const status = `subresource: status, fieldsV1: {"f:status": {}, "f:metadata": {"f:annotations": {"f:revision": {}}}}`
	const marks = `fieldsV1: {"f:metadata": {"f:finalizers": {}, "f:labels": {".": {}, "f:x.karmada.io/y": {}}}}`
	late := func(d doc) step { return func(h *hub) { h.onServer = d.object() } }
	restored := stored(func(s *placement.PlacementStatus) { s.Basis.Restored = true })
	// Each of these loses a field by an edit that records no time.
	notB, divided := pp("p", lazy, "placement: {clusterAffinity: {exclude: [b]}}"), pp("p", lazy, "placement: {replicaScheduling: {}}")
	duplicated := divided.spec("placement: {replicaScheduling: {replicaSchedulingType: Duplicated}}")
	timeless := func(seenAt time.Time) step {
		return func(h *hub) {
			h.templates[engine.IDOf(web(0).object())] = &engine.Template{Unstructured: web(1).object(), SeenAt: seenAt}
		}
	}
	scenarios{
		"an older template":               {set(onA.writtenAt(2), web(1).writtenAt(1)), settlesAt("web AwaitingEdit:")},
		"a newer template":                {set(web(1).writtenAt(2), onA.writtenAt(1)), settlesAt("web: a=1")},
		"one of the same second":          {set(web(1).writtenAt(1), onA.writtenAt(1)), settlesAt("web: a=1")},
		"a template's status and marks":   {set(onA.writtenAt(2), web(1).writtenAt(1, status, marks)), settlesAt("web AwaitingEdit:")},
		"a policy's status and marks":     {set(web(1).writtenAt(2), onA.writtenAt(1, status, marks)), settlesAt("web: a=1")},
		"a kind with no times, listed":    {set(onA.writtenAt(1)), timeless(time.Time{}), settlesAt("web AwaitingEdit:")},
		"a kind with no times, watched":   {set(onA.writtenAt(1)), timeless(start().Add(time.Minute)), settlesAt("web: a=1")},
		"both edited, the template first": {placed, set(onB.writtenAt(4), web(2).writtenAt(3)), settlesAt("web: a=2")},
		"both edited, the policy first":   {placed, set(web(2).writtenAt(4), onB.writtenAt(3)), settlesAt("web: b=2")},
		"both edited in one second":       {placed, set(web(2).writtenAt(3), onB.writtenAt(3)), settlesAt("web: a=2"), set(web(3).writtenAt(3)), settlesAt("web: b=3")},
		"both edited, one with no time":   {placed, set(web(2).writtenAt(2), onB.writtenAt(4)), settlesAt("web: a=2")},
		"made lazy, and then edited":      {set(pp("p", on("a")).writtenAt(1), web(1).writtenAt(2)), settle, set(onB.writtenAt(3), web(2).writtenAt(4)), settlesAt("web: b=2")},
		"an earlier edit that is late":    {placed, late(web(2)), set(onB.writtenAt(3)), settle, set(web(2).writtenAt(3)), settlesAt("web: a=2")},
		"a later edit in that second":     {placed, set(onB.writtenAt(3)), settle, set(web(2).writtenAt(3)), settlesAt("web: b=2")},
		"a later edit with no time":       {placed, set(onB.writtenAt(4)), settle, set(web(2).writtenAt(2)), settlesAt("web: b=2")},
		"the policy is edited once more":  {placed, set(onB.writtenAt(3)), settle, set(web(2).writtenAt(4), pp("p", lazy).writtenAt(5)), settlesAt("web: a=2")},
		"a policy's edit with no time":    {placed, set(onB.writtenAt(1).meta("generation: 2")), settlesAt("web: a=1")},
		"a policy that records no times":  {placed, set(web(2).writtenAt(3), onB.writtenAt(0).meta("generation: 2")), settlesAt("web: a=2")},
		"a policy that loses a field": {
			set(notB.writtenAt(1), web(1).writtenAt(2)), settle,
			set(web(2).writtenAt(3), pp("p", lazy).writtenAt(1).meta("generation: 2")), settlesAt("web: a=2"),
		},
		"one that loses it to a default": {
			set(duplicated.writtenAt(1), web(1).writtenAt(2)), settle,
			set(web(2).writtenAt(3), divided.writtenAt(1).meta("generation: 2")), settlesAt("web: a=2 b=2"),
		},
		"a restore": {placed, set(onB.writtenAt(3)), settle, restored, set(onB.writtenAt(5), web(1).writtenAt(6).meta("uid: new")), settlesAt("web: a=1")},
	}.run(t, clusters("a", "b")...)
}
