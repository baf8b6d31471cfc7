// Package inventory keeps a KubernetesCluster, and its status, for every cluster of a watcher.
package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/internal/core/cluster"
	kubestatus "github.com/skein/skein/internal/kube/status"
	"github.com/skein/skein/internal/util/goroutine"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

const (
	workers = 4
	// listedInterval is how often an object that waits for a provider's first sync is looked at.
	listedInterval = 5 * time.Second
)

// Options configure the controller.
type Options struct {
	// Namespace is where the watcher reads its Secrets. It also tells this hub's KubernetesClusters from those of other hubs.
	Namespace string
	// Interval is the time between two surveys of a cluster.
	Interval time.Duration
}

type controller struct {
	opts    Options
	hub     manager.Manager
	watcher *multicluster.Watcher
	loop    *reconcile.Loop[*v1alpha1.KubernetesCluster]
	surveys *poller
	// seen has the names of the KubernetesClusters whose cluster the watcher has had.
	seen sync.Map
}

// Add runs the controller with hub, until ctx ends. resurvey makes it read a cluster's version, kinds and capacity again at once.
func Add(ctx context.Context, hub manager.Manager, watcher *multicluster.Watcher, opts Options) (resurvey func(cluster string), err error) {
	c := &controller{opts: opts, hub: hub, watcher: watcher}
	c.surveys = &poller{interval: opts.Interval, changed: c.enqueue, clusters: map[string]*clusterState{}}
	c.loop = reconcile.NewLoop[*v1alpha1.KubernetesCluster]("inventory", multicluster.Single(hub), reconcile.Options{Workers: workers})
	return c.surveys.pollNow, errors.Join(
		c.loop.Add(ctx, reconcile.Hooks[*v1alpha1.KubernetesCluster]{
			Reconcile: c.reconcile,
			Deleted: func(ctx context.Context, _ string, req reconcile.Request) error {
				c.seen.Delete(req.Name)
				return c.ensureRecord(ctx, req.Name)
			},
		}),
		watcher.RegisterClusterSetup("survey", c.surveys),
		watcher.OnStatusChange(ctx, func(ctx context.Context, cluster string) error {
			c.surveys.pollNow(cluster)
			return errors.Join(c.ensureRecord(ctx, cluster), c.enqueue(cluster))
		}),
	)
}

func (c *controller) enqueue(cluster string) error {
	err := c.loop.Enqueue(reconcile.Target{Cluster: multicluster.LocalCluster, Name: cluster})
	if errors.Is(err, multicluster.ErrClusterNotFound) {
		return nil // The loop has not started, and reconciles every object when it does.
	}
	return err
}

func (c *controller) ensureRecord(ctx context.Context, cluster string) error {
	status, err := c.watcher.ClusterStatus(cluster)
	if errors.Is(err, multicluster.ErrClusterNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	key, value := c.annotationFor(status)
	record := &v1alpha1.KubernetesCluster{ObjectMeta: metav1.ObjectMeta{Name: cluster, Annotations: map[string]string{key: value}}}
	if err = c.hub.GetClient().Get(ctx, client.ObjectKeyFromObject(record), &v1alpha1.KubernetesCluster{}); apierrors.IsNotFound(err) {
		err = client.IgnoreAlreadyExists(c.hub.GetClient().Create(ctx, record))
	}
	if err != nil {
		return fmt.Errorf("making the KubernetesCluster %s: %w", cluster, err)
	}
	return nil
}

// annotationFor returns the annotation that a cluster's KubernetesCluster has if skein made it.
func (c *controller) annotationFor(status multicluster.ClusterStatus) (key, value string) {
	if status.Secret.Name == "" {
		return v1alpha1.ClusterNamespaceAnnotation, c.opts.Namespace
	}
	return v1alpha1.SecretAnnotation, status.Secret.String()
}

func (c *controller) reconcile(ctx context.Context, _ string, record *v1alpha1.KubernetesCluster) (reconcile.Result, error) {
	select {
	case <-cluster.Of(c.watcher).Synced():
	case <-ctx.Done():
		return reconcile.Result{}, context.Cause(ctx)
	}
	var result reconcile.Result
	listed := goroutine.IsClosed(c.watcher.Listed())
	if _, seen := c.seen.Load(record.Name); !listed && !seen {
		result.RequeueAfter = listedInterval
	}
	err := c.update(ctx, record, listed)
	if apierrors.IsConflict(err) {
		err = nil // The conflicting change triggers another reconcile.
	}
	return result, client.IgnoreNotFound(err)
}

// update takes whether every source of clusters had synced before the call.
func (c *controller) update(ctx context.Context, record *v1alpha1.KubernetesCluster, listed bool) error {
	source, madeForSecret := record.Annotations[v1alpha1.SecretAnnotation]
	madeIn, madeForProvider := record.Annotations[v1alpha1.ClusterNamespaceAnnotation]
	secret, err := toolscache.ParseObjectName(source)
	if err != nil {
		return reconcile.TerminalError(fmt.Errorf("reading the annotation %s: %w", v1alpha1.SecretAnnotation, err))
	}
	if ref := record.Status.SecretRef; !madeForSecret && ref != nil {
		secret.Namespace = ref.Namespace
	}
	if cmp.Or(madeIn, secret.Namespace, record.Status.ClusterNamespace, c.opts.Namespace) != c.opts.Namespace {
		return nil // It belongs to a hub process that reads another namespace.
	}

	before := record.DeepCopy()
	_, seen := c.seen.Load(record.Name)
	status, err := c.watcher.ClusterStatus(record.Name)
	key, value := c.annotationFor(status)
	switch absent := errors.Is(err, multicluster.ErrClusterNotFound); {
	case cluster.Of(c.watcher).Err() != nil:
		return nil //nolint:nilerr // A watcher that is stopping drops its clusters without their having been removed.
	case absent && record.Status.FromProvider() && !seen:
		// Unlike a Secret's absence, this cannot be checked: a removal looks just like a broken file or a forgotten flag.
		setMissing(record)
	case absent && madeForSecret && goesWithSecret(record):
		return c.deleteIfOrphan(ctx, record, secret.AsNamespacedName())
	case absent && !seen && !listed:
		return nil
	case absent && madeForProvider && !edited(record) && len(record.Annotations) == 1:
		return c.delete(ctx, record)
	case absent:
		setUnregistered(record, c.opts.Namespace)
	case err != nil:
		return err
	case (madeForSecret || madeForProvider) && record.Annotations[key] != value:
		delete(record.Annotations, v1alpha1.SecretAnnotation)
		delete(record.Annotations, v1alpha1.ClusterNamespaceAnnotation)
		record.Annotations[key] = value
		return c.hub.GetClient().Update(ctx, record)
	default:
		c.seen.Store(record.Name, true)
		setSource(record, status, c.opts.Namespace)
		setConnectionStatus(record, status)
		c.surveys.latest(record.Name).applyTo(record)
	}
	_, err = kubestatus.ByUpdate(c.hub.GetClient()).Write(ctx, before, record)
	return err
}

// goesWithSecret reports whether a KubernetesCluster is deleted when its Secret is missing. It is not if a user has edited it and its status
// has never named a Secret: it may have been restored before the Secret, and its labels and taints would be lost.
func goesWithSecret(record *v1alpha1.KubernetesCluster) bool {
	return record.Status.SecretRef != nil || !edited(record)
}

func edited(record *v1alpha1.KubernetesCluster) bool {
	return len(record.Labels) > 0 || !reflect.ValueOf(record.Spec).IsZero()
}

// deleteIfOrphan reads the Secret from the server first, since the watcher may not have seen the Secret of a cluster that has just joined.
func (c *controller) deleteIfOrphan(ctx context.Context, record *v1alpha1.KubernetesCluster, key client.ObjectKey) error {
	secret := &corev1.Secret{}
	if err := c.hub.GetAPIReader().Get(ctx, key, secret); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("checking Secret %s: %w", key, err)
	}
	// All Secret conventions are tried, so that a hub configured with fewer than before does not delete objects that users have edited.
	clusters, err := kubeconfig.Read(secret, kubeconfig.Options{Conventions: kubeconfig.Conventions()})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(clusters, func(cluster kubeconfig.Cluster) bool { return cluster.Name == record.Name }) {
		return nil
	}
	return c.delete(ctx, record)
}

func (c *controller) delete(ctx context.Context, record *v1alpha1.KubernetesCluster) error {
	return c.hub.GetClient().Delete(ctx, record, client.Preconditions{UID: &record.UID, ResourceVersion: &record.ResourceVersion})
}
