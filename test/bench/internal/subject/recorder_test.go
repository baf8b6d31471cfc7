package subject

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func see(t *testing.T, r *recorder, cluster string, objects int) {
	for n := range objects {
		r.hook(t.Context(), cluster, &metav1.ObjectMeta{UID: types.UID(strconv.Itoa(n))})
	}
}

func TestAnObjectCountsOnceForEachCluster(t *testing.T) {
	r := newRecorder(2000)
	for _, cluster := range []string{"a", "b", "a"} {
		see(t, r, cluster, 1000)
	}
	require.Equal(t, 2000, r.forgetObjects())
	see(t, r, "c", 1)
	require.Zero(t, r.objects)
}

func TestASurplusOfObjectsShows(t *testing.T) {
	for _, expected := range []int{0, 1, 100} {
		r := newRecorder(expected)
		see(t, r, "a", 1000)
		require.Greater(t, r.forgetObjects(), expected)
	}
}
