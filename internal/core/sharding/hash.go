package sharding

import (
	"bytes"
	"cmp"
	"crypto/sha256"
)

type candidate struct{ identity, id string }

// winner picks by rendezvous hashing: a new candidate takes only the clusters that it wins, and no others move.
// Replicas of two releases share a fleet during an upgrade, so the result must never change.
func winner(candidates []candidate, cluster string) (best candidate) {
	var highest [sha256.Size]byte
	for _, c := range candidates {
		score := sha256.Sum256([]byte(c.identity + "\x00" + cluster))
		if cmp.Or(bytes.Compare(score[:], highest[:]), cmp.Compare(c.id, best.id)) > 0 {
			best, highest = c, score
		}
	}
	return best
}
