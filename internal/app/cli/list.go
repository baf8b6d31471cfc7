package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/pkg/multicluster"
)

const (
	stateRejected  = "Rejected"
	stateUnknown   = "Unknown"
	versionTimeout = 5 * time.Second
	versionsAtOnce = 32
)

// listing is the output of cluster list -o json.
type listing struct {
	Items []listed `json:"items"`
}

type listed struct {
	Name    string      `json:"name"`
	State   string      `json:"state"`
	Reason  string      `json:"reason"`
	Message string      `json:"message"`
	Version string      `json:"version,omitempty"`
	Server  string      `json:"server,omitempty"`
	Source  string      `json:"source"`
	Secret  string      `json:"secret"`
	Created metav1.Time `json:"created,omitzero"`
}

func newList(g *globals) *cobra.Command {
	var output format
	var from providerFlags
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "Probe the hub's clusters and show their state",
		Long: `List probes each cluster from this machine with the hub's credentials, so it needs no running hub.
For the clusters that the hub has from providers, it needs the hub's flags.
For what a running hub sees, use: kubectl get kubernetesclusters`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return g.withWatcher(cmd.Context(), from, multicluster.CacheOptions{}, func(ctx context.Context, hub manager.Manager, watcher *multicluster.Watcher) error {
				if err := showPrompts(ctx, watcher, func(string) bool { return true }, printerTo(cmd.ErrOrStderr())); err != nil {
					return err
				}
				rows, err := listClusters(ctx, hub.GetAPIReader(), watcher, g.namespace)
				switch {
				case err != nil:
					return err
				case output.structured():
					return writeDocument(cmd.OutOrStdout(), output, listing{rows})
				case len(rows) == 0:
					printerTo(cmd.ErrOrStderr())("No clusters in namespace %s. Add one with skein cluster join.", g.namespace)
					return nil
				default:
					defer explainRefusals(cmd.ErrOrStderr(), rows)
					return printClusters(cmd.OutOrStdout(), rows, output == formatWide)
				}
			})
		},
	}
	output.bind(cmd)
	from.bind(cmd)
	return cmd
}

// explainRefusals gives the remedy for refused credentials, which may be a command to copy.
func explainRefusals(w io.Writer, rows []listed) {
	for _, row := range rows {
		if row.Reason == multicluster.ReasonUnauthorized {
			printerTo(w)("%s: %s", row.Name, cell(row.Message))
		}
	}
}

func listClusters(ctx context.Context, hub client.Reader, watcher *multicluster.Watcher, namespace string) ([]listed, error) {
	status, err := awaitProbes(ctx, watcher)
	if err != nil {
		return nil, err
	}
	rows := make([]listed, len(status.Clusters))
	var asking errgroup.Group
	asking.SetLimit(versionsAtOnce)
	for n, c := range status.Clusters {
		rows[n] = listed{
			Name: c.Name, State: string(c.State), Reason: c.Reason, Message: c.Message,
			Server: c.Server, Source: c.Source, Secret: keyOf(c.Secret), Created: metav1.NewTime(c.Created),
		}
		asking.Go(func() error {
			rows[n].Version = versionOf(ctx, hub, watcher, c.Name)
			return context.Cause(ctx)
		})
	}
	if err := asking.Wait(); err != nil {
		return nil, err
	}
	others, err := providedElsewhere(ctx, hub, watcher, namespace)
	for _, record := range others {
		s := record.Status
		rows = append(rows, listed{
			Name: record.Name, State: stateUnknown, Reason: "NotProbed", Version: s.KubernetesVersion, Server: s.Server, Source: s.Source,
			Message: fmt.Sprintf("the hub has it from a provider, and last found it %s; to probe it, pass the hub's --cluster-kubeconfig or --clusterprofile-provider-file", s.State),
		})
	}
	for _, r := range status.Rejected {
		rows = append(rows, listed{Name: cmp.Or(r.Secret.Name, r.Cluster), State: stateRejected, Reason: r.Reason, Message: r.Message, Source: r.Source, Secret: keyOf(r.Secret)})
	}
	return rows, err
}

// keyOf returns "" for no Secret.
func keyOf(secret client.ObjectKey) string {
	if secret.Name == "" {
		return ""
	}
	return secret.String()
}

// versionOf returns the version that the cluster gives, or the last that the hub recorded, or none. The state says why.
func versionOf(ctx context.Context, hub client.Reader, watcher *multicluster.Watcher, cluster string) string {
	if version, err := liveVersion(ctx, watcher, cluster); err == nil {
		return version
	}
	var record v1alpha1.KubernetesCluster
	if err := hub.Get(ctx, client.ObjectKey{Name: cluster}, &record); err != nil {
		return ""
	}
	return record.Status.KubernetesVersion
}

func liveVersion(ctx context.Context, watcher *multicluster.Watcher, cluster string) (string, error) {
	mgr, err := watcher.Cluster(cluster)
	if err != nil {
		return "", err
	}
	server, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	version, err := server.ServerVersionWithContext(ctx)
	if err != nil {
		return "", err
	}
	return version.GitVersion, nil
}

func printClusters(w io.Writer, rows []listed, wide bool) error {
	lines := [][]string{{"NAME", "STATE", "REASON", "VERSION", "AGE", "SERVER", "SOURCE", "MESSAGE"}}
	for _, row := range rows {
		var age string
		if !row.Created.IsZero() {
			age = duration.HumanDuration(time.Since(row.Created.Time))
		}
		lines = append(lines, []string{row.Name, row.State, row.Reason, row.Version, age, row.Server, row.Source, row.Message})
	}
	const narrow = 5
	for n := 0; n < len(lines) && !wide; n++ {
		lines[n] = lines[n][:narrow]
	}
	return writeTable(w, lines)
}
