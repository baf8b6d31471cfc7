package conformance_test

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skein/skein/pkg/broker"
)

// startSyncers runs a syncer for each member. Each exports its Widgets to the hub, and imports the other's.
func startSyncers(ctx context.Context, r *rig, _ *cell) program {
	syncers := map[*member]*broker.Syncer{}
	for _, m := range r.members() {
		config := broker.SyncerConfig{
			LocalRestConfig: r.credentials(m), LocalClusterID: m.Name, LocalNamespace: r.namespace(exchange),
			BrokerRestConfig: r.fork.Hub.ProxyConfig(), BrokerNamespace: r.namespace(exchange),
			WatchTimeout: watchTimeout, GracePeriod: 2 * time.Second, Registerer: prometheus.NewRegistry(),
		}
		for _, in := range []namespace{first, second} {
			widget := r.widgets(m, in).named("")
			config.ResourceConfigs = append(config.ResourceConfigs, broker.ResourceConfig{
				LocalSourceNamespace: r.namespace(in), LocalResourceType: widget, BrokerResourceType: widget, DisableImport: in != first,
			})
		}
		syncer, err := broker.NewSyncer(config)
		r.must(err)
		syncers[m] = syncer
		r.running.Go(func() { assert.NoError(r, syncer.Run(ctx)) })
	}

	exports := r.objects(r.fork.Hub, widgetKind, exchange)
	return program{
		current: func(m *member, in namespace) error { return r.copiesMatch(exports, m, in) },
		written: func(m *member) error {
			imports := r.widgets(m, exchange)
			return errors.Join(r.copiesMatch(imports, r.other(m), first), r.copiesMatch(imports, r.other(m), second))
		},
		report: func(m *member) string {
			switch err := syncers[m].Ready(); {
			case err == nil:
				return ""
			case apierrors.IsForbidden(err):
				return "not ready, Forbidden: " + err.Error()
			default:
				return "not ready: " + err.Error()
			}
		},
		copies: []collection{exports, r.widgets(r.healthy, exchange), r.widgets(r.sick, exchange)},
	}
}
