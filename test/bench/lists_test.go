package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestReadsAreCountedForOneResource(t *testing.T) {
	var r reads
	require.NoError(t, r.add(`# TYPE apiserver_request_total counter
apiserver_request_total{code="200",group="bench.skein.dev",resource="apps",scope="namespace",verb="LIST"} 4
apiserver_request_total{code="200",group="bench.skein.dev",resource="apps",scope="cluster",verb="LIST"} 1
apiserver_request_total{code="200",group="bench.skein.dev",resource="apps",scope="resource",verb="GET"} 3
apiserver_request_total{code="200",group="bench.skein.dev",resource="apps",scope="cluster",verb="WATCH"} 9
apiserver_request_total{code="200",group="bench.skein.dev",resource="protoapps",scope="cluster",verb="LIST"} 9
apiserver_watch_list_duration_seconds_count{group="bench.skein.dev",resource="apps",scope="cluster"} 2
`, "apps"))
	require.Equal(t, reads{streamedLists: 2, plainLists: 5, gets: 3}, r)
}

func TestAPathIsTakenOnlyIfEveryClusterTakesNoOther(t *testing.T) {
	require.NoError(t, streamed.check(reads{streamedLists: 10}, 10))
	require.NoError(t, plain.check(reads{plainLists: 40}, 10))
	require.Error(t, streamed.check(reads{streamedLists: 9}, 10))
	require.Error(t, streamed.check(reads{streamedLists: 10, plainLists: 1}, 10))
	require.Error(t, plain.check(reads{streamedLists: 10}, 10))
	require.Error(t, plain.check(reads{plainLists: 10, gets: 1}, 10))
}
