package broker

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skein/skein/pkg/broker/internal/wire"
)

func TestEventsComeOutAsTheyWentInButForUpdates(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var r record
		var in, out []Operation
		var newest, last *wire.Object
		exists := false
		finish := func() {
			if last = r.events[0].source; r.events[0].op != Update {
				out = append(out, r.events[0].op)
			}
			r.pop()
			r.taken = false
		}
		for _, step := range rapid.SliceOf(rapid.IntRange(0, 3)).Draw(t, "steps") {
			e := event{op: Update, source: &wire.Object{}}
			switch {
			case step == 0 && r.taken:
				finish()
				continue
			case step == 0:
				r.taken = len(r.events) > 0
				continue
			case !exists:
				e.op = Create
			case step == 1:
				e.op = Delete
			}
			if exists, newest = e.op != Delete, e.source; e.op != Update {
				in = append(in, e.op)
			}
			before := slices.Clone(r.events)
			if r.add(e); r.taken {
				require.Same(t, before[0].source, r.events[0].source, "the event that is being worked on stays")
			}
		}
		for len(r.events) > 0 {
			finish()
		}
		require.Equal(t, in, out)
		require.Same(t, newest, last, "the newest state comes last")
	})
}

func TestANameThatComesAndGoesDuringAnOutageTakesBoundedMemory(t *testing.T) {
	var r record
	for range 10 * maxEvents {
		r.add(event{op: Create})
		r.add(event{op: Delete})
	}
	assert.Len(t, r.events, maxEvents)
	assert.Equal(t, Delete, r.events[maxEvents-1].op)
}
