package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/search/apiclient"
	"github.com/skein/skein/internal/app/search/catalog"
)

// kindQuery is the part of a search that is about one kind.
type kindQuery struct {
	apiclient.Query
	namespaced bool
}

func (q kindQuery) name() string { return q.Resource.GroupResource().String() }

// explain adds the remedy to a refusal.
func (q kindQuery) explain(err error) error {
	if apierrors.IsForbidden(err) && q.namespaced && q.Namespace == "" {
		return fmt.Errorf("%w; to search one namespace, pass -n", err)
	}
	return err
}

func (c *searchCommand) queryFor(resource schema.GroupVersionResource, namespaced bool) kindQuery {
	q := kindQuery{Query: c.query, namespaced: namespaced}
	q.Resource = resource
	// As in kubectl, a namespace has no effect on a kind that has none.
	if !namespaced {
		q.Namespace = ""
	}
	return q
}

func splitKinds(argument string) ([]string, error) {
	names := strings.Split(argument, ",")
	if slices.Contains(names, "") {
		return nil, fmt.Errorf("%q has an empty resource; separate them by commas with no space, as in deploy,cronjob", argument)
	}
	return names, nil
}

// isAllKinds recognises the name for every kind that is cached. kubectl's category "all" would leave out ConfigMaps and most custom kinds.
func isAllKinds(name string) bool { return strings.EqualFold(name, "all") }

// resolve sets the queries: one for each kind that is named, in that order, and then those that "all" adds.
func (c *searchCommand) resolve(ctx context.Context, api *apiclient.Client, names []string) error {
	for _, name := range slices.DeleteFunc(slices.Clone(names), isAllKinds) {
		mapping, err := mappingOf(api.Discovery, name)
		if meta.IsNoMatchError(err) {
			return c.notCached(api, name)
		}
		if err != nil {
			return err
		}
		c.add(c.queryFor(mapping.Resource, mapping.Scope.Name() == meta.RESTScopeNameNamespace))
	}
	if !slices.ContainsFunc(names, isAllKinds) {
		return nil
	}
	return c.addAll(ctx, api)
}

func (c *searchCommand) add(q kindQuery) {
	if !slices.ContainsFunc(c.queries, func(other kindQuery) bool { return other.Resource == q.Resource }) {
		c.queries = append(c.queries, q)
	}
}

// cachedKinds returns a query for each cached kind, sorted. With a namespace, it leaves out the kinds that have none.
func (c *searchCommand) cachedKinds(api *apiclient.Client) (queries []kindQuery, err error) {
	pages, err := api.Discovery.ServerPreferredResources()
	if err != nil {
		return nil, err
	}
	for _, page := range pages {
		version, err := schema.ParseGroupVersion(page.GroupVersion)
		if err != nil {
			return nil, err
		}
		for _, resource := range page.APIResources {
			if resource.Namespaced || c.query.Namespace == "" {
				queries = append(queries, c.queryFor(version.WithResource(resource.Name), resource.Namespaced))
			}
		}
	}
	slices.SortFunc(queries, func(a, b kindQuery) int { return strings.Compare(a.name(), b.name()) })
	return queries, nil
}

// addAll adds each kind for those of the requested clusters that cache it in the requested namespace, and notes the kinds that
// the caller may not read. It fails if that leaves nothing to search, or nothing in one of the clusters.
func (c *searchCommand) addAll(ctx context.Context, api *apiclient.Client) error {
	candidates, err := c.cachedKinds(api)
	if err != nil {
		return err
	}
	var refusal error
	for _, q := range candidates {
		switch err := narrow(ctx, api, &q.Query); {
		case err == nil:
			c.add(q)
		case apierrors.IsForbidden(err):
			c.forbidden, refusal = append(c.forbidden, q.name()), cmp.Or(refusal, q.explain(err))
		case !apierrors.IsNotFound(err):
			return err
		}
	}
	if len(c.queries) == 0 && refusal != nil {
		return refusal
	}
	if len(c.queries) == 0 && len(c.query.Clusters) == 0 || len(candidates) == 0 {
		where := catalog.NotCachedError{Namespace: c.query.Namespace}
		return fmt.Errorf("no ResourceRegistry caches anything%s; skein search KIND says how to add a kind", where.Where())
	}
	for _, cluster := range c.query.Clusters {
		if !slices.ContainsFunc(c.queries, func(q kindQuery) bool { return slices.Contains(q.Clusters, cluster) }) {
			// The server's refusal for one kind has the nearest names and the remedy.
			q := slices.Concat(c.queries, candidates)[0].Query
			q.Clusters = []string{cluster}
			return errors.Join(fmt.Errorf("there is no kind to search in cluster %q", cluster), probe(ctx, api, q))
		}
	}
	return nil
}

// narrow takes the clusters that do not cache its kind out of a query. The error is NotFound if none does.
func narrow(ctx context.Context, api *apiclient.Client, q *apiclient.Query) error {
	refusal := probe(ctx, api, *q)
	if !apierrors.IsNotFound(refusal) || len(q.Clusters) < 2 {
		return refusal
	}
	var caching []string
	for _, cluster := range q.Clusters {
		one := *q
		one.Clusters = []string{cluster}
		if err := probe(ctx, api, one); err == nil {
			caching = append(caching, cluster)
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	if len(caching) == 0 {
		return refusal
	}
	q.Clusters = caching
	return nil
}

// probe returns the error that a query would get, without having the server look for matches.
func probe(ctx context.Context, api *apiclient.Client, q apiclient.Query) error {
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	q.Labels, q.Text = "", ""
	_, err := api.List(ctx, q, 1, "")
	return err
}

// notCached spells the kind out if the hub knows it, and otherwise gives the nearest names.
func (c *searchCommand) notCached(api *apiclient.Client, resource string) error {
	config, err := c.hubConfig()
	if err != nil {
		return err
	}
	hub, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	name, selector, hint := "NAME", "{apiVersion: GROUP/VERSION, kind: KIND}", ""
	if mapping, err := mappingOf(hub, resource); err == nil {
		name, selector = mapping.Resource.Resource, fmt.Sprintf("{apiVersion: %s, kind: %s}", mapping.Resource.GroupVersion(), mapping.GroupVersionKind.Kind)
	} else if hint = cmp.Or(kindHint(api.Discovery, resource), kindHint(hub, resource)); hint != "" {
		hint = cell(hint) // The names may be a member's.
	} else {
		hint = "; to look for that text in every kind, run skein search all " + shellescape.Quote(resource)
	}
	return fmt.Errorf(`no ResourceRegistry caches %q%s
To add a kind, apply this to the hub:

apiVersion: %s
kind: ResourceRegistry
metadata: {name: %s}
spec:
  targetCluster: {}
  resourceSelectors: [%s]`, resource, hint, search.SchemeGroupVersion, name, selector)
}
