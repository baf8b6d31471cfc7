package feed

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skein/skein/pkg/projection/internal/rowmap"
)

type view = map[rowmap.Key]*entry

// churn writes, deletes and recreates a few of six rows at random.
func churn(random *rand.Rand, version *int64) pollResult {
	found := pollResult{rows: view{}}
	for range 1 + random.IntN(3) {
		key := rowmap.Key{Name: strconv.Itoa(random.IntN(6))}
		if found.rows[key] = nil; random.IntN(3) > 0 {
			*version++
			stamp := rowmap.Stamp{Key: key, Version: strconv.FormatInt(*version, 10), Origin: strconv.Itoa(random.IntN(2))}
			found.rows[key] = &entry{Stamp: stamp, hash: random.Uint64()}
		}
	}
	found.since = *version
	return found
}

func follow(t *testing.T, client view, changes []change) view {
	client = maps.Clone(client)
	for _, each := range changes {
		require.Equal(t, each.old, client[each.key()], "a change must start from what the client has")
		if client[each.key()] = each.next; each.next == nil {
			delete(client, each.key())
		}
	}
	return client
}

// A client may stop after any event. Resuming must bring it to the table's state, or be refused once the history no longer has that event.
func TestResumingMissesNothing(t *testing.T) {
	const historySize = 12
	type stop struct {
		version string
		has     view
	}
	for seed := range uint64(40) {
		random, version := rand.New(rand.NewPCG(seed, 0)), int64(0)
		rows := newTable(churn(random, &version), position{counter: int64(seed % 2)})
		stops := []stop{{rows.now.String(), maps.Clone(rows.entries)}}
		for range 15 {
			for _, each := range rows.apply(churn(random, &version), historySize) {
				stops = append(stops, stop{each.after.String(), follow(t, stops[len(stops)-1].has, []change{each})})
			}
			for n, client := range stops {
				missed, known := rows.replay(client.version, true)
				if len(stops)-1-n <= historySize {
					require.True(t, known, "seed %d", seed)
				}
				if known {
					require.Equal(t, rows.entries, follow(t, client.has, missed), "seed %d", seed)
				}
			}
		}
	}
}

func TestAnotherProcessKnowsAPositionUnlessARowWasDeleted(t *testing.T) {
	kept, deleted := rowmap.Key{Name: "kept"}, rowmap.Key{Name: "deleted"}
	rows := view{kept: {Stamp: rowmap.Stamp{Key: kept, Version: "2"}, hash: 1}, deleted: {Stamp: rowmap.Stamp{Key: deleted, Version: "1"}, hash: 2}}
	start := func(layout uint32) *table {
		return newTable(pollResult{rows: maps.Clone(rows), since: int64(2)}, position{layout: layout})
	}
	knows := func(other *table, version string) bool {
		_, known := other.replay(version, true)
		return known
	}
	listed := start(1).now.String()
	require.True(t, knows(start(1), listed))
	require.False(t, knows(start(2), listed), "the mapping has changed")
	delete(rows, deleted)
	require.False(t, knows(start(1), listed))
	require.False(t, knows(start(1), "2"), "a row's version does not tell of deletions")
}
