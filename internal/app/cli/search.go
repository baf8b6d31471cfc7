package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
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

	queries      []kindQuery
	severalKinds bool
	// forbidden are the kinds that "all" leaves out, since the caller may not read them.
	forbidden []string
}

func newSearch(g *globals) *cobra.Command {
	c := &searchCommand{globals: g}
	cmd := &cobra.Command{
		Use:   "search RESOURCE[,RESOURCE...] [TEXT]",
		Short: "Find objects in the whole fleet, also in clusters that are down",
		Long: `Search asks skein hub --controllers search for the objects that a ResourceRegistry caches.

RESOURCE is a name as kubectl takes it, or all for every kind that is cached.
Each word of TEXT must occur, in any case, in a string of the object: its name, an image, a label as key=value.
Clusters whose objects are stale or missing are named on standard error.
The exit status is 3 if the answer is partial: a cluster is missing, or all leaves out a kind that you may not list.`,
		Example: "  skein search deploy nginx:1.25\n  skein search deploy,cronjob shop:7\n  skein search all -n shop\n  skein search pods -n shop -l app=web --clusters east,west -o json\n  skein search services --watch",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("name a resource; usage: %s", cmd.UseLine())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			c.query.Text = strings.Join(args[1:], " ")
			c.query.Clusters = slices.DeleteFunc(c.query.Clusters, func(name string) bool { return name == "" })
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

func (c *searchCommand) run(cmd *cobra.Command, resources string) error {
	names, err := splitKinds(resources)
	if err != nil {
		return err
	}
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
	if err := c.ping(cmd.Context(), api); err != nil {
		return err
	}
	if err := c.resolve(cmd.Context(), api, names); err != nil {
		return err
	}
	// This follows from what was typed, so that the form of the output does not change with what is cached.
	c.severalKinds = len(names) > 1 || isAllKinds(names[0])
	if c.watch {
		return c.follow(cmd, api)
	}
	found := &results{text: text, format: c.output, withKind: c.severalKinds}
	if err := c.list(cmd.Context(), api, found); err != nil {
		return err
	}
	if err := found.print(cmd.OutOrStdout(), printerTo(cmd.ErrOrStderr())); err != nil {
		return err
	}
	return errors.Join(partialAnswer(found.missingClusters()), c.leftOut())
}

// list reads one kind after another, from the place that --continue names up to the limit.
func (c *searchCommand) list(ctx context.Context, api *apiclient.Client, found *results) error {
	queries, token, err := c.remaining()
	if err != nil {
		return err
	}
	for len(queries) > 0 {
		// At the limit, one more match shows whether there is anything to continue with.
		limit, full := searchPage, c.limit > 0 && found.count == c.limit
		if c.limit > 0 {
			limit = min(limit, max(c.limit-found.count, 1))
		}
		asking, cancel := context.WithTimeout(ctx, 2*hubTimeout)
		page, err := api.List(asking, queries[0].Query, limit, token)
		cancel()
		if err != nil {
			return queries[0].explain(err)
		}
		if full && len(page.Items) > 0 {
			found.list.Metadata.Continue = c.tokenFor(queries[0], token)
			return nil
		}
		if err := found.add(page); err != nil {
			return err
		}
		if token = page.Metadata.Continue; token == "" {
			queries = queries[1:]
		}
	}
	return nil
}

// tokenFor returns the value for --continue. With several kinds, the server's token follows the kind that it is for.
func (c *searchCommand) tokenFor(q kindQuery, token string) string {
	if !c.severalKinds {
		return token
	}
	return q.name() + ":" + token
}

// remaining returns the queries that --continue has not passed, and the server's token for the first.
func (c *searchCommand) remaining() (queries []kindQuery, token string, err error) {
	if c.token == "" {
		return c.queries, "", nil
	}
	for n, q := range c.queries {
		if token, found := strings.CutPrefix(c.token, c.tokenFor(q, "")); found {
			return c.queries[n:], token, nil
		}
	}
	return nil, "", errors.New("--continue: it is not a token of a search for these resources")
}

// leftOut returns the error for the kinds that "all" has left out, or nil.
func (c *searchCommand) leftOut() error {
	if len(c.forbidden) == 0 {
		return nil
	}
	return exitError{fmt.Errorf("the answer is partial, since the hub's RBAC does not let you list %s", cell(strings.Join(c.forbidden, ", "))), exitPartial}
}

// follow has a watch for each kind, and ends with the first that fails.
func (c *searchCommand) follow(cmd *cobra.Command, api *apiclient.Client) error {
	say := printerTo(cmd.ErrOrStderr())
	if err := c.leftOut(); err != nil {
		say("Warning: %v", err)
	}
	printer := &eventPrinter{out: cmd.OutOrStdout(), format: c.output, withKind: c.severalKinds, fail: func(error) {}}
	watches, ctx := errgroup.WithContext(cmd.Context())
	for _, q := range c.queries {
		watches.Go(func() error {
			return q.explain(api.Watch(ctx, q.Query, apiclient.Watcher{
				Event: func(what watch.EventType, obj *unstructured.Unstructured) error {
					return printer.print(obj.GetAnnotations()[search.ClusterAnnotation], what, obj)
				},
				Gaps: c.gapReporter(q, say),
			}))
		})
	}
	if err := watches.Wait(); cmd.Context().Err() == nil {
		return err
	}
	return nil // An interrupt is how a watch ends.
}

// gapReporter reports each of a kind's gaps once, and when none is left.
func (c *searchCommand) gapReporter(q kindQuery, say func(string, ...any)) func([]catalog.SourceStatus) {
	var about string
	if c.severalKinds {
		about = " (" + cell(q.name()) + ")"
	}
	var told []catalog.SourceStatus
	return func(gaps []catalog.SourceStatus) {
		for _, gap := range gaps {
			if !slices.Contains(told, gap) {
				say("Warning: %s%s", cell(gap.String()), about)
			}
		}
		if told = gaps; len(gaps) == 0 {
			say("No cluster is stale or missing any more%s.", about)
		}
	}
}
