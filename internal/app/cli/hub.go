package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/app/enroll"
	"github.com/skein/skein/internal/app/inventory"
	"github.com/skein/skein/internal/app/policy/live"
	"github.com/skein/skein/pkg/multicluster"
)

const (
	clusterController = "cluster"
	policyController  = "policy"
)

func controllerNames() []string { return []string{clusterController, policyController} }

type hubCommand struct {
	*globals
	daemon
	controllers    []string
	surveyInterval time.Duration
	policy         live.Options
}

func newHub(g *globals) *cobra.Command {
	c := &hubCommand{globals: g}
	cmd := &cobra.Command{
		Use:   "hub",
		Short: "Run skein's controllers",
		Long: `Hub runs controllers against the hub until it is interrupted.

The cluster controller keeps a KubernetesCluster, and its status, for every cluster Secret. It always runs.
The policy controller carries out propagation policies, override policies and quotas.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&c.controllers, "controllers", []string{clusterController}, "the controllers to run, out of: "+strings.Join(controllerNames(), ", "))
	flags.DurationVar(&c.surveyInterval, "survey-interval", time.Minute, "how often to read each cluster's version, kinds and capacity")
	flags.BoolVar(&c.policy.AllNamespaces, "propagate-namespaces", false, "copy the hub's namespaces to every member, with no policy")
	flags.StringVar(&c.policy.HubID, "hub-id", "", "the mark of this hub's copies; keep it when you restore or move the hub (default: the UID of --cluster-namespace)")
	c.addTo(cmd)
	return cmd
}

func (c *hubCommand) validate() error {
	for _, name := range c.controllers {
		if !slices.Contains(controllerNames(), name) {
			return fmt.Errorf("--controllers: there is no controller %q, only: %s", name, strings.Join(controllerNames(), ", "))
		}
	}
	if len(c.controllers) == 0 {
		return errors.New("--controllers: name at least one")
	}
	if !c.runsPolicy() && c.policy != (live.Options{}) {
		return errors.New("--propagate-namespaces and --hub-id have no effect without --controllers policy")
	}
	if faults := validation.IsValidLabelValue(c.policy.HubID); len(faults) > 0 {
		return fmt.Errorf("--hub-id: %s", faults[0])
	}
	if c.surveyInterval < time.Second {
		return fmt.Errorf("--survey-interval: %v is under the minimum of 1s", c.surveyInterval)
	}
	return nil
}

func (c *hubCommand) runsPolicy() bool { return slices.Contains(c.controllers, policyController) }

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
	if err := c.prepare(cmd.Context(), direct); err != nil {
		return err
	}
	hub, err := c.newManager(cmd.Context(), logger)
	if err != nil {
		return err
	}
	return hub.Start(cmd.Context())
}

func (c *hubCommand) prepare(ctx context.Context, hub enroll.Hub) (err error) {
	if !c.runsPolicy() {
		return hub.Prepare(ctx)
	}
	if err := hub.Prepare(ctx, live.Groups()...); err != nil {
		return err
	}
	c.policy.ClusterNamespace = c.namespace
	if c.policy.HubID == "" {
		c.policy.HubID, err = live.DefaultHubID(ctx, hub.Client, c.namespace)
	}
	return err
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
	watching := multicluster.Options{Namespaces: []string{c.namespace}, Secrets: c.secrets}
	if c.runsPolicy() {
		watching.Cache = c.policy.MemberCache()
	}
	watcher, err := multicluster.NewWatcher(hub, watching)
	if err != nil {
		return nil, err
	}
	resurvey, err := inventory.Add(ctx, hub, watcher, inventory.Options{Namespace: c.namespace, Interval: c.surveyInterval})
	if err == nil && c.runsPolicy() {
		err = live.Add(ctx, hub, watcher, resurvey, c.policy)
	}
	return hub, errors.Join(err, hub.AddHealthzCheck("ping", healthz.Ping))
}
