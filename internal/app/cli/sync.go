package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/app/sync"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/broker"
)

type syncCommand struct {
	*globals
	daemon
	configFile string
}

func newSync(g *globals) *cobra.Command {
	c := &syncCommand{globals: g}
	cmd := &cobra.Command{
		Use:   "sync --config FILE",
		Short: "Exchange objects with other clusters through a broker",
		Long: `Sync copies a member's objects to one namespace of a broker cluster, and the other
members' objects from there, until it is interrupted.

Here --kubeconfig and --context name the member. A config file looks like this:

  clusterID: east
  localNamespace: imported
  broker: {namespace: broker, kubeconfig: broker.kubeconfig}
  resources:
    - {apiVersion: v1, kind: ConfigMap, namespaces: [shop], labelSelector: share=true}`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd) },
	}
	cmd.Flags().StringVar(&c.configFile, "config", "", "the file of YAML or JSON that says what to sync (required)")
	c.addTo(cmd)
	return cmd
}

func (c *syncCommand) run(cmd *cobra.Command) error {
	logger, err := c.startLogging(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	config, err := c.syncerConfig()
	if err != nil {
		return err
	}
	member, err := c.newManager(cmd.Context(), config, logger)
	if err != nil || cmd.Context().Err() != nil {
		return err
	}
	logger.Info("Starting", "cluster", config.LocalClusterID, "name", config.Name, "brokerNamespace", config.BrokerNamespace)
	return member.Start(cmd.Context())
}

func (c *syncCommand) syncerConfig() (config broker.SyncerConfig, err error) {
	if c.configFile == "" {
		return config, errors.New("--config is required; see skein sync --help")
	}
	file, err := sync.Read(c.configFile, os.Getenv)
	if err != nil {
		return config, err
	}
	config = file.Syncer
	if file.BrokerKubeconfig != "" {
		account, err := loadKubeconfig(file.BrokerKubeconfig, file.BrokerContext, "broker.context")
		if err != nil {
			return config, fmt.Errorf("%s: broker.kubeconfig: %w", c.configFile, err)
		}
		config.BrokerRestConfig = account.Config
	}
	config.LocalRestConfig, err = c.findCluster("member")
	return config, err
}

func (c *syncCommand) newManager(ctx context.Context, config broker.SyncerConfig, logger logr.Logger) (manager.Manager, error) {
	lease := sync.DefaultName
	if config.Name != sync.DefaultName {
		lease += "-" + config.Name
	}
	options := c.managerOptions(logger, c.namespace, lease)
	options.HealthProbeBindAddress = ""
	member, err := manager.New(config.LocalRestConfig, options)
	if err != nil {
		return nil, err
	}
	leases, err := coordinationv1.NewForConfigAndClient(member.GetConfig(), member.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	config.Logger = logger
	syncer, err := broker.NewSyncer(config)
	if err != nil {
		return nil, err
	}

	ready := func(ctx context.Context) (state string, err error) {
		if !c.leaderElect || goroutine.IsClosed(member.Elected()) {
			return "ok", syncer.Ready()
		}
		// A replica that cannot use the Lease is not standing by: it would wait for ever.
		if _, err := leases.Leases(c.namespace).Get(ctx, lease, metav1.GetOptions{}); err != nil {
			return "", fmt.Errorf("waiting for the Lease %s/%s: %w", c.namespace, lease, err)
		}
		return "standby", nil
	}
	// A signal must not turn into a failure to listen.
	return member, errors.Join(member.Add(manager.RunnableFunc(syncer.Run)), serveProbes(context.WithoutCancel(ctx), member, c.healthAddress, ready))
}
