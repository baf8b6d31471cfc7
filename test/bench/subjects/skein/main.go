// Command skein runs the benchmark's workload on skein, at its defaults.
package main

import (
	"context"
	"errors"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	benchv1 "github.com/skein/skein/test/bench/internal/api/v1"
	"github.com/skein/skein/test/bench/internal/protocol"
	"github.com/skein/skein/test/bench/internal/subject"
)

func main() {
	if err := subject.Serve(signals.SetupSignalHandler(), build); err != nil {
		log.Fatal(err)
	}
}

func build(ctx context.Context, config *rest.Config, setup protocol.Setup, hook subject.Hook) (subject.Controllers, error) {
	scheme, err := subject.Scheme(setup.Form)
	if err != nil {
		return subject.Controllers{}, err
	}
	options := manager.Options{Scheme: scheme}
	options.Metrics.BindAddress = "0"
	hub, err := manager.New(config, options)
	if err != nil {
		return subject.Controllers{}, err
	}
	clusters, err := multicluster.NewWatcher(hub, multicluster.Options{Namespaces: []string{setup.Namespace}})
	if err != nil {
		return subject.Controllers{}, err
	}
	synced := func(context.Context) (bool, error) {
		return clusters.Ready() == nil && syncedClusters(clusters.Status()) == setup.Clusters, nil
	}
	return subject.Controllers{Run: hub.Start, Synced: synced}, addLoops(ctx, setup.Form, clusters, hook)
}

func addLoops(ctx context.Context, form protocol.Form, clusters *multicluster.Watcher, hook subject.Hook) error {
	var defaults reconcile.Options
	switch form {
	case protocol.BuiltIn:
		return addLoop[*appsv1.Deployment](ctx, "deployments", clusters, defaults, hook)
	case protocol.Custom:
		return addLoop[*benchv1.App](ctx, "apps", clusters, defaults, hook)
	case protocol.Protobuf:
		return addLoop[*benchv1.ProtoApp](ctx, "protoapps", clusters, defaults, hook)
	case protocol.Unstructured:
		return addLoop[*unstructured.Unstructured](ctx, "apps", clusters, reconcile.Options{GVK: form.Kind()}, hook)
	default:
		return errors.Join(
			addLoop[*appsv1.Deployment](ctx, "deployments", clusters, defaults, hook),
			addLoop[*corev1.Service](ctx, "services", clusters, defaults, hook),
			addLoop[*corev1.Pod](ctx, "pods", clusters, defaults, hook),
		)
	}
}

func addLoop[T client.Object](ctx context.Context, name string, clusters *multicluster.Watcher, options reconcile.Options, hook subject.Hook) error {
	return reconcile.NewLoop[T](name, clusters, options).Add(ctx, reconcile.Hooks[T]{
		Reconcile: func(ctx context.Context, cluster string, obj T) (reconcile.Result, error) {
			hook(ctx, cluster, obj)
			return reconcile.Result{}, nil
		},
	})
}

func syncedClusters(status multicluster.Status) (count int) {
	for _, cluster := range status.Clusters {
		if cluster.State == multicluster.StateReady && len(cluster.Pending) == 0 {
			count++
		}
	}
	return count
}
