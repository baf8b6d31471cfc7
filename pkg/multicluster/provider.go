package multicluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/provider"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/kube/lifetime"
	"github.com/skein/skein/pkg/kubeconfig"
)

// A Provider tells a watcher which clusters there are. Package providers has some.
//
// The status and the log name a provider by its String method, if it has one, and else by its place in [Options.Providers], as "provider 2".
type Provider interface {
	// Run sets the clusters that exist, calls Synced, and then follows their changes until ctx ends. If nothing can change, it may return nil after Synced.
	//
	// After an error, a panic or a return without Synced, it is called again, with backoff. Its clusters stay meanwhile.
	// ctx also ends when Run returns, and calls of registry are ignored from then on.
	Run(ctx context.Context, registry Registry) error
}

// Registry takes a provider's clusters. Its methods are safe for concurrent use, and never wait for a cluster.
type Registry interface {
	// Set adds or updates a cluster. New credentials for the same server are a rotation.
	// It copies what it keeps, so the caller may change the registration's parts afterwards.
	Set(Registration)
	// Remove takes back what this provider has set under the name, in any Run.
	Remove(name string)
	// Synced says that all that exists has been set. What only an earlier Run has set is now removed or,
	// if a source cannot be read, as soon as none is left that cannot.
	Synced()
}

// Registration says how to reach one cluster.
type Registration struct {
	// Name must pass [kubeconfig.ValidateName]. With Err, any other name stands for a source that cannot be read, such as "file /etc/fleet/config".
	// That shows in [Status.Rejected], and no cluster or output of an earlier process is taken for gone until the name is removed.
	Name string
	// Config gives the address, the credentials and the way there. Its timeout, rate limits and content type are not used.
	// To keep a Set from counting as a rotation, give it the same Dial, WrapTransport and Transport as before, and not new ones that do the same.
	Config *rest.Config
	Labels map[string]string
	// Namespaces, if there are any, are the only ones that the credentials can read.
	Namespaces []string
	// Err is why the cluster is Invalid. It is not removed: a connection stays in use, and so do Labels and Source unless they are set.
	// A [*kubeconfig.Error] gives the status its reason. The message is shown, so it must quote no credential.
	Err error
	// Source, which may be nil, is the object on the hub that gets the cluster's Events. One with another UID makes a new connection.
	Source client.Object
}

// useProviders has the watcher take its clusters from the Secrets, if it has namespaces, and then from the other providers.
func (w *Watcher) useProviders() error {
	var all []provider.Provider
	if len(w.opts.Namespaces) > 0 {
		if err := w.useSecrets(); err != nil {
			return err
		}
		all = append(all, provider.Provider{Name: "the hub's Secrets", Secrets: true, Run: func(ctx context.Context, registry cluster.Registry) error {
			return w.secrets.Run(ctx, w.hubClient, registry)
		}})
	}
	schemes := []*runtime.Scheme{w.opts.Scheme, clientgoscheme.Scheme}
	if w.hub != nil {
		schemes = append(schemes, w.hub.GetScheme())
	}
	for n, p := range w.opts.Providers {
		name := fmt.Sprintf("provider %d", n+1)
		if kind.IsNil(p) {
			return fmt.Errorf("%s in option Providers is nil", name)
		}
		if named, ok := p.(fmt.Stringer); ok {
			name = cmp.Or(named.String(), name)
		}
		all = append(all, provider.Provider{Name: name, Run: func(ctx context.Context, registry cluster.Registry) error {
			return p.Run(ctx, copyingRegistry{registry, schemes})
		}})
	}
	w.providers = provider.New(w.fleet, provider.Options{Providers: all, ValidateName: kubeconfig.ValidateName, ReasonInvalidName: kubeconfig.ReasonInvalidName})
	w.fleet.Contested = w.providers.Contested
	w.fleet.Incomplete = func() bool {
		return w.providers.Incomplete() || w.secrets != nil && w.secrets.Incomplete() || w.secretsOutdated.Load()
	}
	return nil
}

// copyingRegistry is the Registry that a Provider gets.
type copyingRegistry struct {
	cluster.Registry
	schemes []*runtime.Scheme
}

func (c copyingRegistry) Set(given Registration) {
	r := cluster.Registration{
		Name: given.Name, Config: cluster.CopyConfig(given.Config), Labels: maps.Clone(given.Labels), Namespaces: distinctNamespaces(given.Namespaces),
		Err: given.Err, Reason: reasonOf(given.Err, ReasonInvalidRegistration),
	}
	if r.Config != nil {
		r.Issued, r.Expires = lifetime.Of(r.Config)
	}
	if source := given.Source; !kind.IsNil(source) {
		r.Source = &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			Namespace: source.GetNamespace(), Name: source.GetName(), UID: source.GetUID(), CreationTimestamp: source.GetCreationTimestamp(),
		}}
		r.Source.GetObjectKind().SetGroupVersionKind(c.kindOf(source))
	}
	c.Registry.Set(r)
}

// kindOf is for a source that may be a typed object, which often does not state its kind.
func (c copyingRegistry) kindOf(source client.Object) schema.GroupVersionKind {
	if gvk := source.GetObjectKind().GroupVersionKind(); gvk.Kind != "" {
		return gvk
	}
	for _, scheme := range c.schemes {
		if gvk, err := apiutil.GVKForObject(source, scheme); err == nil {
			return gvk
		}
	}
	// A scheme would give the Go type's name too. kubectl finds Events by that and the object's name.
	return schema.GroupVersionKind{Kind: reflect.Indirect(reflect.ValueOf(source)).Type().Name()}
}
