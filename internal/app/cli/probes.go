package cli

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"
)

const probeTimeout = 5 * time.Second

// serveProbes replaces a manager's own probes, whose /readyz withholds the reason of a failure.
func serveProbes(ctx context.Context, mgr manager.Manager, address string, ready func(context.Context) (state string, err error)) error {
	if address == "" || address == "0" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("--health-probe-bind-address: %w", err)
	}
	answer := func(w http.ResponseWriter, state string, err error) {
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else if _, err := fmt.Fprintln(w, state); err != nil {
			mgr.GetLogger().V(1).Info("Cannot answer a probe", "error", err)
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { answer(w, "ok", nil) })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
		defer cancel()
		state, err := ready(ctx)
		answer(w, state, err)
	})
	return mgr.Add(&manager.Server{Name: "health probe", Listener: listener, Server: &http.Server{Handler: mux, ReadHeaderTimeout: probeTimeout}})
}
