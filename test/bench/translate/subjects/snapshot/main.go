// Command snapshot translates the whole fleet after each change, with contrib/input and contrib/output at their defaults.
package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/skein/skein/contrib/ezkube"
	"github.com/skein/skein/contrib/input"
	"github.com/skein/skein/contrib/output"
	"github.com/skein/skein/contrib/sets"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
	"github.com/skein/skein/test/bench/translate/desired"
	"github.com/skein/skein/test/bench/translate/subject"
	"github.com/skein/skein/test/bench/translate/watcher"
)

func main() { subject.Main(run) }

func run(ctx context.Context, configs map[string]*rest.Config) error {
	clusters, err := watcher.New(configs)
	if err != nil {
		return err
	}
	sliceKind, importKind := sets.KindOf[*discoveryv1.EndpointSlice](discoveryv1.SchemeGroupVersion), sets.KindOf[*mcs.ServiceImport](mcs.SchemeGroupVersion)
	// The outputs are inputs too, so that drift is undone, as the other subjects do.
	source := input.NewSource("mcs", clusters, sliceKind, importKind, sets.KindOf[*mcs.ServiceExport](mcs.SchemeGroupVersion),
		sets.KindOf[*corev1.Service](corev1.SchemeGroupVersion), sets.KindOf[*corev1.Namespace](corev1.SchemeGroupVersion))
	applier := output.NewApplier(multicluster.NewClient(clusters))
	err = input.Reconcile(ctx, func(ctx context.Context) (reconcile.Result, error) {
		in, err := source.Snapshot(ctx, "mcs")
		if err != nil {
			return reconcile.Result{}, err
		}
		builder := output.NewBuilder("mcs", importKind, sliceKind)
		translate(in, builder)
		out, err := builder.Build(desired.Owner())
		if err != nil {
			return reconcile.Result{}, err
		}
		// It takes over what the subject before it wrote.
		_, err = out.ApplyMultiCluster(ctx, applier, output.OutputOpts{Inputs: []output.Input{in}, Overwrite: true})
		return reconcile.Result{}, err
	}, input.ReconcileOptions{}, source)
	if err != nil {
		return err
	}
	return clusters.Start(ctx)
}

type serviceID struct {
	cluster string
	key     types.NamespacedName
}

func idOf(obj client.Object) serviceID {
	return serviceID{ezkube.GetClusterName(obj), client.ObjectKeyFromObject(obj)}
}

// translate reads with All, which copies nothing.
func translate(in *input.Snapshot, out *output.Builder) {
	importers := map[string][]string{}
	for namespace := range input.Get[*corev1.Namespace](in).All() {
		importers[namespace.Name] = append(importers[namespace.Name], ezkube.GetClusterName(namespace))
	}
	exports := map[serviceID]bool{}
	for export := range input.Get[*mcs.ServiceExport](in).All() {
		exports[idOf(export)] = true
	}
	exported, services := map[serviceID]bool{}, map[types.NamespacedName][]*corev1.Service{}
	for service := range input.Get[*corev1.Service](in).All() {
		if id := idOf(service); exports[id] {
			exported[id], services[id.key] = true, append(services[id.key], service)
		}
	}
	for key, each := range services {
		for _, cluster := range importers[key.Namespace] {
			insert(out, cluster, desired.Import(key, each))
		}
	}
	for slice := range input.Get[*discoveryv1.EndpointSlice](in).All() {
		source := ezkube.GetClusterName(slice)
		if key, ok := desired.ServiceOf(slice); ok && exported[serviceID{source, key}] {
			for _, cluster := range importers[key.Namespace] {
				insert(out, cluster, desired.Slice(source, slice))
			}
		}
	}
}

func insert[T client.Object](out *output.Builder, cluster string, obj T) {
	ezkube.SetClusterName(obj, cluster)
	output.Get[T](out).Insert(obj)
}
