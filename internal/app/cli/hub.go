package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	cluster "github.com/skein/skein/api/multicluster/v1alpha1"
	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/cli/crds"
	"github.com/skein/skein/internal/app/cli/enroll"
	"github.com/skein/skein/internal/app/inventory"
	"github.com/skein/skein/internal/app/policy/live"
	"github.com/skein/skein/internal/app/renewal"
	"github.com/skein/skein/internal/app/search/metrics"
	"github.com/skein/skein/internal/app/search/registries"
	"github.com/skein/skein/internal/app/search/server"
	"github.com/skein/skein/pkg/multicluster"
)

const (
	clusterController = "cluster"
	policyController  = "policy"
	searchController  = "search"
)

func controllerNames() []string {
	return []string{clusterController, policyController, searchController}
}

// groupsOf returns the API groups whose CRDs the controllers need, besides that of KubernetesCluster.
func groupsOf(controllers []string) (groups []string) {
	if slices.Contains(controllers, policyController) {
		groups = live.Groups()
	}
	if slices.Contains(controllers, searchController) {
		groups = append(groups, search.SchemeGroupVersion.Group)
	}
	return groups
}

type hubCommand struct {
	*globals
	daemon
	from           providerFlags
	controllers    []string
	surveyInterval time.Duration
	id             string
	policy         live.Options
	search         server.Options
	searchIP       net.IP
}

func newHub(g *globals) *cobra.Command {
	c := &hubCommand{globals: g}
	cmd := &cobra.Command{
		Use:   "hub",
		Short: "Run skein's controllers",
		Long: `Hub runs controllers against the hub until it is interrupted.

The cluster controller keeps a KubernetesCluster, and its status, for every cluster of the Secrets and the providers. It always runs.
It also renews the tokens of the clusters that were joined with --token-lifetime.
The policy controller carries out propagation policies, override policies and quotas.
The search controller caches and indexes what ResourceRegistries select, and serves it to skein search.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&c.controllers, "controllers", []string{clusterController}, "the controllers to run, out of: "+strings.Join(controllerNames(), ", "))
	flags.DurationVar(&c.surveyInterval, "survey-interval", time.Minute, "how often to read each cluster's version, kinds and capacity")
	flags.BoolVar(&c.policy.AllNamespaces, "propagate-namespaces", false, "copy the hub's namespaces to every member, with no policy")
	flags.BoolVar(&c.policy.AdoptKarmada, "adopt-karmada", false, "take over the copies that Karmada has made on the members, where they are and without changing them")
	flags.StringVar(&c.id, "hub-id", "", "the mark of this hub's copies and documents; keep it when you restore or move the hub (default: the UID of --cluster-namespace)")
	flags.StringVar(&c.search.BindAddress, "search-bind-address", server.DefaultBindAddress, "where to serve the search API")
	flags.StringVar(&c.search.URL, "search-url", "", "the https URL at which callers reach the search API (default: its bind address)")
	flags.IPVar(&c.searchIP, "search-advertise-address", nil, "in place of --search-url, the IP address at which callers reach the bound port, such as the Pod's")
	flags.StringVar(&c.search.CertDir, "search-cert-dir", "", "a folder with the search API's tls.crt, tls.key and, if that is private, ca.crt (default: a certificate of its own)")
	cmd.MarkFlagsMutuallyExclusive("search-url", "search-advertise-address")
	c.from.bind(cmd)
	c.addTo(cmd)
	return cmd
}

// advertise writes the URL that a Pod's arguments cannot, since only an IPv6 address takes brackets.
func (c *hubCommand) advertise() error {
	if c.searchIP == nil {
		return nil
	}
	_, port, err := net.SplitHostPort(c.search.BindAddress)
	if err != nil || port == "" || port == "0" {
		return errors.New("--search-advertise-address needs a --search-bind-address with a fixed port, such as :8443")
	}
	c.search.URL = "https://" + net.JoinHostPort(c.searchIP.String(), port)
	return nil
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
	switch {
	case !c.runs(policyController) && c.policy.AllNamespaces:
		return errors.New("--propagate-namespaces has no effect without --controllers policy")
	case !c.runs(policyController) && c.policy.AdoptKarmada:
		return errors.New("--adopt-karmada has no effect without --controllers policy")
	case !c.runs(searchController) && c.search != server.Options{BindAddress: server.DefaultBindAddress}:
		return errors.New("--search-bind-address, --search-advertise-address, --search-url and --search-cert-dir have no effect without --controllers search")
	case !c.needsID() && c.id != "":
		return errors.New("--hub-id has no effect without --controllers policy or search")
	}
	if problems := validation.IsValidLabelValue(c.id); len(problems) > 0 {
		return fmt.Errorf("--hub-id: %s", problems[0])
	}
	if c.surveyInterval < time.Second {
		return fmt.Errorf("--survey-interval: %v is under the minimum of 1s", c.surveyInterval)
	}
	return c.search.Validate()
}

func (c *hubCommand) runs(controller string) bool { return slices.Contains(c.controllers, controller) }
func (c *hubCommand) needsID() bool               { return c.runs(policyController) || c.runs(searchController) }

func (c *hubCommand) run(cmd *cobra.Command) error {
	logger, err := c.startLogging(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if err := cmp.Or(c.advertise(), c.validate()); err != nil {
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
	if err := c.checkKarmada(ctx, hub); err != nil {
		return err
	}
	if err := hub.Prepare(ctx, groupsOf(c.controllers)...); err != nil {
		return err
	}
	if err := c.updateCRDs(ctx, hub); err != nil {
		return err
	}
	if c.needsID() && c.id == "" {
		c.id, err = live.DefaultHubID(ctx, hub.Client, c.namespace)
	}
	c.policy.ClusterNamespace, c.policy.HubID = c.namespace, c.id
	return err
}

// checkKarmada comes before any write, and reports all that must be done at once.
func (c *hubCommand) checkKarmada(ctx context.Context, hub enroll.Hub) error {
	var leftovers error
	if c.runs(policyController) {
		// The other remedies would harm a Karmada that is running.
		if leftovers = live.CheckKarmada(ctx, hub.Client); errors.Is(leftovers, live.ErrKarmadaRuns) {
			return leftovers
		}
	}
	config, err := c.hubConfig()
	if err != nil {
		return err
	}
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	return errors.Join(crds.CheckOwn(ctx, server, groupsOf(c.controllers)...), leftovers)
}

func (c *hubCommand) updateCRDs(ctx context.Context, hub enroll.Hub) error {
	extended, err := crds.Extend(ctx, hub.Client, append(groupsOf(c.controllers), cluster.SchemeGroupVersion.Group)...)
	for _, name := range extended {
		hub.Say("Added the fields of this release to the CRD %s on the hub.", name)
	}
	if err != nil || !c.runs(policyController) {
		return err
	}
	return live.CheckCRD(ctx, hub.Client, c.namespace)
}

func (c *hubCommand) newManager(ctx context.Context, logger logr.Logger) (manager.Manager, error) {
	config, err := c.hubConfig()
	if err != nil {
		return nil, err
	}
	options := c.managerOptions(logger, c.namespace, "skein-hub")
	options.NewCache = multicluster.NewCache
	if options.Scheme, err = newScheme(); err != nil {
		return nil, err
	}
	hub, err := manager.New(config, options)
	if err != nil {
		return nil, err
	}
	watching := multicluster.Options{Namespaces: []string{c.namespace}, Secrets: c.secrets}
	if watching.Providers, err = c.from.providers(config, c.namespace); err != nil {
		return nil, err
	}
	if c.runs(policyController) {
		watching.Cache = c.policy.MemberCache()
	}
	watcher, err := multicluster.NewWatcher(hub, watching)
	if err != nil {
		return nil, err
	}
	resurvey, err := inventory.Add(ctx, hub, watcher, inventory.Options{Namespace: c.namespace, Interval: c.surveyInterval})
	if err == nil && c.runs(policyController) {
		err = live.Add(ctx, hub, watcher, resurvey, c.policy)
	}
	if err == nil {
		err = renewal.Add(ctx, hub, watcher, c.secrets)
	}
	if err == nil && c.runs(searchController) {
		err = c.addSearch(ctx, hub, watcher)
	}
	return hub, errors.Join(err, hub.AddHealthzCheck("ping", healthz.Ping))
}

func (c *hubCommand) addSearch(ctx context.Context, hub manager.Manager, watcher *multicluster.Watcher) error {
	series, err := metrics.New()
	if err != nil {
		return err
	}
	controller, err := registries.Add(ctx, hub, watcher, registries.Options{HubID: c.id, Metrics: series})
	if err != nil {
		return err
	}
	return hub.Add(&server.Server{
		Options: c.search, Hub: hub, Namespace: c.namespace, Metrics: series,
		Catalog: controller.Catalog, Planned: controller.Planned, Published: controller.SetPublished,
	})
}
