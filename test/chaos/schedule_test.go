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
// Restores come last, so that they undo no other fault.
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
	slowLink
	silentWatch
	withdrawnRBAC
	lostNamespace
	undecodableObject
	hookPanics
	hookBlocks
	removal
	crdRemoval
	memberRestart
	hubRestart
	restoreWithOutage
	restoreBumped
	restoreWithoutOutage
	hubRestore
	faultKinds
)

func (k faultKind) String() string {
	return [faultKinds]string{
		"hub-outage", "replica-loses-hub", "cut", "hang", "compaction", "replica-kill", "replica-stop", "rotation",
		"quick-rejoin", "slow-link", "silent-watch", "withdrawn-rbac", "lost-namespace", "undecodable-object",
		"hook-panics", "hook-blocks", "removal", "crd-removal", "member-restart", "hub-restart",
		"restore", "restore-bumped", "restore-no-outage", "hub-restore",
	}[k]
}

const (
	// The east server restarts, is restored, and has the CRD. No fault touches controlCluster, which is on the west server.
	controlCluster   = "west-control"
	longLivedReplica = "a"

	faultsPerRound = 4
	roundsPerCycle = int(faultKinds) / faultsPerRound
)

var (
	targetClusters    = []string{"east-1", "east-2", "east-3", "west-1", "west-2"}
	restartedReplicas = []string{"b", "c"}
	replicas          = append([]string{longLivedReplica}, restartedReplicas...)
	processes         = append([]string{unsharded, policies}, replicas...)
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

// schedule yields rounds without end. Each cycle of them has every kind of fault once, in a random order.
func schedule(seed uint64) iter.Seq[round] {
	return func(yield func(round) bool) {
		random := rand.New(rand.NewPCG(seed, 0))
		for {
			for chosen := range slices.Chunk(random.Perm(int(faultKinds)), faultsPerRound) {
				if !yield(newRound(random, chosen)) {
					return
				}
			}
		}
	}
}

func newRound(random *rand.Rand, chosen []int) round {
	// Some holds are too short for anything to be noticed, and some outlast a Lease.
	r := round{hold: time.Duration(1+random.IntN(8)) * time.Second}
	clusters, restarted := random.Perm(len(targetClusters)), random.Perm(len(restartedReplicas))
	for n, number := range chosen {
		f := fault{kind: faultKind(number)}
		switch f.kind {
		case hubOutage:
			f.silent = random.IntN(2) == 0
		case replicaLosesHub:
			f.target, f.silent = replicas[random.IntN(len(replicas))], random.IntN(2) == 0
			r.hold = max(r.hold, leaseDuration+2*time.Second)
		case replicaKill, replicaStop:
			f.target, restarted = restartedReplicas[restarted[0]], restarted[1:]
		case crdRemoval, memberRestart, hubRestart, restoreWithOutage, restoreBumped, restoreWithoutOutage, hubRestore:
		default:
			f.target = targetClusters[clusters[n]]
		}
		r.faults = append(r.faults, f)
	}
	slices.SortFunc(r.faults, func(a, b fault) int { return cmp.Compare(a.kind, b.kind) })
	return r
}

func TestScheduleDependsOnTheSeedAloneAndHasEveryFault(t *testing.T) {
	firstCycle := func(seed uint64) (rounds []round) {
		for next := range schedule(seed) {
			if rounds = append(rounds, next); len(rounds) == roundsPerCycle {
				break
			}
		}
		return rounds
	}
	for seed := range uint64(100) {
		assert.Equal(t, firstCycle(seed), firstCycle(seed))
		assert.NotEqual(t, firstCycle(seed), firstCycle(seed+1))
		scheduled := map[faultKind]bool{}
		for _, r := range firstCycle(seed) {
			for _, f := range r.faults {
				scheduled[f.kind] = true
			}
		}
		assert.Len(t, scheduled, int(faultKinds))
	}
}
