package sharding

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func candidates(identities ...string) (all []candidate) {
	for _, identity := range identities {
		all = append(all, candidate{identity: identity, id: "id-" + identity})
	}
	return all
}

// The answers are those of the highest SHA-256 of the identity, a zero byte and the cluster.
func TestWinnersNeverChange(t *testing.T) {
	for cluster, want := range map[string]string{"east": "e", "west": "f", "": "a", "north": "e"} {
		require.Equal(t, want, winner(candidates("a", "b", "c", "d", "e", "f"), cluster).identity, cluster)
	}
}

func TestReplicasAgreeWhateverTheirOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := append(candidates("a", "b", "c"), candidate{identity: "a", id: "twin"})
		cluster := rapid.String().Draw(t, "cluster")
		require.Equal(t, winner(all, cluster), winner(rapid.Permutation(all).Draw(t, "order"), cluster))
	})
}

func TestNewReplicaTakesItsShareAndNothingElseMoves(t *testing.T) {
	const clusters = 10_000
	before := candidates("mesh-1")
	for n := 2; n <= 10; n++ {
		added := candidates(fmt.Sprintf("mesh-%d", n))[0]
		after, moved := append(before, added), 0 //nolint:gocritic // before is replaced below.
		for c := range clusters {
			name := fmt.Sprintf("cluster-%d", c)
			if now := winner(after, name); now != winner(before, name) {
				require.Equal(t, added, now)
				moved++
			}
		}
		require.InEpsilon(t, clusters/n, moved, 0.1, "with %d replicas", n)
		before = after
	}
}
