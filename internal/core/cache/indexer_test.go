package cache

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/object"
)

func TestAnIndexWhoseValuesVaryKeepsNoOldState(t *testing.T) {
	s, key, calls := newIndexer(), client.ObjectKey{Namespace: "ns", Name: "a"}, 0
	s.addIndex("varying", func(*object.Stored) []string {
		calls++
		return []string{"same", "same", strconv.Itoa(calls)}
	})
	for range 3 {
		s.set(key, &object.Stored{Key: key})
	}
	for value, want := range map[string]int{"same": 1, "1": 0, "2": 0, "3": 1} {
		found, _ := s.byIndex("varying", value)
		require.Len(t, found, want, value)
	}
	s.set(key, nil)
	require.Empty(t, s.objects)
	require.Empty(t, s.indexes["varying"].byValue)
	require.Empty(t, s.indexes["varying"].byObject)
}
