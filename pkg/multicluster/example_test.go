package multicluster_test

import (
	"context"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/skein/skein/pkg/multicluster"
)

// This runs a plain controller-runtime controller on every cluster, with a narrowed and indexed cache.
func Example() {
	hub, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{})
	if err != nil {
		log.Fatal(err)
	}
	clusters, err := multicluster.NewWatcher(hub, multicluster.Options{
		Namespaces: []string{"skein-system"},
		Cache: multicluster.CacheOptions{
			Scopes: []multicluster.Scope{{Kind: &corev1.Pod{}, Labels: labels.SelectorFromSet(labels.Set{"mesh": "on"})}},
			Indexes: []multicluster.Index{
				multicluster.NewIndex(&corev1.Pod{}, "node", func(pod *corev1.Pod) []string { return []string{pod.Spec.NodeName} }),
			},
		},
	})
	if err != nil {
		log.Fatal(err)
	}

	err = clusters.RegisterClusterSetup("pods", multicluster.ClusterSetupFunc(func(_ context.Context, cluster string, mgr ctrl.Manager) error {
		return ctrl.NewControllerManagedBy(mgr).For(&corev1.Pod{}).Complete(reconcile.Func(func(_ context.Context, req ctrl.Request) (ctrl.Result, error) {
			log.Println(cluster, req)
			return ctrl.Result{}, nil
		}))
	}))
	if err != nil {
		log.Fatal(err)
	}
	if err := hub.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}

// Every replica of a Deployment that runs this serves its share of the clusters.
func ExampleSharding() {
	hub, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{})
	if err != nil {
		log.Fatal(err)
	}
	clusters, err := multicluster.NewWatcher(hub, multicluster.Options{Name: "mesh", Namespaces: []string{"skein-system"}, Sharding: &multicluster.Sharding{}})
	if err != nil {
		log.Fatal(err)
	}
	ctx := ctrl.SetupSignalHandler()
	err = clusters.OnStatusChange(ctx, func(_ context.Context, cluster string) error {
		if status, err := clusters.ClusterStatus(cluster); err == nil {
			log.Printf("%s is with %q", cluster, status.Owner)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := hub.Start(ctx); err != nil {
		log.Fatal(err)
	}
}

// directory is a provider that asks some service for its clusters every minute.
type directory struct {
	list func(context.Context) (map[string]*rest.Config, error)
}

func (directory) String() string { return "the directory" }

func (d directory) Run(ctx context.Context, registry multicluster.Registry) error {
	var last map[string]*rest.Config
	for {
		configs, err := d.list(ctx)
		if err != nil {
			return err
		}
		for name, config := range configs {
			registry.Set(multicluster.Registration{Name: name, Config: config})
		}
		for name := range last {
			if configs[name] == nil {
				registry.Remove(name)
			}
		}
		registry.Synced()
		last = configs
		select {
		case <-time.After(time.Minute):
		case <-ctx.Done():
			return nil
		}
	}
}

// This runs a watcher on a provider of its own, with no hub.
func ExampleProvider() {
	provider := directory{list: func(context.Context) (map[string]*rest.Config, error) {
		config, err := ctrl.GetConfig()
		return map[string]*rest.Config{"current": config}, err
	}}
	clusters, err := multicluster.NewStandalone(multicluster.Options{Providers: []multicluster.Provider{provider}})
	if err != nil {
		log.Fatal(err)
	}
	if err := clusters.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}
