package multicluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/pkg/kubeconfig"
)

// Options configure a [Watcher]. Only Namespaces or Providers is required.
type Options struct {
	// Namespaces are where cluster Secrets live on the hub. Use metav1.NamespaceAll for everywhere. With none, no Secret is read.
	Namespaces []string

	// Secrets says which conventions are read, and what a kubeconfig may do.
	Secrets kubeconfig.Options

	// Providers give clusters beside the Secrets. Where two have one name, the Secrets win, and then the earlier provider.
	// With Sharding, all replicas need the same providers, in the same order.
	Providers []Provider

	// FollowKubernetesClusters overlays each cluster's labels with those of the hub's KubernetesCluster of its name, and follows them.
	// It needs list and watch on those. No cluster starts before they are listed. A hub that lacks the CRD has none, until that is installed.
	FollowKubernetesClusters bool

	// Configure edits a copy of a cluster's configuration before it is used, to add a dialer, a token source or tracing.
	// It is called once for each new configuration, of any provider, and with [LocalCluster] under IncludeHub.
	// Calls run at once, and a slow one delays only its cluster. An error or a panic shows in the status, and is retried.
	Configure func(cluster string, config *rest.Config) error

	// Client is for each member's client: kinds that are read uncached, the caching of unstructured objects, the field owner,
	// field validation and dry runs. HTTPClient, Scheme, Mapper and Cache.Reader are each member's own, and cannot be set.
	Client client.Options

	// IncludeHub makes the hub a member too, named [LocalCluster], with a manager and a cache of its own.
	IncludeHub bool

	// Scheme is the members' scheme. The default is the hub's, or with no hub client-go's.
	Scheme *runtime.Scheme

	// Cache narrows and shapes what is cached of each member.
	Cache CacheOptions

	// Name is the source of the watcher's Events, the label "watcher" of its metrics and the name of its health checks.
	// The default is "skein". Two watchers on one manager need different names, or the manager's Start fails.
	// On different managers of one process they may share a name, and the later one's label then ends in "#2".
	Name string

	// Sharding, if set, shares the clusters among the program's replicas. The watcher then runs on all of them.
	Sharding *Sharding

	// WithoutLeaderElection runs the watcher on every replica. By default it runs on the hub's leader only.
	WithoutLeaderElection bool

	// WarmStandby has a replica that is not the hub's leader keep its connections and caches, so that it takes over at once.
	// Until it leads it runs no hook, and its writes to members fail with [ErrStandby]. Of the handlers, only a
	// [ClusterSetupHandler] is called. To the hooks, taking over is like a start: they get every object, and no earlier deletion.
	//
	// It does nothing if the hub elects no leader, and cannot be combined with Sharding or WithoutLeaderElection.
	WarmStandby bool

	// WithoutEvents records no Events on the Secrets and other sources, for a program that must not write to the hub.
	WithoutEvents bool

	// ProbeInterval is the time between health probes, and the longest between attempts to reconnect.
	// A failed request brings the next probe forward. The default is 10 s.
	ProbeInterval time.Duration

	// ProbeTimeout bounds one probe. A cluster is disconnected when two fail in a row, the second
	// on a new network connection. One that times out while other responses are arriving has passed. The default is 5 s.
	ProbeTimeout time.Duration

	// RequestTimeout bounds each request to a member, and a cached read's wait for its first sync.
	// It does not cut watches. The default is 20 s.
	RequestTimeout time.Duration

	// WatchTimeout is how long a watch runs before it is renewed, which takes two small requests. That finds a watch that has
	// gone silent, a permission that was withdrawn, and a server that was restored. The default is 2 minutes.
	WatchTimeout time.Duration

	// ReadyTimeout is how long readiness waits for a provider to sync, and for the clusters that are present at the start. The default is 30 s.
	ReadyTimeout time.Duration

	// LeaveTimeout is how long the connection of a removed cluster is kept for the ClusterLeaving hooks. The default is 30 s.
	LeaveTimeout time.Duration

	// QPS limits the requests a second to each member, after a Burst, which defaults to the same number.
	// The default is no limit, which leaves it to the API server's own fairness. Probes and discovery do not count.
	QPS   float32
	Burst int
}

const (
	defaultName           = "skein"
	defaultProbeInterval  = 10 * time.Second
	defaultProbeTimeout   = 5 * time.Second
	defaultRequestTimeout = 20 * time.Second
	defaultReadyTimeout   = 30 * time.Second
	defaultLeaveTimeout   = 30 * time.Second
)

func (o Options) withDefaults(hubScheme *runtime.Scheme) Options {
	o.Scheme = cmp.Or(o.Scheme, hubScheme)
	o.Name = cmp.Or(o.Name, defaultName)
	o.ProbeInterval = cmp.Or(o.ProbeInterval, defaultProbeInterval)
	o.ProbeTimeout = cmp.Or(o.ProbeTimeout, defaultProbeTimeout)
	o.RequestTimeout = cmp.Or(o.RequestTimeout, defaultRequestTimeout)
	o.ReadyTimeout = cmp.Or(o.ReadyTimeout, defaultReadyTimeout)
	o.LeaveTimeout = cmp.Or(o.LeaveTimeout, defaultLeaveTimeout)
	return o
}

func (o Options) validate() error {
	_, conventionErr := o.Secrets.Enabled()
	switch {
	case len(o.Namespaces) == 0 && len(o.Providers) == 0:
		return errors.New("option Namespaces is required, unless there are Providers: name the namespaces of the cluster Secrets, or metav1.NamespaceAll")
	case min(o.ProbeInterval, o.ProbeTimeout, o.RequestTimeout, o.WatchTimeout, o.ReadyTimeout, o.LeaveTimeout) < 0:
		return errors.New("options ProbeInterval, ProbeTimeout, RequestTimeout, WatchTimeout, ReadyTimeout and LeaveTimeout cannot be negative")
	case !(o.QPS >= 0) || o.Burst < 0:
		return fmt.Errorf("options QPS and Burst are %v and %d: neither can be negative", o.QPS, o.Burst)
	case o.WarmStandby && (o.Sharding != nil || o.WithoutLeaderElection):
		return errors.New("option WarmStandby cannot be combined with Sharding or WithoutLeaderElection: with those every replica is at work, and none stands by")
	case o.Burst > 0 && o.QPS == 0:
		return errors.New("option Burst has no effect without QPS")
	}
	return errors.Join(conventionErr, validateNamespaces(o.Namespaces))
}

// memberClientOptions checks the option Client, and returns a copy that shares nothing with it.
func memberClientOptions(given client.Options, scheme *runtime.Scheme) (client.Options, error) {
	opts, cache := given, ptr.Deref(given.Cache, client.CacheOptions{})
	switch {
	case given.HTTPClient != nil || given.Mapper != nil || cache.Reader != nil:
		return opts, errors.New("option Client cannot have HTTPClient, Mapper or Cache.Reader, since each member has its own; use Configure to change a member's transport")
	case given.Scheme != nil && given.Scheme != scheme:
		return opts, errors.New("option Client.Scheme is not the members' scheme: set the option Scheme instead")
	case !ptr.Deref(cache.EnableReadYourWritesConsistency, true):
		return opts, errors.New("option Client.Cache.EnableReadYourWritesConsistency cannot be false: pass client.DisableReadYourWritesConsistency to a read or a write instead")
	case !slices.Contains([]string{"", metav1.FieldValidationIgnore, metav1.FieldValidationWarn, metav1.FieldValidationStrict}, given.FieldValidation):
		return opts, fmt.Errorf("option Client.FieldValidation is %q: it must be Ignore, Warn or Strict", given.FieldValidation)
	}
	// Reads show earlier writes without controller-runtime's mechanism for that.
	opts.DryRun, opts.Cache = new(ptr.Deref(given.DryRun, false)), &client.CacheOptions{Unstructured: cache.Unstructured}
	for n, obj := range cache.DisableFor {
		k, err := kind.Of(obj, scheme)
		if err == nil {
			obj, err = k.New()
		}
		if err != nil {
			return opts, fmt.Errorf("kind %d in option Client.Cache.DisableFor: %w", n+1, err)
		}
		opts.Cache.DisableFor = append(opts.Cache.DisableFor, obj)
	}
	return opts, nil
}

func validateNamespaces(namespaces []string) error {
	for _, namespace := range namespaces {
		if faults := validation.IsDNS1123Label(namespace); namespace != metav1.NamespaceAll && len(faults) > 0 {
			return fmt.Errorf("%q in Namespaces is not a namespace's name: %s", namespace, strings.Join(faults, "; "))
		}
	}
	return nil
}

// distinctNamespaces returns namespaces that do not overlap, and none for all.
func distinctNamespaces(namespaces []string) []string {
	if slices.Contains(namespaces, metav1.NamespaceAll) {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(namespaces)))
}
