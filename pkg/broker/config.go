package broker

import (
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/skein/skein/pkg/broker/internal/wire"
)

const (
	// ClusterIDLabelKey is the label that names the member from which a copy comes. An object that has it is never sent to the broker.
	ClusterIDLabelKey = wire.ClusterLabel
	// OrigNamespaceLabelKey is the label that holds a copy's namespace before it was moved to the broker's.
	// It is set only if LocalSourceNamespace is empty.
	OrigNamespaceLabelKey = wire.NamespaceLabel
)

// ErrOtherOrigin marks the failure to sync an object whose copy would replace somebody else's.
var ErrOtherOrigin = wire.ErrOtherOrigin

// SyncerConfig configures one member.
type SyncerConfig struct {
	// LocalRestConfig is for the local client and its discovery. A QPS of 0 means no limit.
	LocalRestConfig *rest.Config
	// LocalClient, such as a fake, is used in place of one from LocalRestConfig.
	LocalClient dynamic.Interface
	// LocalNamespace is where other members' objects land. If it is empty, they keep
	// the namespace that the transform gives them, or else the broker's.
	LocalNamespace string
	// LocalClusterID labels this member's copies, and must be unique in the fleet. If it is empty, nothing is labelled,
	// every object in the broker is imported, and copies of what was deleted while the syncer was stopped stay in the broker.
	LocalClusterID string
	// RestMapper serves both clusters. By default each is asked for its own kinds, when they are first needed.
	// A client that comes without a rest.Config shares the other's mapper.
	RestMapper meta.RESTMapper

	// BrokerRestConfig is like LocalRestConfig. Without it and BrokerClient, the environment names the broker: see [EnvironmentVariable].
	BrokerRestConfig *rest.Config
	// BrokerClient is used in place of one from BrokerRestConfig, and is not probed.
	BrokerClient dynamic.Interface
	// BrokerClientVersion has no effect, since the broker is asked what it serves.
	BrokerClientVersion string
	// BrokerNamespace holds the copies. The default is $BROKER_K8S_REMOTENAMESPACE.
	BrokerNamespace string

	// ResourceConfigs must not be empty.
	ResourceConfigs []ResourceConfig
	// Scheme gives the kinds of Go types. The default is client-go's.
	Scheme *runtime.Scheme
	// NamespaceInformer, which the caller runs, lets an object that waits for its local namespace go on at once, not at its next retry.
	NamespaceInformer cache.SharedInformer

	// Name tells this syncer's copies and metrics from those of other syncers in the same cluster. A syncer with a name also removes its
	// copies of objects that it no longer selects after its configuration has changed. Syncers of one kind must not share a name.
	Name string
	// Workers is how many objects of each ResourceConfig are synced at once in each direction. The default is 8.
	Workers int
	// GracePeriod is how long copies stay when the broker or the member comes back without their sources. The default is 10 minutes.
	// A deletion that the syncer sees happen never waits.
	GracePeriod time.Duration
	// WatchTimeout is how long a watch runs before it is renewed, which takes two small requests. That finds a watch that has
	// gone silent, a permission that was withdrawn, and a server that was restored. The default is 2 minutes.
	WatchTimeout time.Duration
	// Registerer takes all metrics. By default, those of SyncCounterOpts go to Prometheus's registry and skein's to controller-runtime's.
	Registerer prometheus.Registerer
	// Logger defaults to the one in the context of Run, and then to controller-runtime's.
	Logger logr.Logger
}

// ResourceConfig configures one kind: up from the member to the broker with the Local fields, and down with the Broker fields.
type ResourceConfig struct {
	// LocalSourceNamespace is where objects are sent from. Empty means everywhere.
	LocalSourceNamespace string
	// LocalSourceLabelSelector and LocalSourceFieldSelector narrow what is sent. An object that stops matching counts as a Delete.
	LocalSourceLabelSelector, LocalSourceFieldSelector string
	// LocalResourceType is required: a pointer to a Go type, or an Unstructured with its kind set.
	LocalResourceType runtime.Object
	// LocalTransform must return the kind of BrokerResourceType. Without one, the object is copied as it is.
	LocalTransform           TransformFunc
	LocalOnSuccessfulSync    OnSuccessfulSyncFunc
	LocalResourcesEquivalent ResourceEquivalenceFunc
	LocalShouldProcess       ShouldProcessFunc
	// LocalWaitForCacheSync is whether Start waits for the local objects. The default is true.
	LocalWaitForCacheSync *bool
	// LocalResyncPeriod, if set, is how often every local object gets an Update.
	LocalResyncPeriod time.Duration

	// BrokerSourceLabelSelector and BrokerSourceFieldSelector narrow what is imported. Each defaults
	// to its local counterpart; a pointer to "" selects everything.
	BrokerSourceLabelSelector, BrokerSourceFieldSelector *string
	// BrokerResourceType is required, and may differ from LocalResourceType.
	BrokerResourceType runtime.Object
	// BrokerTransform must return the kind of LocalResourceType or of BrokerResourceType. Without one, the object is copied as it is.
	BrokerTransform           TransformFunc
	BrokerOnSuccessfulSync    OnSuccessfulSyncFunc
	BrokerResourcesEquivalent ResourceEquivalenceFunc
	// BrokerWaitForCacheSync is whether Start waits for the broker's objects. The default is false, so a member starts while the broker is down.
	BrokerWaitForCacheSync *bool
	// BrokerResyncPeriod, if set, is how often every object in the broker gets an Update.
	BrokerResyncPeriod time.Duration

	// TransformLocalToBroker and TransformBrokerToLocal are later names of LocalTransform and BrokerTransform.
	TransformLocalToBroker, TransformBrokerToLocal TransformFunc
	// OnSuccessfulSyncToBroker and OnSuccessfulSyncFromBroker are later names of LocalOnSuccessfulSync and BrokerOnSuccessfulSync.
	OnSuccessfulSyncToBroker, OnSuccessfulSyncFromBroker OnSuccessfulSyncFunc

	// DisableExport and DisableImport turn a direction off, with its watches. Copies that it has made stay.
	DisableExport, DisableImport bool

	// SyncCounterOpts, if set, names a gauge that counts completed syncs by direction, operation and syncer_name.
	// The name must not be in use, unless by a syncer that has been stopped.
	SyncCounterOpts *prometheus.GaugeOpts
}
