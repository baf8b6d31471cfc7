// Package inventory keeps a KubernetesCluster, and its status, for every cluster of a watcher.
package inventory

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	kubestatus "github.com/skein/skein/internal/kube/status"
	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

const workers = 4

// Options configure the controller.
type Options struct {
	// Namespace is where the watcher reads its Secrets.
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
}

// Add runs the controller with hub, until ctx ends. resurvey makes it read a cluster's version, kinds and capacity again at once.
func Add(ctx context.Context, hub manager.Manager, watcher *multicluster.Watcher, opts Options) (resurvey func(cluster string), err error) {
	c := &controller{opts: opts, hub: hub, watcher: watcher}
	c.surveys = &poller{interval: opts.Interval, changed: c.enqueue, clusters: map[string]*clusterState{}}
	c.loop = reconcile.NewLoop[*v1alpha1.KubernetesCluster]("inventory", multicluster.Single(hub), reconcile.Options{Workers: workers})
	return c.surveys.pollNow, errors.Join(
		c.loop.Add(ctx, reconcile.Hooks[*v1alpha1.KubernetesCluster]{
			Reconcile: c.reconcile,
			Deleted:   func(ctx context.Context, _ string, req reconcile.Request) error { return c.ensureRecord(ctx, req.Name) },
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
	record := &v1alpha1.KubernetesCluster{ObjectMeta: metav1.ObjectMeta{
		Name: cluster, Annotations: map[string]string{v1alpha1.SecretAnnotation: status.Secret.String()},
	}}
	if err = c.hub.GetClient().Get(ctx, client.ObjectKeyFromObject(record), &v1alpha1.KubernetesCluster{}); apierrors.IsNotFound(err) {
		err = client.IgnoreAlreadyExists(c.hub.GetClient().Create(ctx, record))
	}
	if err != nil {
		return fmt.Errorf("making the KubernetesCluster %s: %w", cluster, err)
	}
	return nil
}

func (c *controller) reconcile(ctx context.Context, _ string, record *v1alpha1.KubernetesCluster) (reconcile.Result, error) {
	select {
	case <-c.watcher.Listed():
	case <-ctx.Done():
		return reconcile.Result{}, context.Cause(ctx)
	}
	err := c.update(ctx, record)
	if apierrors.IsConflict(err) {
		err = nil // The conflicting change triggers another reconcile.
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

func (c *controller) update(ctx context.Context, record *v1alpha1.KubernetesCluster) error {
	source, madeBySkein := record.Annotations[v1alpha1.SecretAnnotation]
	secret, err := toolscache.ParseObjectName(source)
	if err != nil {
		return reconcile.TerminalError(fmt.Errorf("reading the annotation %s: %w", v1alpha1.SecretAnnotation, err))
	}
	if ref := record.Status.SecretRef; !madeBySkein && ref != nil {
		secret.Namespace = ref.Namespace
	}
	if secret.Namespace != "" && secret.Namespace != c.opts.Namespace {
		return nil // It belongs to a hub process that reads another namespace.
	}

	before := record.DeepCopy()
	status, err := c.watcher.ClusterStatus(record.Name)
	switch {
	case errors.Is(err, multicluster.ErrClusterNotFound) && madeBySkein && goesWithSecret(record):
		return c.deleteIfOrphan(ctx, record, secret.AsNamespacedName())
	case errors.Is(err, multicluster.ErrClusterNotFound):
		setUnregistered(record, c.opts.Namespace)
	case err != nil:
		return err
	case madeBySkein && source != status.Secret.String():
		record.Annotations[v1alpha1.SecretAnnotation] = status.Secret.String()
		return c.hub.GetClient().Update(ctx, record)
	default:
		setConnectionStatus(record, status)
		c.surveys.latest(record.Name).applyTo(record)
	}
	_, err = kubestatus.ByUpdate(c.hub.GetClient()).Write(ctx, before, record)
	return err
}

// goesWithSecret reports whether a KubernetesCluster is deleted when its Secret is missing. It is not if a user has edited it and its status
// has never named a Secret: it may have been restored before the Secret, and its labels and taints would be lost.
func goesWithSecret(record *v1alpha1.KubernetesCluster) bool {
	return record.Status.SecretRef != nil || len(record.Labels) == 0 && reflect.ValueOf(record.Spec).IsZero()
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
	return c.hub.GetClient().Delete(ctx, record, client.Preconditions{UID: &record.UID, ResourceVersion: &record.ResourceVersion})
}
