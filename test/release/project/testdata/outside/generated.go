package main

import (
	"context"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"example.com/outside/gen/controller"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

//go:generate skein gen --package k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1 --kinds CustomResourceDefinition --out gen

type crd = v1beta1.CustomResourceDefinition

// The generated names that are fixed, written out.
type (
	reconciler interface {
		ReconcileCustomResourceDefinition(obj *crd) (reconcile.Result, error)
	}
	deletionReconciler interface {
		ReconcileCustomResourceDefinitionDeletion(req reconcile.Request) error
	}
	finalizer interface {
		reconciler
		CustomResourceDefinitionFinalizerName() string
		FinalizeCustomResourceDefinition(obj *crd) error
	}
	reconcileLoop interface {
		RunCustomResourceDefinitionReconciler(ctx context.Context, rec controller.CustomResourceDefinitionReconciler, predicates ...predicate.Predicate) error
	}
	eventHandler interface {
		CreateCustomResourceDefinition(obj *crd) error
		UpdateCustomResourceDefinition(old, updated *crd) error
		DeleteCustomResourceDefinition(obj *crd) error
		GenericCustomResourceDefinition(obj *crd) error
	}
	eventWatcher interface {
		AddEventHandler(ctx context.Context, h controller.CustomResourceDefinitionEventHandler, predicates ...predicate.Predicate) error
	}
	fleetReconciler interface {
		ReconcileCustomResourceDefinition(clusterName string, obj *crd) (reconcile.Result, error)
	}
	fleetDeletionReconciler interface {
		ReconcileCustomResourceDefinitionDeletion(clusterName string, req reconcile.Request) error
	}
	fleetFinalizer interface {
		fleetReconciler
		CustomResourceDefinitionFinalizerName() string
		FinalizeCustomResourceDefinition(clusterName string, obj *crd) error
	}
	fleetLoop interface {
		AddMulticlusterCustomResourceDefinitionReconciler(ctx context.Context, rec controller.MulticlusterCustomResourceDefinitionReconciler, predicates ...predicate.Predicate)
	}
)

// One pointer converts to another only if the two interfaces have exactly the same methods.
var (
	_ = (*reconciler)((*controller.CustomResourceDefinitionReconciler)(nil))
	_ = (*deletionReconciler)((*controller.CustomResourceDefinitionDeletionReconciler)(nil))
	_ = (*finalizer)((*controller.CustomResourceDefinitionFinalizer)(nil))
	_ = (*reconcileLoop)((*controller.CustomResourceDefinitionReconcileLoop)(nil))
	_ = (*eventHandler)((*controller.CustomResourceDefinitionEventHandler)(nil))
	_ = (*eventWatcher)((*controller.CustomResourceDefinitionEventWatcher)(nil))
	_ = (*fleetReconciler)((*controller.MulticlusterCustomResourceDefinitionReconciler)(nil))
	_ = (*fleetDeletionReconciler)((*controller.MulticlusterCustomResourceDefinitionDeletionReconciler)(nil))
	_ = (*fleetFinalizer)((*controller.MulticlusterCustomResourceDefinitionFinalizer)(nil))
	_ = (*fleetLoop)((*controller.MulticlusterCustomResourceDefinitionReconcileLoop)(nil))

	_ func(string, manager.Manager, reconcile.Options) controller.CustomResourceDefinitionReconcileLoop                         = controller.NewCustomResourceDefinitionReconcileLoop
	_ func(string, manager.Manager) controller.CustomResourceDefinitionEventWatcher                                             = controller.NewCustomResourceDefinitionEventWatcher
	_ func(string, multicluster.ClusterWatcher, reconcile.Options) controller.MulticlusterCustomResourceDefinitionReconcileLoop = controller.NewMulticlusterCustomResourceDefinitionReconcileLoop

	_ interface {
		reconciler
		deletionReconciler
	} = (*controller.CustomResourceDefinitionReconcilerFuncs)(&struct {
		OnReconcileCustomResourceDefinition         func(*crd) (reconcile.Result, error)
		OnReconcileCustomResourceDefinitionDeletion func(reconcile.Request) error
	}{})
	_ interface {
		fleetReconciler
		fleetDeletionReconciler
	} = (*controller.MulticlusterCustomResourceDefinitionReconcilerFuncs)(&struct {
		OnReconcileCustomResourceDefinition         func(string, *crd) (reconcile.Result, error)
		OnReconcileCustomResourceDefinitionDeletion func(string, reconcile.Request) error
	}{})
	_ eventHandler = (*controller.CustomResourceDefinitionEventHandlerFuncs)(&struct {
		OnCreate            func(*crd) error
		OnUpdate            func(_, _ *crd) error
		OnDelete, OnGeneric func(*crd) error
	}{})
)
