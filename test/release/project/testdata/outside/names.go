package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

// Each line stops compiling if a name that outside programs rely on changes its type.

type (
	service = *corev1.Service
	watcher = *multicluster.Watcher
	loop    = *reconcile.Loop[service]
)

type handler struct{}

func (handler) AddCluster(context.Context, string, manager.Manager) {}
func (handler) RemoveCluster(string)                                {}

var (
	_ [0]struct{} = [len(multicluster.LocalCluster)]struct{}{}

	_ func(manager.Manager, multicluster.Options) (watcher, error) = multicluster.NewWatcher
	_ func(watcher, multicluster.ClusterHandler)                   = watcher.RegisterClusterHandler
	_ func(watcher, string) (manager.Manager, error)               = watcher.Cluster
	_ func(watcher) []string                                       = watcher.ListClusters
	_ func(manager.Manager) multicluster.ClusterWatcher            = multicluster.Single

	_ multicluster.ClusterWatcher        = watcher(nil)
	_ multicluster.ClusterHandler        = handler{}
	_ multicluster.ClusterRemovedHandler = handler{}

	_ = []error{
		multicluster.ErrClusterNotFound, multicluster.ErrClusterNotConnected,
		multicluster.ErrRemoved, multicluster.ErrReplaced, multicluster.ErrHandedOver, multicluster.ErrShutdown,
	}

	_ reconcile.Request = ctrlreconcile.Request{}
	_ reconcile.Result  = ctrlreconcile.Result{}

	_ func(string, multicluster.ClusterWatcher, reconcile.Options) loop                   = reconcile.NewLoop[service]
	_ func(loop, context.Context, reconcile.Hooks[service], ...predicate.Predicate) error = loop.Add

	_ = reconcile.Hooks[service]{
		Reconcile:      func(context.Context, string, service) (reconcile.Result, error) { return reconcile.Result{}, nil },
		Deleted:        func(context.Context, string, reconcile.Request) error { return nil },
		FinalizerName:  "example.com/name",
		Finalize:       func(context.Context, string, service) error { return nil },
		ClusterRemoved: func(context.Context, string) error { return nil },
	}
)
