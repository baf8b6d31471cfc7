package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/search/ask"
	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/app/search/server"
)

const searchPage = 2000

type searchCommand struct {
	*globals
	query             ask.Query
	output            format
	limit             int
	token             string
	watch             bool
	server, authority string
}

func newSearch(g *globals) *cobra.Command {
	c := &searchCommand{globals: g}
	cmd := &cobra.Command{
		Use:   "search RESOURCE [TEXT]",
		Short: "Find objects in the whole fleet, also in clusters that are down",
		Long: `Search asks skein hub --controllers search for the objects that a ResourceRegistry caches.

Each word of TEXT must occur, in any case, in a string of the object: its name, an image, a label as key=value.
Clusters whose objects are stale or missing are named on standard error.`,
		Example: "  skein search deploy nginx:1.25\n  skein search pods -n shop -l app=web --clusters east,west -o json\n  skein search services --watch",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("name a resource; usage: %s", cmd.UseLine())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			c.query.Text = strings.Join(args[1:], " ")
			return c.run(cmd, args[0])
		},
	}
	c.output.bind(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&c.query.Namespace, "namespace", "n", "", "the namespace to search (default: all)")
	flags.BoolP("all-namespaces", "A", false, "search all namespaces, which is the default")
	flags.StringVarP(&c.query.Labels, "selector", "l", "", "a label selector")
	flags.StringVar(&c.query.Fields, "field-selector", "", "a selector of metadata.name and metadata.namespace")
	flags.StringSliceVar(&c.query.Clusters, "clusters", nil, "the clusters to search (default: all)")
	flags.IntVar(&c.limit, "limit", 0, "print only so many objects, and a token for --continue (default: all)")
	flags.StringVar(&c.token, "continue", "", "go on after the objects that --limit has printed")
	flags.BoolVarP(&c.watch, "watch", "w", false, "print each object, and then each change, until interrupted")
	flags.StringVar(&c.server, "server", "", "the search API's https URL (default: the one that the hub has published)")
	flags.StringVar(&c.authority, "certificate-authority", "", "a file with the CA of --server (default: the one that the hub has published)")
	cmd.MarkFlagsMutuallyExclusive("namespace", "all-namespaces")
	cmd.MarkFlagsMutuallyExclusive("watch", "limit")
	cmd.MarkFlagsMutuallyExclusive("watch", "continue")
	return cmd
}

func (c *searchCommand) run(cmd *cobra.Command, resource string) error {
	text, err := catalog.ParseText(c.query.Text)
	if c.limit < 0 {
		err = errors.New("--limit cannot be negative")
	}
	if err == nil && c.query.Namespace != "" {
		err = checkNamespace("--namespace", c.query.Namespace)
	}
	if err != nil {
		return err
	}
	api, err := c.connect(cmd)
	if err != nil {
		return err
	}
	if err := c.resolve(cmd.Context(), api, resource); err != nil {
		return err
	}
	if c.watch {
		err = c.follow(cmd, api)
	} else {
		err = c.list(cmd, api, text)
	}
	if apierrors.IsForbidden(err) && c.query.Namespace == "" {
		err = fmt.Errorf("%w; to search one, pass -n", err)
	}
	return err
}

// connect needs nothing of the hub if both the address and the CA are given.
func (c *searchCommand) connect(cmd *cobra.Command) (*ask.Client, error) {
	config, err := c.hubConfig()
	if err != nil {
		return nil, err
	}
	var address string
	var authority []byte
	if c.server == "" || c.authority == "" {
		hub, err := c.hub(cmd)
		if err != nil {
			return nil, err
		}
		if address, authority, err = server.Find(cmd.Context(), hub.Client, c.namespace); err != nil {
			return nil, err
		}
	}
	if c.authority != "" {
		if authority, err = os.ReadFile(c.authority); err != nil {
			return nil, fmt.Errorf("--certificate-authority: %w", err)
		}
	}
	if c.server == "" {
		c.server = address
	}
	return ask.New(config, c.server, authority, rest.NewWarningWriter(cmd.ErrOrStderr(), rest.WarningWriterOptions{Deduplicate: true}))
}

func (c *searchCommand) resolve(ctx context.Context, api *ask.Client, resource string) error {
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	// Unlike discovery, this keeps the server's explanation of a refusal.
	if err := api.RESTClient().Get().AbsPath("/api").Do(ctx).Error(); err != nil {
		if _, answered := errors.AsType[*apierrors.StatusError](err); !answered {
			err = fmt.Errorf("%w; check that skein hub --controllers search runs and is reached at %s, or pass --server", err, c.server)
		}
		return fmt.Errorf("the search API: %w", err)
	}
	mapping, err := mappingOf(api, resource)
	if meta.IsNoMatchError(err) {
		return c.notCached(resource)
	}
	if err != nil {
		return err
	}
	// As in kubectl, a namespace has no effect on a kind that has none.
	if c.query.Resource = mapping.Resource; mapping.Scope.Name() == meta.RESTScopeNameRoot {
		c.query.Namespace = ""
	}
	return nil
}

// notCached spells the kind out if the hub knows it.
func (c *searchCommand) notCached(resource string) error {
	name, selector := "NAME", "{apiVersion: GROUP/VERSION, kind: KIND}"
	config, err := c.hubConfig()
	if err != nil {
		return err
	}
	hub, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	if mapping, err := mappingOf(hub, resource); err == nil {
		name, selector = mapping.Resource.Resource, fmt.Sprintf("{apiVersion: %s, kind: %s}", mapping.Resource.GroupVersion(), mapping.GroupVersionKind.Kind)
	}
	return fmt.Errorf(`no ResourceRegistry caches %q; to add it, apply this to the hub:

apiVersion: %s
kind: ResourceRegistry
metadata: {name: %s}
spec:
  targetCluster: {}
  resourceSelectors: [%s]`, resource, search.SchemeGroupVersion, name, selector)
}

func (c *searchCommand) list(cmd *cobra.Command, api *ask.Client, text catalog.Text) error {
	found := &results{text: text, format: c.output}
	for token := c.token; ; {
		limit := searchPage
		if c.limit > 0 {
			limit = min(limit, c.limit-found.count)
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*hubTimeout)
		page, err := api.List(ctx, c.query, limit, token)
		if cancel(); err == nil {
			err = found.add(page)
		}
		if err != nil {
			return err
		}
		if token = page.Metadata.Continue; token == "" || found.count == c.limit {
			return found.print(cmd.OutOrStdout(), sayTo(cmd.ErrOrStderr()))
		}
	}
}

func (c *searchCommand) follow(cmd *cobra.Command, api *ask.Client) error {
	say := sayTo(cmd.ErrOrStderr())
	printer := &eventPrinter{out: cmd.OutOrStdout(), format: c.output, fail: func(error) {}}
	err := api.Watch(cmd.Context(), c.query, ask.Watcher{
		Event: func(what watch.EventType, obj *unstructured.Unstructured) error {
			return printer.print(obj.GetAnnotations()[search.ClusterAnnotation], what, obj)
		},
		Gaps: func(gaps []catalog.Standing) {
			for _, gap := range gaps {
				say("Warning: %s", cell(gap.String()))
			}
			if len(gaps) == 0 {
				say("No cluster is stale or missing any more.")
			}
		},
	})
	if cmd.Context().Err() != nil {
		return nil //nolint:nilerr // An interrupt is how a watch ends.
	}
	return err
}
