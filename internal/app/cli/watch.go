package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/internal/app/cli/kubefile"
	"github.com/skein/skein/internal/util/suggest"
	"github.com/skein/skein/pkg/events"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
)

type watchCommand struct {
	*globals
	from                 providerFlags
	allContexts          bool
	output               format
	namespaces, clusters []string
	selector             string
}

func newWatch(g *globals) *cobra.Command {
	c := &watchCommand{globals: g}
	cmd := &cobra.Command{
		Use:   "watch RESOURCE",
		Short: "Print live events for a kind from the whole fleet",
		Long: `Watch prints each object that exists, and then each change, until it is interrupted.
Clusters that join later are included. A cluster's errors go to standard error and stop nothing.

With --all-contexts it needs no hub: the fleet is every context of your kubeconfig.`,
		Example: "  skein watch services\n  skein watch deployments.apps -n shop -l app=web -o json\n  skein watch pods --all-contexts",
		Args:    exactlyOne,
		RunE: func(cmd *cobra.Command, args []string) error {
			selector, err := labels.Parse(c.selector)
			if err != nil {
				return fmt.Errorf("--selector: %w", err)
			}
			cache := multicluster.CacheOptions{Scopes: []multicluster.Scope{{Namespaces: c.namespaces, Labels: selector}}}
			if c.allContexts {
				err = c.watchContexts(cmd, cache, args[0])
			} else {
				err = c.watchHub(cmd, cache, args[0])
			}
			if cmd.Context().Err() != nil {
				return nil //nolint:nilerr // An interrupt is how a watch ends.
			}
			return err
		},
	}
	c.output.bind(cmd)
	cmd.Flags().StringSliceVarP(&c.namespaces, "namespace", "n", nil, "the namespaces to watch (default: all)")
	cmd.Flags().BoolP("all-namespaces", "A", false, "watch all namespaces, which is the default")
	cmd.Flags().StringVarP(&c.selector, "selector", "l", "", "a label selector")
	cmd.Flags().StringSliceVar(&c.clusters, "clusters", nil, "the clusters to watch (default: all)")
	cmd.Flags().BoolVar(&c.allContexts, "all-contexts", false, "watch every context of the kubeconfig, in place of a hub's clusters")
	c.from.bind(cmd)
	cmd.MarkFlagsMutuallyExclusive("namespace", "all-namespaces")
	return cmd
}

func (c *watchCommand) watchHub(cmd *cobra.Command, cache multicluster.CacheOptions, resource string) error {
	return c.withWatcher(cmd.Context(), c.from, cache, func(ctx context.Context, hub manager.Manager, watcher *multicluster.Watcher) error {
		others, err := providedElsewhere(ctx, hub.GetAPIReader(), watcher, c.namespace)
		if err != nil {
			return err
		}
		say := printerTo(cmd.ErrOrStderr())
		for _, record := range others {
			if c.selects(record.Name) {
				say("%s is left out: the hub has it from %s; pass the hub's --cluster-kubeconfig or --clusterprofile-provider-file", record.Name, cell(record.Status.Source))
			}
		}
		if len(watcher.ListClusters())+len(others) == 0 {
			say("No cluster has joined yet; waiting for one.")
		}
		return c.run(ctx, cmd, hub, watcher, resource)
	})
}

func (c *watchCommand) watchContexts(cmd *cobra.Command, cache multicluster.CacheOptions, resource string) error {
	for _, name := range []string{
		"context", "cluster-namespace", "secret-conventions", "allow-program", "insecure-allow-exec", "insecure-allow-files",
		"cluster-kubeconfig", "clusterprofile-provider-file", "clusterprofile-namespaces",
	} {
		if cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s has no effect with --all-contexts, which needs no hub; --clusters chooses among the contexts", name)
		}
	}
	for n := range c.clusters {
		c.clusters[n] = kubeconfig.DeriveName(c.clusters[n])
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	return withContexts(cmd.Context(), rules, c.selects, cache, func(ctx context.Context, watcher *multicluster.Watcher) error {
		if status := watcher.Status(); len(status.Clusters) == 0 {
			err := fmt.Errorf("no context was found in %s", strings.Join(rules.GetLoadingPrecedence(), ", "))
			for _, rejection := range status.Rejected {
				err = fmt.Errorf("%w; %s", err, rejection.Message)
			}
			return err
		}
		for _, given := range contextNames(rules.GetLoadingPrecedence()) {
			if name := kubeconfig.DeriveName(given); name != given && c.selects(name) {
				printerTo(cmd.ErrOrStderr())("The context %q is shown as %s.", given, name)
			}
		}
		return c.run(ctx, cmd, nil, watcher, resource)
	})
}

// contextNames passes over a file that cannot be read, which the watcher reports.
func contextNames(paths []string) []string {
	names := sets.New[string]()
	for _, path := range paths {
		if file, err := kubefile.Read(path); err == nil {
			names = names.Union(sets.KeySet(file.Contexts))
		}
	}
	return sets.List(names)
}

func (c *watchCommand) selects(cluster string) bool {
	return len(c.clusters) == 0 || slices.Contains(c.clusters, cluster)
}

// run takes a nil hub with --all-contexts.
func (c *watchCommand) run(ctx context.Context, cmd *cobra.Command, hub manager.Manager, watcher *multicluster.Watcher, resource string) error {
	say := printerTo(cmd.ErrOrStderr())
	for _, rejection := range watcher.Status().Rejected {
		say("%s is left out: %s", cell(rejection.Source), cell(rejection.Message))
	}
	for _, cluster := range c.clusters {
		if _, err := watcher.ClusterStatus(cluster); err != nil {
			return fmt.Errorf("--clusters: %w; the fleet has %q%s", err, watcher.ListClusters(), suggest.Hint(cluster, watcher.ListClusters()))
		}
	}
	if err := showPrompts(ctx, watcher, c.selects, say); err != nil {
		return err
	}
	gvk, err := findKind(ctx, hub, watcher, resource)
	if err != nil {
		return err
	}

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	printer := &eventPrinter{out: cmd.OutOrStdout(), format: c.output, fail: fail, clusters: watcher.ListClusters()}
	type object = *unstructured.Unstructured
	err = errors.Join(
		watcher.OnStatusChange(ctx, c.statusReporter(watcher, say)),
		events.NewWatcher[object]("watch", watcher, events.Options{GVK: gvk, Clusters: c.selects}).Add(ctx, events.Handlers[object]{
			Create: func(_ context.Context, cluster string, obj object) error {
				return printer.print(cluster, watch.Added, obj)
			},
			Update: func(_ context.Context, cluster string, _, obj object) error {
				return printer.print(cluster, watch.Modified, obj)
			},
			Delete: func(_ context.Context, cluster string, obj object) error {
				return printer.print(cluster, watch.Deleted, obj)
			},
		}),
	)
	if err != nil {
		return err
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

// statusReporter reports when a cluster fails and when it recovers.
func (c *watchCommand) statusReporter(watcher *multicluster.Watcher, say func(string, ...any)) func(context.Context, string) error {
	var troubled sync.Map
	return func(_ context.Context, cluster string) error {
		status, err := watcher.ClusterStatus(cluster)
		switch {
		case !c.selects(cluster) || status.State == multicluster.StateConnecting:
		case err != nil:
			troubled.Delete(cluster)
			say("%s has left the fleet", cluster)
		case status.State != multicluster.StateReady:
			troubled.Store(cluster, true)
			say("%s is %s: %s", cluster, status.State, cell(status.Message))
			if status.Reason == multicluster.ReasonForbidden && status.Secret.Name != "" {
				say("To grant more, run skein cluster join %s again, with a --cluster-role if need be.", cluster)
			}
		default:
			if _, was := troubled.LoadAndDelete(cluster); was {
				say("%s is Ready", cluster)
			}
		}
		return nil
	}
}

// watchEvent is a line of watch -o json.
type watchEvent struct {
	Cluster string                     `json:"cluster"`
	Type    watch.EventType            `json:"type"`
	Object  *unstructured.Unstructured `json:"object"`
}

type eventPrinter struct {
	out    io.Writer
	format format
	fail   context.CancelCauseFunc
	// clusters are those known at the start, which set the first column's width.
	clusters []string
	// withKind has each name start with its kind.
	withKind bool

	mu     sync.Mutex
	widths []int // of the columns so far; nil until the header is out
}

func (p *eventPrinter) print(cluster string, what watch.EventType, obj *unstructured.Unstructured) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var err error
	if p.format.structured() {
		err = writeDocument(p.out, p.format, watchEvent{Cluster: cluster, Type: what, Object: obj})
	} else {
		if p.widths == nil {
			p.widths = []int{12, 8, 16, 24, 0}
			for _, name := range p.clusters {
				p.widths[0] = max(p.widths[0], len(name))
			}
			err = p.row("CLUSTER", "EVENT", "NAMESPACE", "NAME", "LABELS")
		}
		err = errors.Join(err, p.row(cluster, string(what), obj.GetNamespace(), displayName(obj, p.withKind), labels.Set(obj.GetLabels()).String()))
	}
	if err != nil {
		p.fail(fmt.Errorf("writing an event: %w", err))
	}
	return err
}

// row cannot align with rows yet to come, so a column only ever grows.
func (p *eventPrinter) row(cells ...string) error {
	if p.format != formatWide {
		cells = cells[:len(cells)-1]
	}
	for n := range cells {
		p.widths[n] = max(p.widths[n], len(cell(cells[n])))
		cells[n] = fmt.Sprintf("%-*s", p.widths[n], cell(cells[n]))
	}
	_, err := fmt.Fprintln(p.out, strings.TrimRight(strings.Join(cells, "   "), " "))
	return err
}
