package engine_test

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	released := stored(func(s *placement.PlacementStatus) {
		s.Basis.WrittenAt, s.Conditions[0].LastTransitionTime = nil, metav1.NewTime(start().Add(2*time.Second))
	})
	follows := func(p doc) step {
		return func(h *hub) { h.templates[engine.IDOf(web(0).object())].Follows = engine.VersionOf(p.object()) }
	}
	timeless := func(seenAt time.Time) step {
		return func(h *hub) {
			h.templates[engine.IDOf(web(0).object())] = &engine.Template{Unstructured: web(1).object(), SeenAt: seenAt}
		}
	}
	scenarios{
		"an older template":                {set(onA.writtenAt(2), web(1).writtenAt(1)), settlesAt("web AwaitingEdit:")},
		"a newer template":                 {set(web(1).writtenAt(2), onA.writtenAt(1)), settlesAt("web: a=1")},
		"one of the same second":           {set(web(1).writtenAt(1), onA.writtenAt(1)), settlesAt("web: a=1")},
		"a template's status and marks":    {set(onA.writtenAt(2), web(1).writtenAt(1, status, marks)), settlesAt("web AwaitingEdit:")},
		"a policy's status and marks":      {set(web(1).writtenAt(2), onA.writtenAt(1, status, marks)), settlesAt("web: a=1")},
		"a kind with no times, listed":     {set(onA.writtenAt(1)), timeless(time.Time{}), settlesAt("web AwaitingEdit:")},
		"a kind with no times, watched":    {set(onA.writtenAt(1)), timeless(start().Add(time.Minute)), settlesAt("web: a=1")},
		"both edited, the template first":  {placed, set(onB.writtenAt(4), web(2).writtenAt(3)), settlesAt("web: a=2")},
		"both edited, the policy first":    {placed, set(web(2).writtenAt(4), onB.writtenAt(3)), settlesAt("web: b=2")},
		"an earlier edit that is late":     {placed, set(onB.writtenAt(4)), settle, set(web(2).writtenAt(3)), settlesAt("web: a=2")},
		"an edit that leaves no time":      {placed, set(onB.writtenAt(4)), settle, set(web(2).writtenAt(2)), settlesAt("web: b=2")},
		"a policy's edit with no time":     {placed, set(onB.writtenAt(1).meta("generation: 2")), settlesAt("web: a=1")},
		"a policy's edit in that second":   {placed, follows(onA.writtenAt(1)), set(onB.writtenAt(2)), settlesAt("web: a=1")},
		"an earlier policy that is late":   {placed, follows(onB.writtenAt(2)), set(onB.writtenAt(2)), settlesAt("web: b=1")},
		"a later policy that is late":      {placed, follows(onB.writtenAt(3)), set(onB.writtenAt(3)), settlesAt("web: a=1")},
		"from v0.1.0, unedited":            {placed, released, set(onB.writtenAt(2)), settlesAt("web: a=1")},
		"from v0.1.0, the template first":  {placed, released, set(onB.writtenAt(4), web(2).writtenAt(3)), settlesAt("web: a=2")},
		"from v0.1.0, the policy first":    {placed, released, set(web(2).writtenAt(4), onB.writtenAt(3)), settlesAt("web: b=2")},
		"from v0.1.0, edited with no time": {placed, released, set(onB.writtenAt(3), web(2).writtenAt(2)), settlesAt("web: b=2")},
	}.run(t, clusters("a", "b")...)
}
