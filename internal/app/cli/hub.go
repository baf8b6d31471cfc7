package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"go.uber.org/zap/zapcore"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrlzap "sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/skein/skein/internal/app/inventory"
	"github.com/skein/skein/pkg/multicluster"
)

const clusterController = "cluster"

type hubCommand struct {
	*globals
	controllers                   []string
	metricsAddress, healthAddress string
	leaderElect                   bool
	surveyInterval                time.Duration
	logLevel                      string
}

func newHub(g *globals) *cobra.Command {
	c := &hubCommand{globals: g}
	cmd := &cobra.Command{
		Use:   "hub",
		Short: "Run skein's controllers",
		Long: `Hub runs controllers against the hub until it is interrupted.

The cluster controller keeps a KubernetesCluster, and its status, for every cluster Secret.`,
		Args:        cobra.NoArgs,
		Annotations: map[string]string{ownLogger: "true"},
		RunE:        func(cmd *cobra.Command, _ []string) error { return c.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&c.controllers, "controllers", []string{clusterController}, "the controllers to run, out of: "+clusterController)
	flags.StringVar(&c.metricsAddress, "metrics-bind-address", "", "where to serve /metrics, such as :8080 (default: nowhere)")
	flags.StringVar(&c.healthAddress, "health-probe-bind-address", "", "where to serve /healthz and /readyz, such as :8081 (default: nowhere)")
	flags.BoolVar(&c.leaderElect, "leader-elect", false, "act only while holding the Lease skein-hub; needed for more than one replica")
	flags.DurationVar(&c.surveyInterval, "survey-interval", time.Minute, "how often to read each cluster's version, kinds and capacity")
	flags.StringVar(&c.logLevel, "log-level", "info", "debug, info, warn or error")
	return cmd
}

func (c *hubCommand) validate() error {
	for _, name := range c.controllers {
		if name != clusterController {
			return fmt.Errorf("--controllers: there is no controller %q, only: %s", name, clusterController)
		}
	}
	if len(c.controllers) == 0 {
		return errors.New("--controllers: name at least one")
	}
	if c.surveyInterval < time.Second {
		return fmt.Errorf("--survey-interval: %v is under the minimum of 1s", c.surveyInterval)
	}
	return nil
}

func (c *hubCommand) run(cmd *cobra.Command) error {
	level, err := zapcore.ParseLevel(c.logLevel)
	if err != nil {
		return fmt.Errorf("--log-level: %w", err)
	}
	if err := c.validate(); err != nil {
		return err
	}
	logger := ctrlzap.New(ctrlzap.WriteTo(cmd.ErrOrStderr()), ctrlzap.Level(level), ctrlzap.StacktraceLevel(zapcore.PanicLevel))
	setLogger(logger)

	direct, err := c.hub(cmd)
	if err != nil {
		return err
	}
	direct.Say = func(format string, args ...any) { logger.Info(fmt.Sprintf(format, args...)) }
	if err := direct.Prepare(cmd.Context()); err != nil {
		return err
	}
	hub, err := c.newManager(cmd.Context(), logger)
	if err != nil {
		return err
	}
	return hub.Start(cmd.Context())
}

func (c *hubCommand) newManager(ctx context.Context, logger logr.Logger) (manager.Manager, error) {
	config, err := c.hubConfig()
	if err != nil {
		return nil, err
	}
	scheme, err := newScheme()
	if err != nil {
		return nil, err
	}
	hub, err := manager.New(config, manager.Options{
		Scheme: scheme, Logger: logger,
		Metrics:                metricsserver.Options{BindAddress: cmp.Or(c.metricsAddress, "0")},
		HealthProbeBindAddress: c.healthAddress,
		LeaderElection:         c.leaderElect, LeaderElectionID: "skein-hub", LeaderElectionNamespace: c.namespace, LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return nil, err
	}
	watcher, err := multicluster.NewWatcher(hub, multicluster.Options{Namespaces: []string{c.namespace}, Secrets: c.secrets})
	if err != nil {
		return nil, err
	}
	return hub, errors.Join(
		hub.AddHealthzCheck("ping", healthz.Ping),
		inventory.Add(ctx, hub, watcher, inventory.Options{Namespace: c.namespace, Interval: c.surveyInterval}),
	)
}
