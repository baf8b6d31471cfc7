package cluster

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Registration says how to reach one cluster.
type Registration struct {
	Name   string
	Config *rest.Config
	Labels map[string]string
	// Namespaces, if there are any, are the only ones that the credentials can read.
	Namespaces []string
	// Issued and Expires are zero unless the credentials state them.
	Issued, Expires time.Time

	// Err is why the registration cannot be used, and Reason is its reason in the status. The cluster is not removed.
	Err    error
	Reason string

	// Leaving says that the source is being deleted, and waits for the leaving hooks. The cluster gets no other work.
	Leaving bool

	// Source gets the cluster's Events, and must state its kind. It may be nil.
	Source client.Object
}

// Registry is told by a provider which clusters there are. Its methods do not block, and calls must not overlap.
type Registry interface {
	// Set adds or updates a cluster. New credentials for the same server are a rotation.
	Set(Registration)
	Remove(name string)
	// Synced says, once, that every cluster which exists has been set.
	Synced()
}

// Registry returns a registry that makes a member of every cluster, with a context derived from ctx.
func (f *Fleet) Registry(ctx context.Context) Registry { return registry{f, ctx} }

type registry struct {
	fleet *Fleet
	ctx   context.Context
}

func (r registry) Set(registration Registration) { r.fleet.Set(r.ctx, registration) }
func (r registry) Remove(name string)            { r.fleet.Remove(name, ErrRemoved) }
func (r registry) Synced()                       { r.fleet.MarkSynced() }

func (r Registration) sourceUID() types.UID {
	if r.Source == nil {
		return ""
	}
	return r.Source.GetUID()
}

// equivalent reports whether the two ask for the same connection and credentials.
func (r Registration) equivalent(other Registration) bool {
	return r.sourceUID() == other.sourceUID() && sameConfig(r.Config, other.Config) &&
		slices.Equal(r.Namespaces, other.Namespaces) && fmt.Sprint(r.Err) == fmt.Sprint(other.Err)
}

// replaces reports whether r needs a new connection in place of the one that was made for old.
func (r Registration) replaces(old Registration) bool {
	return r.sourceUID() != old.sourceUID() ||
		r.Err == nil && (r.Config.Host != old.Config.Host || !slices.Equal(r.Namespaces, old.Namespaces))
}

// sameConfig compares by value. Two configurations that have a function other than Proxy count as different.
func sameConfig(a, b *rest.Config) bool {
	if a == b || a == nil || b == nil {
		return a == b
	}
	return proxyURL(a) == proxyURL(b) && reflect.DeepEqual(comparableConfig(*a), comparableConfig(*b))
}

func comparableConfig(config rest.Config) rest.Config {
	config.Proxy = nil
	if config.BearerTokenFile != "" {
		config.BearerToken = "" // client-go reads the file again by itself.
	}
	return config
}

func proxyURL(config *rest.Config) string {
	if config.Proxy == nil {
		return ""
	}
	// A kubeconfig's proxy is the same for every request.
	return fmt.Sprint(config.Proxy(&http.Request{URL: &url.URL{}}))
}
