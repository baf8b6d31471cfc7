// Package live is the policy controller. It feeds the hub's objects to the engine, keeps each decision
// in a Placement, and only then writes the copies. Its watches and queues are those of the core.
package live

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	inventory "github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/heartbeat"
	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/multicluster"
)

// cleanupInterval is how often reservations expire, and kinds that nothing needs stop being watched.
const cleanupInterval = time.Minute

// crdTimeout is how long an update of a CRD is given to take effect.
const crdTimeout = 5 * time.Second

// Options configure the controller.
type Options struct {
	engine.Options
	// HubID marks this hub's copies.
	HubID string
	// AdoptKarmada takes over the copies that Karmada has made, where they are and as they are.
	AdoptKarmada bool
}

// Groups returns the API groups whose CRDs the controller needs, besides that of KubernetesCluster.
func Groups() []string {
	return []string{policy.SchemeGroupVersion.Group, placement.SchemeGroupVersion.Group}
}

// DefaultHubID returns the UID of the cluster Secrets' namespace, which no other hub has.
func DefaultHubID(ctx context.Context, hub client.Reader, namespace string) (string, error) {
	var found corev1.Namespace
	if err := hub.Get(ctx, client.ObjectKey{Name: namespace}, &found); err != nil {
		return "", fmt.Errorf("reading the UID of the hub's namespace %s, which is the default of --hub-id: %w", namespace, err)
	}
	return string(found.UID), nil
}

// CheckCRD fails if the hub's CRD of Placement is too old to keep a decision whole. It waits a little for an update to take effect.
func CheckCRD(ctx context.Context, hub client.Client, namespace string) error {
	retrying, cancel := context.WithTimeout(ctx, crdTimeout)
	defer cancel()
	err := context.Cause(ctx)
	// The attempt keeps its own error, which says more than the timeout does.
	_ = workqueue.Retry(retrying, workqueue.Backoff{Min: 250 * time.Millisecond, Max: time.Second}, nil, func(context.Context) error {
		trial := &placement.Placement{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "check-"},
			// These are the newest fields of each part of the status.
			Status: placement.PlacementStatus{
				Clusters: []placement.Copy{{Name: "any", Role: placement.RolePlaced, HealthReason: "Any"}},
				Basis:    placement.Basis{Rules: 1, AdoptingKarmada: true, UnselectedKarmadaClusters: []string{"any"}, AwaitedPolicy: "any"},
			},
		}
		if err = hub.Create(ctx, trial, client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict)); apierrors.IsBadRequest(err) {
			return err
		}
		return nil
	})
	if apierrors.IsBadRequest(err) {
		return fmt.Errorf("the hub's CRDs are those of an earlier release, and would drop parts of each decision, such as what keeps a Job from running twice; an administrator can run: skein crds | kubectl apply --server-side --force-conflicts -f - (%w)", err)
	}
	if err != nil {
		return fmt.Errorf("trying a Placement in the hub's namespace %s: %w", namespace, err)
	}
	return nil
}

// MemberCache is what the watcher must be given. It keeps all but this hub's copies out of memory.
func (o Options) MemberCache() multicluster.CacheOptions {
	return multicluster.CacheOptions{Scopes: []multicluster.Scope{{Labels: labels.SelectorFromSet(labels.Set{HubLabel: o.HubID})}}}
}

// reconciler is the controller from one start until ctx ends, or until the hub turns out to have been restored.
type reconciler struct {
	ctx       context.Context
	stop      context.CancelCauseFunc
	opts      Options
	hub       manager.Manager
	watcher   *multicluster.Watcher
	own       *cluster.Fleet // the hub alone
	members   *cluster.Fleet
	copies    *Copies
	diagnoser *diagnoser
	events    events.EventRecorder
	probe     *jobProbe

	planning, namespaces *workqueue.Queue[client.ObjectKey]
	reporting            *workqueue.Queue[engine.ID]
	// progress is raised whenever the start may be over.
	progress goroutine.Signal

	// mu guards the rest. It is never held during a request, and update is the only way to take it.
	mu sync.Mutex
	// unsynced counts the hub's own kinds that have not been listed. Nothing is decided until started.
	unsynced int
	started  bool
	state    *engine.State
	clusters map[string]*inventory.KubernetesCluster
	kinds    map[schema.GroupVersionKind]*watchedKind
	policies map[engine.ID]*policyState
	hubRules map[string]hubRules          // by namespace
	records  map[client.ObjectKey]*record // by the key of the Placement
	// failing are the records whose policy cannot be met, and waiting those with a copy that waits for its Namespace or a dependency.
	inNamespace, failing, waiting byNamespace
	// undecided counts those with a change that has not been looked at.
	undecided int
	// deciding counts those that are being looked at, whose policy results are still to come.
	deciding int
	// unreadable says, by kind, which objects exist on the hub and have never been decoded.
	unreadable map[string]string
	// terminating are the policies whose deletion waits for Karmada's finalizer.
	terminating map[engine.ID]client.Object
	karmada     karmadaLists
}

// Add runs the controller with hub, until ctx ends. resurvey is told when a member may serve other kinds.
func Add(ctx context.Context, hub manager.Manager, watcher *multicluster.Watcher, resurvey func(cluster string), opts Options) error {
	own, err := controller.FleetOf(multicluster.Single(hub))
	if err != nil {
		return err
	}
	c, err := newReconciler(ctx, hub, own, watcher, resurvey, opts)
	if err != nil {
		return err
	}
	return hub.Add(manager.RunnableFunc(func(leading context.Context) (err error) {
		for err == nil {
			if c.run(leading); leading.Err() != nil || !errors.Is(context.Cause(c.ctx), errRestored) {
				break
			}
			c.own.Log().Warn("A Placement has gone back or vanished, as after a restore of the hub; reading the hub again")
			if c.dropInformers(leading); leading.Err() != nil {
				break
			}
			c, err = newReconciler(ctx, hub, own, watcher, resurvey, opts)
		}
		return err
	}))
}

func newReconciler(ctx context.Context, hub manager.Manager, own *cluster.Fleet, watcher *multicluster.Watcher, resurvey func(string), opts Options) (_ *reconciler, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer func() {
		if err != nil {
			stop(err)
		}
	}()
	c := &reconciler{
		ctx: ctx, stop: stop, opts: opts, hub: hub, own: own, watcher: watcher, events: hub.GetEventRecorder(engine.FieldManager),
		unreadable: map[string]string{}, progress: goroutine.NewSignal(),
		state: engine.NewState(opts.Options), clusters: map[string]*inventory.KubernetesCluster{},
		kinds: map[schema.GroupVersionKind]*watchedKind{}, policies: map[engine.ID]*policyState{},
		records: map[client.ObjectKey]*record{}, inNamespace: byNamespace{}, failing: byNamespace{}, waiting: byNamespace{},
		probe: &jobProbe{hub: hub, namespace: opts.ClusterNamespace}, hubRules: map[string]hubRules{}, terminating: map[engine.ID]client.Object{},
	}
	if c.members, err = controller.FleetOf(watcher); err != nil {
		return nil, err
	}
	if c.members.Sharding != nil {
		return nil, errors.New("placement needs the whole fleet, and the watcher is sharded")
	}
	c.copies = NewCopies(ctx, c.members, CopyOptions{Hub: opts.HubID, Reported: c.reported, InUse: c.inUse, Resurvey: resurvey})
	c.diagnoser = newDiagnoser(ctx, diagnoserOptions{member: c.memberReader, busy: c.copies.busy, changed: c.diagnosed, log: c.members.Log()})
	c.karmada = newKarmadaLists(c)
	c.update(func() { err = c.followHub() })
	return c, errors.Join(err, watcher.OnStatusChange(ctx, c.memberChanged))
}

// memberReader reads from a member's server, and not from its cache.
func (c *reconciler) memberReader(cluster string) (client.Reader, error) {
	member, err := c.members.Manager(cluster)
	if err != nil {
		return nil, err
	}
	return member.GetAPIReader(), nil
}

// update runs change under the lock.
func (c *reconciler) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

// run returns when the reconciler has stopped, which it does at the latest when leading ends.
func (c *reconciler) run(leading context.Context) {
	defer context.AfterFunc(leading, func() { c.stop(nil) })()
	defer func() {
		controller.Drain(c.ctx, c.planning)
		controller.Drain(c.ctx, c.reporting)
		controller.Drain(c.ctx, c.namespaces)
		controller.Drain(c.ctx, c.karmada.queue)
		controller.Drain(c.ctx, c.diagnoser.queue)
	}()
	if !c.awaitStart(c.ctx) {
		return
	}
	failing := c.renewLease(false)
	c.update(c.start)
	for ticks, renewals := time.Tick(cleanupInterval), time.Tick(heartbeat.Interval); ; {
		select {
		case <-c.ctx.Done():
			return
		case <-renewals:
			failing = c.renewLease(failing)
			continue
		case <-ticks:
		}
		c.copies.applier.StopUnused()
		c.update(func() {
			c.fleetChanged(c.state.ExpireReservations(time.Now()))
			c.dropUnusedKinds()
		})
	}
}

// renewLease logs only the first of a series of failures. The controller itself works without the Lease.
func (c *reconciler) renewLease(wasFailing bool) (failing bool) {
	err := heartbeat.Renew(c.ctx, c.hub.GetClient(), c.opts.ClusterNamespace)
	if err != nil && !wasFailing && c.ctx.Err() == nil {
		c.own.Log().Warn("Cannot show skein status that the policy controller is running", zap.Error(err))
	}
	return err != nil
}

// awaitStart waits until the hub has been read and, for a while, until the members' records are up to date.
// Otherwise the first cluster to answer would get all replicas, or an outage that is over would evict.
func (c *reconciler) awaitStart(ctx context.Context) bool {
	select {
	case <-c.members.Synced(): // Unlike Listed, this does not wait for ever for a provider that fails.
	case <-ctx.Done():
		return false
	}
	for deadline, overdue := time.After(c.members.StartTimeout), false; ; {
		ready := false
		c.update(func() {
			ready = c.unsynced == 0 && c.watch(namespaceKind).answered() && c.watch(engine.QuotaKind).answered() && (overdue || c.fleetIsKnown())
		})
		if ready {
			return true
		}
		select {
		case <-c.progress:
		case <-deadline:
			overdue = true
		case <-ctx.Done():
			return false
		}
	}
}

func (c *reconciler) start() {
	for _, name := range sets.List(sets.KeySet(c.clusters).Insert(c.watcher.ListClusters()...)) {
		c.refreshCluster(name)
	}
	for _, s := range c.policies {
		c.enforce(s)
	}
	c.started = true
	for name := range c.watch(namespaceKind).objects[""] {
		c.namespaceChanged(name)
	}
	for _, w := range c.kinds {
		c.enqueueTemplatesOf(w)
	}
	for id := range c.policies {
		c.enqueueQuota(id)
		c.enqueuePolicyStatus(id)
	}
	for id := range c.terminating {
		c.reporting.Add(id)
	}
	c.enqueueAll()
}
