package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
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
	// Provider names the provider, and is unique in the fleet. It is empty for the hub.
	Provider string

	// unconfigured is the provider's Config, once Options.Configure has replaced that.
	unconfigured *rest.Config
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

// Origin says in a few words where the cluster comes from, such as "Secret ns/name". It is empty for the hub.
func (r Registration) Origin() string {
	if r.Source == nil {
		return r.Provider
	}
	return r.Source.GetObjectKind().GroupVersionKind().Kind + " " + toolscache.MetaObjectToName(r.Source).String()
}

// Secret names the source if that is a Secret.
func (r Registration) Secret() client.ObjectKey {
	if r.Source == nil || r.Source.GetObjectKind().GroupVersionKind().GroupKind() != (schema.GroupKind{Kind: sourceSecret}) {
		return client.ObjectKey{}
	}
	return client.ObjectKeyFromObject(r.Source)
}

// given returns the provider's Config, whatever Options.Configure has made of it.
func (r Registration) given() *rest.Config { return cmp.Or(r.unconfigured, r.Config) }

func (r Registration) sameSource(other Registration) bool {
	return r.Provider == other.Provider && r.sourceUID() == other.sourceUID()
}

// equivalent reports whether the two ask for the same connection and credentials.
func (r Registration) equivalent(other Registration) bool {
	return r.sameSource(other) && sameConfig(r.Config, other.Config) &&
		slices.Equal(r.Namespaces, other.Namespaces) && fmt.Sprint(r.Err) == fmt.Sprint(other.Err)
}

// replaces reports whether r needs a new connection in place of the one that was made for old.
func (r Registration) replaces(old Registration) bool {
	return !r.sameSource(old) || r.Err == nil && (r.Config.Host != old.given().Host || !slices.Equal(r.Namespaces, old.Namespaces))
}
