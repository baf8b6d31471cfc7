// Package apiclient is a client of the search API.
package apiclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/app/search/server"
)

const discoveryTimeout = 30 * time.Second

// Client queries one search API.
type Client struct {
	// Discovery has the names of the kinds that are cached.
	Discovery *discovery.DiscoveryClient
	// REST has no timeout, which would end a watch.
	REST rest.Interface
}

// New returns a client that has the hub's credentials, and trusts only authority or else the system's roots.
func New(hub *rest.Config, address string, authority []byte, warnings rest.WarningHandler) (*Client, error) {
	if _, err := server.ParseURL(address); err != nil {
		return nil, fmt.Errorf("the search API's address: %w", err)
	}
	config := rest.CopyConfig(hub)
	config.Host, config.WarningHandler, config.QPS = strings.TrimSuffix(address, "/")+server.Path, warnings, -1
	config.CAData, config.CAFile, config.ServerName, config.Insecure = authority, "", "", false
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	// The transport would send the token wherever a redirect leads.
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	bounded, boundedErr := discovery.NewDiscoveryClientForConfigAndClient(config, &http.Client{Transport: transport, CheckRedirect: noRedirects, Timeout: discoveryTimeout})
	unbounded, unboundedErr := discovery.NewDiscoveryClientForConfigAndClient(config, &http.Client{Transport: transport, CheckRedirect: noRedirects})
	return &Client{Discovery: bounded, REST: unbounded.RESTClient()}, errors.Join(boundedErr, unboundedErr)
}

// Query selects objects.
type Query struct {
	Resource             schema.GroupVersionResource
	Clusters             []string
	Namespace            string
	Labels, Fields, Text string
}

func (c *Client) open(ctx context.Context, q Query, more url.Values) (io.ReadCloser, error) {
	root := path.Join("/apis", q.Resource.Group, q.Resource.Version)
	if q.Resource.Group == "" {
		root = path.Join("/api", q.Resource.Version)
	}
	request := c.REST.Get().AbsPath(root).NamespaceIfScoped(q.Namespace, q.Namespace != "").Resource(q.Resource.Resource)
	more[server.ClusterParameter], more[server.TextParameter] = q.Clusters, []string{q.Text}
	more["labelSelector"], more["fieldSelector"] = []string{q.Labels}, []string{q.Fields}
	for name, values := range more {
		for _, value := range values {
			if value != "" {
				request.Param(name, value)
			}
		}
	}
	return request.Stream(ctx)
}

// Page is a part of a list. Its items are left encoded, which takes a fraction of the memory.
type Page struct {
	server.Head
	Items []json.RawMessage `json:"items"`
}

// List returns up to limit objects, or all for 0, after the page whose token is given.
func (c *Client) List(ctx context.Context, q Query, limit int, token string) (page Page, err error) {
	body, err := c.open(ctx, q, url.Values{"limit": {fmt.Sprint(limit)}, "continue": {token}})
	if err != nil {
		return page, err
	}
	err = json.NewDecoder(body).Decode(&page)
	return page, errors.Join(err, body.Close())
}

// Watcher is called for each existing object, then for each change, and with the stale or missing clusters whenever those change.
type Watcher struct {
	Event func(what watch.EventType, obj *unstructured.Unstructured) error
	Gaps  func(gaps []catalog.SourceStatus)
}

// Watch always ends with an error.
func (c *Client) Watch(ctx context.Context, q Query, w Watcher) error {
	body, err := c.open(ctx, q, url.Values{"watch": {"true"}, "allowWatchBookmarks": {"true"}})
	if err != nil {
		return err
	}
	for events := json.NewDecoder(body); err == nil; {
		var event metav1.WatchEvent
		if err = events.Decode(&event); err != nil {
			err = fmt.Errorf("the watch has ended, as it does when skein hub stops: %w", err)
		} else {
			err = w.handle(watch.EventType(event.Type), event.Object.Raw)
		}
	}
	return errors.Join(err, body.Close())
}

func (w Watcher) handle(what watch.EventType, raw []byte) error {
	obj := &unstructured.Unstructured{}
	if err := obj.UnmarshalJSON(raw); err != nil {
		return err
	}
	switch what {
	case watch.Error:
		return apierrors.FromObject(obj)
	case watch.Bookmark:
		var gaps []catalog.SourceStatus
		if err := json.Unmarshal([]byte(obj.GetAnnotations()[server.GapsAnnotation]), &gaps); err != nil {
			return err
		}
		w.Gaps(gaps)
		return nil
	default:
		return w.Event(what, obj)
	}
}
