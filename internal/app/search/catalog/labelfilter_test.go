package catalog

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALabelIsCountedForAsLongAsAnObjectHasIt(t *testing.T) {
	for _, objects := range []int{1, 1000, 100_000} {
		counts := labelCounts{}
		for range objects {
			counts.add(1, 1)
		}
		for range objects {
			require.True(t, counts.has(1), "of %d objects", objects)
			counts.add(1, -1)
		}
		require.Equal(t, objects == 100_000, counts.has(1), "only a count that has reached its limit stays")
	}
}
