package chaos_test

import (
	"cmp"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

type faultKind int

// A round's faults begin and end in this order. Those whose end waits for the controllers come after the outages.
const (
	hubOutage faultKind = iota
	replicaLosesHub
	cut
	hang
	compaction
	replicaKill
	replicaStop
	rotation
	quickRejoin
	hookPanics
	hookBlocks
	removal
	crdRemoval
	memberRestart
	hubRestart
	faultKinds
)

func (k faultKind) String() string {
	return [faultKinds]string{
		"hub-outage", "replica-loses-hub", "cut", "hang", "compaction", "replica-kill", "replica-stop", "rotation",
		"quick-rejoin", "hook-panics", "hook-blocks", "removal", "crd-removal", "member-restart", "hub-restart",
	}[k]
}

const (
	// The east server restarts, and has the CRD. No fault touches calmCluster, which is on the west server.
	calmCluster   = "west-calm"
	steadyReplica = "a"

	faultsPerRound = 3
	roundsPerDeck  = int(faultKinds) / faultsPerRound
)

var (
	troubledClusters = []string{"east-1", "east-2", "east-3", "west-1", "west-2"}
	mortalReplicas   = []string{"b", "c"}
	replicas         = append([]string{steadyReplica}, mortalReplicas...)
)

type fault struct {
	kind   faultKind
	target string // a cluster or a replica, if the kind has one
	silent bool   // the hub hangs, and is not cut
}

func (f fault) String() string {
	text := f.kind.String()
	if f.target != "" {
		text += ":" + f.target
	}
	if f.silent {
		text += "(hang)"
	}
	return text
}

// round is faults that are in force together, for hold at least.
type round struct {
	faults []fault
	hold   time.Duration
}

func (r round) String() string { return fmt.Sprintf("%v for %s", r.faults, r.hold) }

// schedule deals rounds without end, from shuffled decks that each have every kind of fault once.
func schedule(seed uint64) iter.Seq[round] {
	return func(yield func(round) bool) {
		random := rand.New(rand.NewPCG(seed, 0))
		for {
			for hand := range slices.Chunk(random.Perm(int(faultKinds)), faultsPerRound) {
				if !yield(newRound(random, hand)) {
					return
				}
			}
		}
	}
}

func newRound(random *rand.Rand, hand []int) round {
	// Some holds are too short for anything to be noticed, and some outlast a Lease.
	r := round{hold: time.Duration(1+random.IntN(8)) * time.Second}
	clusters, mortals := random.Perm(len(troubledClusters)), random.Perm(len(mortalReplicas))
	for n, card := range hand {
		f := fault{kind: faultKind(card)}
		switch f.kind {
		case hubOutage:
			f.silent = random.IntN(2) == 0
		case replicaLosesHub:
			f.target, f.silent = replicas[random.IntN(len(replicas))], random.IntN(2) == 0
			r.hold = max(r.hold, leaseDuration+2*time.Second)
		case replicaKill, replicaStop:
			f.target, mortals = mortalReplicas[mortals[0]], mortals[1:]
		case crdRemoval, memberRestart, hubRestart:
		default:
			f.target = troubledClusters[clusters[n]]
		}
		r.faults = append(r.faults, f)
	}
	slices.SortFunc(r.faults, func(a, b fault) int { return cmp.Compare(a.kind, b.kind) })
	return r
}

func TestScheduleDependsOnTheSeedAloneAndHasEveryFault(t *testing.T) {
	firstDeck := func(seed uint64) (rounds []round) {
		for next := range schedule(seed) {
			if rounds = append(rounds, next); len(rounds) == roundsPerDeck {
				break
			}
		}
		return rounds
	}
	for seed := range uint64(100) {
		assert.Equal(t, firstDeck(seed), firstDeck(seed))
		assert.NotEqual(t, firstDeck(seed), firstDeck(seed+1))
		dealt := map[faultKind]bool{}
		for _, r := range firstDeck(seed) {
			for _, f := range r.faults {
				dealt[f.kind] = true
			}
		}
		assert.Len(t, dealt, int(faultKinds))
	}
}
