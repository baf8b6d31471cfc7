package providers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/internal/core/cache"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/object"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/multicluster"
)

const (
	hubRequestTimeout = 20 * time.Second
	// profileRemovalDelay lets the hub's discovery show that a profile was deleted because its CRD was.
	profileRemovalDelay = 2 * time.Second
	// hubSource is the source of the problems of the watch.
	hubSource = "the hub's ClusterProfiles"
)

// ClusterProfileOptions configure [ClusterProfile]. Both are required.
type ClusterProfileOptions struct {
	// Namespaces are where the profiles live on the hub. Use metav1.NamespaceAll for everywhere.
	// Whoever can write a profile's status there chooses the address to which a plugin's credentials are sent.
	Namespaces []string
	// ProviderFile is the path of the file that names a credential plugin for each access provider, as
	// --clusterprofile-provider-file does elsewhere. It is JSON or YAML, and is read at the start.
	ProviderFile string
}

// ClusterProfile provides a cluster for each ClusterProfile (multicluster.x-k8s.io) on the hub, with the profile's name and labels.
// It needs list and watch on them. A profile gives the address and the CA, and only the provider file names a program.
//
// A cluster is removed two seconds after its profile is deleted, unless the CRD is being deleted too.
// A profile with no usable access provider is reported, and keeps its cluster.
func ClusterProfile(hub *rest.Config, opts ClusterProfileOptions) multicluster.Provider {
	opts.Namespaces = slices.Compact(slices.Sorted(slices.Values(opts.Namespaces)))
	return &clusterProfiles{hub: hub, opts: opts}
}

type clusterProfiles struct {
	hub  *rest.Config
	opts ClusterProfileOptions
}

// namespaces returns none for all.
func (c *clusterProfiles) namespaces() []string {
	if slices.Contains(c.opts.Namespaces, metav1.NamespaceAll) {
		return nil
	}
	return c.opts.Namespaces
}

func (c *clusterProfiles) String() string {
	if len(c.namespaces()) == 0 {
		return "ClusterProfiles"
	}
	return "ClusterProfiles in " + strings.Join(c.namespaces(), ", ")
}

func (c *clusterProfiles) Run(ctx context.Context, registry multicluster.Registry) error {
	switch {
	case c.hub == nil:
		return errors.New("the hub's configuration is nil")
	case len(c.opts.Namespaces) == 0:
		return errors.New("option Namespaces is required: name the namespaces of the ClusterProfiles, or metav1.NamespaceAll")
	case c.opts.ProviderFile == "":
		return errors.New("option ProviderFile is required: name the file that lists the credential plugins")
	}
	if err := checkNamespaces(c.namespaces()); err != nil {
		return fmt.Errorf("option Namespaces: %w", err)
	}
	plugins, err := readProviderFile(c.opts.ProviderFile)
	if err != nil {
		return fmt.Errorf("reading the provider file: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w := &profileWatch{
		namespaces: c.namespaces(), profiles: newProfiles(registry, plugins),
		existing: map[types.NamespacedName]*object.Stored{}, deleted: map[types.NamespacedName]time.Time{},
	}
	if err := w.connect(ctx, c.hub); err != nil {
		return fmt.Errorf("preparing the hub's client: %w", err)
	}
	w.removals = workqueue.New(ctx, workqueue.Options{Backoff: workqueue.Backoff{Min: cache.MinRetry, Max: cache.MaxRetry}}, w.confirmRemoval)
	// Run does not return when the CRD goes: the next one would sync on a new, empty CRD, and so remove every cluster.
	// Every attempt ends in an error, so Retry's own is only the end of ctx.
	_ = workqueue.Retry(ctx, workqueue.Backoff{Min: cache.MinRetry, Max: cache.MaxRetry}, nil, w.watch)
	<-w.removals.Idle()
	return nil
}

// profileWatch feeds profiles from the hub.
type profileWatch struct {
	namespaces []string
	hub        *cluster.HubClient
	discovery  *discovery.DiscoveryClient
	removals   *workqueue.Queue[types.NamespacedName]

	mu       sync.Mutex
	profiles *profiles
	// existing are on the hub, and deleted wait for confirmRemoval. A profile that is in neither went with its CRD.
	existing map[types.NamespacedName]*object.Stored
	deleted  map[types.NamespacedName]time.Time
}

func (w *profileWatch) connect(ctx context.Context, config *rest.Config) (err error) {
	if w.hub, err = cluster.NewHubClient(ctx, config, hubRequestTimeout, cache.DefaultWatchTimeout); err != nil {
		return err
	}
	// The hub would warn of v1alpha1 at each renewal of a watch.
	w.hub.Config.WarningHandlerWithContext = rest.NoWarnings{}
	w.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(w.hub.Config, w.hub.HTTPClient)
	return err
}

var errNoCRD = errorf(multicluster.ReasonKindNotServed,
	"the hub does not serve ClusterProfile (multicluster.x-k8s.io), or its CRD is being deleted; install the CRD and the watch starts by itself")

// servedKind prefers v1alpha1, which alone shows status.credentialProviders.
func (w *profileWatch) servedKind(ctx context.Context) (schema.GroupVersionKind, error) {
	for _, version := range []string{"v1alpha1", "v1alpha2"} {
		gvk := schema.GroupVersionKind{Group: "multicluster.x-k8s.io", Version: version, Kind: "ClusterProfile"}
		page, err := w.discovery.ServerResourcesForGroupVersionWithContext(ctx, gvk.GroupVersion().String())
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return gvk, errorf(multicluster.ReasonWatchFailed, "cannot ask the hub whether it serves ClusterProfile: %v", err)
		}
		// A CRD that is being deleted loses the verb create. Unlike the CRD itself, every account may see that.
		if slices.ContainsFunc(page.APIResources, func(r metav1.APIResource) bool {
			return r.Name == "clusterprofiles" && (slices.Contains(r.Verbs, "create") || !slices.Contains(r.Verbs, "delete"))
		}) {
			return gvk, nil
		}
	}
	return schema.GroupVersionKind{}, errNoCRD
}

// watch runs an informer for as long as the hub serves its version.
func (w *profileWatch) watch(ctx context.Context) error {
	gvk, err := w.servedKind(ctx)
	if err == nil {
		err = w.inform(ctx, gvk)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if ctx.Err() == nil {
		w.profiles.problems.report(hubSource, err)
	}
	if errors.Is(err, errNoCRD) {
		keep(w, w.existing)
		keep(w, w.deleted)
	}
	return err
}

func (w *profileWatch) inform(ctx context.Context, gvk schema.GroupVersionKind) error {
	var goroutines goroutine.Group
	defer goroutines.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	example := &unstructured.Unstructured{}
	example.SetGroupVersionKind(gvk)
	informer, err := w.hub.Informer(ctx, &goroutines, example, cache.Settings{Namespaces: w.namespaces})
	if err != nil {
		return err
	}
	w.mu.Lock()
	known := slices.Collect(maps.Values(w.existing))
	w.mu.Unlock()
	err = informer.Subscribe(ctx, cache.EventHandler{Known: known, OnEvent: w.onEvent, OnHealth: func(health cache.Health) {
		var err error
		if reason := health.Reason(); reason != "" {
			err = errorf(reason, "the hub: %s", health.Message(kind.Kind{GVK: gvk}))
		}
		if health.Reason() == cache.ReasonKindNotServed {
			stop(err)
		} else {
			w.onHealth(ctx, informer, health, err)
		}
	}})
	if err != nil {
		return err
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

func (w *profileWatch) onEvent(event cache.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if event.New == nil {
		delete(w.existing, event.Old.Key)
		w.deleted[event.Old.Key] = time.Now()
		w.removals.Add(event.Old.Key)
	} else if obj, ok := event.New.Copy().(*unstructured.Unstructured); ok {
		key := event.New.Key
		w.existing[key] = event.New
		delete(w.deleted, key)
		w.profiles.put(obj)
		w.profiles.problems.report(keptSource(key), nil)
		w.profiles.problems.report(namespaceSource(key.Namespace), nil)
	}
}

// onHealth follows the events that it speaks of, and no other event is delivered until it returns.
func (w *profileWatch) onHealth(ctx context.Context, informer *cache.Informer, health cache.Health, err error) {
	w.mu.Lock()
	starting := health.Synced && !w.profiles.started()
	w.mu.Unlock()
	var namespaces map[string]bool
	if starting {
		namespaces = informer.FindNamespaces(ctx)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil || health.Live {
		w.profiles.problems.report(hubSource, err)
	}
	if !starting || ctx.Err() != nil {
		return
	}
	for namespace, found := range namespaces {
		if !found && !slices.Contains(health.Unlisted, namespace) {
			w.profiles.problems.report(namespaceSource(namespace),
				errorf(ReasonUnreadable, "the hub's namespace %s has no ClusterProfile, and is not known to exist; check its name", namespace))
		}
	}
	w.profiles.start()
	w.profiles.registry.Synced()
}

// confirmRemoval asks the hub about the CRD at once, in case it is about to be made anew, and again after the delay.
func (w *profileWatch) confirmRemoval(ctx context.Context, key types.NamespacedName) workqueue.Outcome {
	asked := time.Now()
	_, err := w.servedKind(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	switch at, deleted := w.deleted[key]; {
	case !deleted || ctx.Err() != nil:
	case errors.Is(err, errNoCRD):
		keep(w, w.deleted)
	case err != nil:
		logging.From(ctx).Error("Cannot confirm a cluster's removal; it runs on meanwhile", zap.Stringer("clusterprofile", key), zap.Error(err))
		return workqueue.Outcome{Retry: true}
	case asked.Sub(at) < profileRemovalDelay:
		return workqueue.Outcome{After: profileRemovalDelay - asked.Sub(at)}
	default:
		delete(w.deleted, key)
		w.profiles.replace(key, nil)
	}
	return workqueue.Outcome{}
}

// keep lets the clusters of profiles that went with their CRD run on, and empties the map. It needs w.mu.
func keep[T any](w *profileWatch, gone map[types.NamespacedName]T) {
	for key := range gone {
		w.profiles.problems.report(keptSource(key), errorf(multicluster.ReasonKindNotServed,
			"ClusterProfile %s went with its CRD, so its cluster runs on as it was; create the profile again, or restart the program without it", key))
	}
	clear(gone)
}

func keptSource(key types.NamespacedName) string { return "the deleted ClusterProfile " + key.String() }
func namespaceSource(namespace string) string    { return "namespace " + namespace }
