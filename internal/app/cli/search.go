package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/search/apiclient"
	"github.com/skein/skein/internal/app/search/catalog"
)

const searchPage = 2000

type searchCommand struct {
	*globals
	query             apiclient.Query
	output            format
	limit             int
	token             string
	watch             bool
	server, authority string
	namespaced        bool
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
	if apierrors.IsForbidden(err) && c.namespaced && c.query.Namespace == "" {
		err = fmt.Errorf("%w; to search one namespace, pass -n", err)
	}
	return err
}

func (c *searchCommand) list(cmd *cobra.Command, api *apiclient.Client, text catalog.Text) error {
	found := &results{text: text, format: c.output}
	for token := c.token; ; {
		limit := searchPage
		if c.limit > 0 {
			limit = min(limit, c.limit-found.count)
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*hubTimeout)
		page, err := api.List(ctx, c.query, limit, token)
		cancel()
		if err == nil {
			err = found.add(page)
		}
		if err != nil {
			return err
		}
		if token = page.Metadata.Continue; token == "" || found.count == c.limit {
			return found.print(cmd.OutOrStdout(), printerTo(cmd.ErrOrStderr()))
		}
	}
}

func (c *searchCommand) follow(cmd *cobra.Command, api *apiclient.Client) error {
	say := printerTo(cmd.ErrOrStderr())
	printer := &eventPrinter{out: cmd.OutOrStdout(), format: c.output, fail: func(error) {}}
	var told []catalog.SourceStatus
	err := api.Watch(cmd.Context(), c.query, apiclient.Watcher{
		Event: func(what watch.EventType, obj *unstructured.Unstructured) error {
			return printer.print(obj.GetAnnotations()[search.ClusterAnnotation], what, obj)
		},
		Gaps: func(gaps []catalog.SourceStatus) {
			for _, gap := range gaps {
				if !slices.Contains(told, gap) {
					say("Warning: %s", cell(gap.String()))
				}
			}
			told = gaps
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
