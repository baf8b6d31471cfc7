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
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/pkg/events"
	"github.com/skein/skein/pkg/multicluster"
)

type watchCommand struct {
	output               format
	namespaces, clusters []string
	selector             string
}

func newWatch(g *globals) *cobra.Command {
	c := &watchCommand{}
	cmd := &cobra.Command{
		Use:   "watch RESOURCE",
		Short: "Print live events for a kind from the whole fleet",
		Long: `Watch prints each object that exists, and then each change, until it is interrupted.
Clusters that join later are included. A cluster's errors go to standard error and stop nothing.`,
		Example: "  skein watch services\n  skein watch deployments.apps -n shop -l app=web -o json",
		Args:    exactlyOne,
		RunE: func(cmd *cobra.Command, args []string) error {
			selector, err := labels.Parse(c.selector)
			if err != nil {
				return fmt.Errorf("--selector: %w", err)
			}
			cache := multicluster.CacheOptions{Scopes: []multicluster.Scope{{Namespaces: c.namespaces, Labels: selector}}}
			err = g.withWatcher(cmd.Context(), cache, func(ctx context.Context, hub manager.Manager, watcher *multicluster.Watcher) error {
				return c.run(ctx, cmd, hub, watcher, args[0])
			})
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
	cmd.MarkFlagsMutuallyExclusive("namespace", "all-namespaces")
	return cmd
}

func (c *watchCommand) selects(cluster string) bool {
	return len(c.clusters) == 0 || slices.Contains(c.clusters, cluster)
}

func (c *watchCommand) run(ctx context.Context, cmd *cobra.Command, hub manager.Manager, watcher *multicluster.Watcher, resource string) error {
	for _, cluster := range c.clusters {
		if _, err := watcher.ClusterStatus(cluster); err != nil {
			return fmt.Errorf("--clusters: %w; the fleet has %q", err, watcher.ListClusters())
		}
	}
	gvk, err := findKind(ctx, hub, watcher, resource)
	if err != nil {
		return err
	}
	say := printerTo(cmd.ErrOrStderr())
	if len(watcher.ListClusters()) == 0 {
		say("No cluster has joined yet; waiting for one.")
	}

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	printer := &eventPrinter{out: cmd.OutOrStdout(), format: c.output, fail: fail}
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
			if status.Reason == multicluster.ReasonForbidden {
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
			err = p.row("CLUSTER", "EVENT", "NAMESPACE", "NAME", "LABELS")
		}
		err = errors.Join(err, p.row(cluster, string(what), obj.GetNamespace(), obj.GetName(), labels.Set(obj.GetLabels()).String()))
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
