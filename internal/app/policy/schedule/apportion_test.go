package schedule_test

import (
	"cmp"
	"maps"
	"math"
	"math/big"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/skein/skein/internal/app/policy/schedule"
)

type counts = map[string]int64

// The FNV-1a hashes of these are 0xe40c292c and 0xe70c2de5.
const evenUID, oddUID types.UID = "a", "b"

func TestApportion(t *testing.T) {
	for _, c := range []struct {
		total         int64
		uid           types.UID
		weights, want counts
	}{
		{9, "", counts{"a": 1, "b": 2}, counts{"a": 3, "b": 6}},
		{9, "", counts{"a": 1, "b": 3}, counts{"a": 2, "b": 7}},
		{2, "", counts{"a": 3, "b": 1}, counts{"a": 1, "b": 1}},
		{6, "", counts{"a": 3, "b": 1}, counts{"a": 4, "b": 2}},
		{7, "", counts{"a": 1, "b": 1, "c": 1}, counts{"a": 3, "b": 2, "c": 2}},
		{1, evenUID, counts{"a": 1, "b": 1}, counts{"a": 1, "b": 0}},
		{1, oddUID, counts{"a": 1, "b": 1}, counts{"a": 0, "b": 1}},
		{3, "", counts{"a": 0, "b": 1}, counts{"b": 3}},
		{3, "", counts{"a": 0}, nil},
		{math.MaxInt32, "", counts{"a": math.MaxInt64 - 1, "b": math.MaxInt64, "c": 1}, counts{"a": 1<<30 - 1, "b": 1 << 30, "c": 0}},
	} {
		if got := schedule.Apportion(c.total, c.weights, c.uid); !maps.Equal(got, c.want) {
			t.Errorf("%d at %v with the UID %q gives %v, want %v", c.total, c.weights, c.uid, got, c.want)
		}
	}
}

func anyWeights(t *rapid.T) counts {
	weight := rapid.OneOf(rapid.Int64Range(1, 9), rapid.Int64Min(1), rapid.Int64Min(math.MaxInt64-3))
	return rapid.MapOfN(rapid.StringMatching(`[a-h]`), weight, 1, 6).Draw(t, "weights")
}

func quotient(weight, given int64) *big.Rat { return big.NewRat(weight, 2*given+1) }

func TestApportionGivesOneAtATime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		weights, uid := anyWeights(t), rapid.SampledFrom([]types.UID{"", evenUID, oddUID}).Draw(t, "uid")
		names, want := slices.Sorted(maps.Keys(weights)), counts{}
		if uid == oddUID {
			slices.Reverse(names)
		}
		for _, name := range names {
			want[name] = 0
		}
		for total := range int64(50) {
			if got := schedule.Apportion(total, weights, uid); !maps.Equal(got, want) {
				t.Fatalf("%d gives %v, want %v", total, got, want)
			}
			want[slices.MinFunc(names, func(a, b string) int {
				return cmp.Or(quotient(weights[b], want[b]).Cmp(quotient(weights[a], want[a])), cmp.Compare(want[a], want[b]))
			})]++
		}
	})
}

// There are too many to assign one by one. Instead, no cluster's last replica may have had a lower quotient than another's next.
func TestApportionOfHugeTotals(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		weights, total := anyWeights(t), math.MaxInt32-rapid.Int64Range(0, math.MaxInt32).Draw(t, "below the most")
		given := schedule.Apportion(total, weights, "")
		for name, share := range given {
			total -= share
			for other := range given {
				if share > 0 && quotient(weights[name], share-1).Cmp(quotient(weights[other], given[other])) < 0 {
					t.Fatalf("%s has one of %s's in %v", name, other, given)
				}
			}
		}
		if total != 0 {
			t.Fatalf("%v leaves %d", given, total)
		}
	})
}
