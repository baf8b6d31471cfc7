package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/app/inventory"
	"github.com/skein/skein/pkg/multicluster"
)

const clusterController = "cluster"

type hubCommand struct {
	*globals
	daemon
	controllers    []string
	surveyInterval time.Duration
}

func newHub(g *globals) *cobra.Command {
	c := &hubCommand{globals: g}
	cmd := &cobra.Command{
		Use:   "hub",
		Short: "Run skein's controllers",
		Long: `Hub runs controllers against the hub until it is interrupted.

The cluster controller keeps a KubernetesCluster, and its status, for every cluster Secret.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&c.controllers, "controllers", []string{clusterController}, "the controllers to run, out of: "+clusterController)
	flags.DurationVar(&c.surveyInterval, "survey-interval", time.Minute, "how often to read each cluster's version, kinds and capacity")
	c.addTo(cmd)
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
	logger, err := c.startLogging(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if err := c.validate(); err != nil {
		return err
	}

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
	options := c.managerOptions(logger, c.namespace, "skein-hub")
	if options.Scheme, err = newScheme(); err != nil {
		return nil, err
	}
	hub, err := manager.New(config, options)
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
