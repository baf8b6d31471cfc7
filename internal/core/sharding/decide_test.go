package sharding

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// possible returns every situation that can occur.
func possible() (all []situation) {
	for bits := range 1 << 10 {
		bit := func(n int) bool { return bits>>n&1 == 1 }
		s := situation{
			leaseValid: bit(0), leaving: bit(1), registered: bit(2), wanted: bit(3), removalDue: bit(4),
			leased: bit(5), named: bit(6), held: bit(7), taken: bit(8), stopped: bit(9),
		}
		impossible := s.wanted && (s.leaving || !s.registered) || s.removalDue && (s.registered || !s.leased) ||
			s.held && !s.named || (s.named || s.taken) && !s.leased || s.named && s.taken
		if !impossible {
			all = append(all, s)
		}
	}
	return all
}

func TestNoDecisionLetsTwoReplicasWorkOrLosesARemoval(t *testing.T) {
	seen := map[action]bool{}
	for _, s := range possible() {
		next := decide(s)
		seen[next] = true
		switch next {
		case serve:
			require.True(t, s.leaseValid && s.held && s.wanted, "%+v", s)
		case cleanUp:
			require.True(t, s.leaseValid && s.held && s.stopped && s.removalDue, "%+v", s)
		case acquire:
			require.True(t, s.leaseValid && !s.taken && !s.leaving, "%+v", s)
		case release:
			require.True(t, s.named && s.stopped, "%+v", s)
		case discard, collect:
			require.True(t, s.leased && !s.taken && (!s.named || s.stopped) && !s.registered && !s.removalDue && !s.leaving, "%+v", s)
		case wait:
			free := s.leaseValid && !s.taken
			require.False(t, free && (s.wanted || s.named && s.stopped), "it could get on: %+v", s)
		}
	}
	require.Len(t, seen, int(collect)+1)
}
