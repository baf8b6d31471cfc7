package member

import (
	"context"
	"net/http"
	"sync/atomic"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein/skein/test/bench/internal/requests"
	"github.com/skein/skein/test/bench/internal/usage"
)

// meter counts the requests to both servers.
type meter struct{ reads, writes atomic.Int64 }

func (m *meter) connect(kubeconfig []byte, setup Setup) (*rest.Config, error) {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS, config.Burst = setup.QPS, setup.Burst
	return requests.Tap(config, func(request *http.Request) error {
		if requests.IsWrite(request) {
			m.writes.Add(1)
		} else {
			m.reads.Add(1)
		}
		return nil
	}), nil
}

func (m *meter) read(ctx context.Context) (Reply, error) {
	if _, err := usage.SettledGoroutines(ctx); err != nil {
		return Reply{}, err
	}
	peak, err := usage.PeakRSS()
	return Reply{Reads: m.reads.Load(), Writes: m.writes.Load(), LiveHeap: usage.LiveHeap(), PeakRSS: peak}, err
}
