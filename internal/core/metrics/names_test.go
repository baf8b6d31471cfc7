package metrics

import (
	"testing"

	"github.com/stretchr/testify/require"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

// served returns the values of a gauge in the process's registry, by one label.
func served(t *testing.T, name, label string) map[string]float64 {
	families, err := ctrlmetrics.Registry.Gather()
	require.NoError(t, err)
	found := map[string]float64{}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			for _, pair := range series.GetLabel() {
				if family.GetName() == name && pair.GetName() == label {
					found[pair.GetValue()] = series.GetGauge().GetValue()
				}
			}
		}
	}
	return found
}

func TestWatchersOfOneNameAreKeptApartOrRefused(t *testing.T) {
	serve := func(manager chan struct{}, rejected int) (func(), error) {
		m, err := New("w")
		require.NoError(t, err)
		m.SetRejected(rejected)
		return m.Serve(manager)
	}
	one, other := make(chan struct{}), make(chan struct{})
	stopFirst, err := serve(one, 1)
	require.NoError(t, err)
	stopSecond, err := serve(other, 2)
	require.NoError(t, err)
	for _, manager := range []chan struct{}{one, other} {
		_, err = serve(manager, 0)
		require.ErrorContains(t, err, `two watchers named "w"`)
	}
	require.Equal(t, map[string]float64{"w": 1, "w#2": 2}, served(t, "skein_secrets_rejected", "watcher"))

	stopFirst()
	stopThird, err := serve(one, 3)
	require.NoError(t, err)
	require.Equal(t, map[string]float64{"w": 3, "w#2": 2}, served(t, "skein_secrets_rejected", "watcher"))
	stopSecond()
	stopThird()
	require.Empty(t, served(t, "skein_secrets_rejected", "watcher"))
}

func TestLoopsOfOneNameAreKeptApart(t *testing.T) {
	var loops []Loop
	for depth := range 2 {
		m, err := Shared("single")
		require.NoError(t, err)
		loops = append(loops, m.Loop("", "pods"))
		loops[depth].Depth.Set(float64(depth))
	}
	require.Equal(t, map[string]float64{"pods": 0, "pods#2": 1}, served(t, "skein_loop_queue_depth", "loop"))
	loops[0].Delete()
	require.Equal(t, map[string]float64{"pods#2": 1}, served(t, "skein_loop_queue_depth", "loop"))
	loops[1].Delete()
	require.Empty(t, served(t, "skein_loop_queue_depth", "loop"))
}

func TestControllersSeriesLastUntilItsLastConnectionEnds(t *testing.T) {
	m, err := Shared("controllers")
	require.NoError(t, err)
	old, next := m.Controller("east", "pods"), m.Controller("east", "pods")
	old.Delete()
	next.Depth.Set(1)
	require.Equal(t, map[string]float64{"controller/pods": 1}, served(t, "skein_loop_queue_depth", "loop"))
	next.Delete()
	require.Empty(t, served(t, "skein_loop_queue_depth", "loop"))
}
