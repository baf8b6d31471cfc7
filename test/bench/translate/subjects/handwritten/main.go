// Command handwritten is one controller on controller-runtime alone, keyed by Service, with indexes and map functions.
// It does the same job as skein's subjects: it writes what differs, prunes, and undoes drift.
// It is tuned: it caches no managed fields, reads without deep copies, repeats no update while its cache lags, and has 16 workers and no client limit.
package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/skein/skein/test/bench/translate/desired"
	"github.com/skein/skein/test/bench/translate/subject"
)

// The indexes of EndpointSlices, by the name of their Service.
const (
	inputsOf  = "inputs"
	outputsOf = "outputs"
)

func main() { subject.Main(run) }

func run(ctx context.Context, configs map[string]*rest.Config) error {
	scheme, err := desired.Scheme()
	if err != nil {
		return err
	}
	r := &reconciler{}
	loop, err := controller.NewUnmanaged("mcs", controller.Options{Reconciler: r, MaxConcurrentReconciles: 16, Logger: log.Log})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		c, err := cluster.New(configs[name], func(o *cluster.Options) {
			o.Scheme, o.Cache.DefaultTransform, o.Cache.DefaultUnsafeDisableDeepCopy = scheme, strip, new(true)
			o.Cache.ByObject = map[client.Object]cache.ByObject{&discoveryv1.EndpointSlice{}: {Label: desired.ForPeer.Selector()}}
		})
		if err != nil {
			return err
		}
		if err := r.watch(ctx, loop, c); err != nil {
			return err
		}
		r.members = append(r.members, member{name, c.GetClient(), &sync.Map{}})
		group.Go(func() error { return c.Start(ctx) })
	}
	group.Go(func() error { return loop.Start(ctx) })
	return group.Wait()
}

// strip also drops skein's labels and annotations from the ServiceImports, which the subjects share, so that they do not count toward its heap.
func strip(cached any) (any, error) {
	if obj, ok := cached.(client.Object); ok {
		obj.SetManagedFields(nil)
		if desired.IsOutput(obj) {
			own := map[string]string{}
			for key, value := range obj.GetLabels() {
				if !strings.Contains(key, "skein.dev/") {
					own[key] = value
				}
			}
			obj.SetLabels(own)
			obj.SetAnnotations(nil)
		}
	}
	return cached, nil
}

func (r *reconciler) watch(ctx context.Context, loop controller.Controller, c cluster.Cluster) error {
	index := func(name, label string) error {
		return c.GetFieldIndexer().IndexField(ctx, &discoveryv1.EndpointSlice{}, name, func(slice client.Object) []string {
			if service, ok := slice.GetLabels()[label]; ok {
				return []string{service}
			}
			return nil
		})
	}
	watch := func(kind client.Object, enqueue handler.EventHandler) error {
		return loop.Watch(source.Kind(c.GetCache(), kind, enqueue))
	}
	return errors.Join(
		index(inputsOf, discoveryv1.LabelServiceName), index(outputsOf, mcs.LabelServiceName),
		watch(&mcs.ServiceExport{}, &handler.EnqueueRequestForObject{}),
		watch(&mcs.ServiceImport{}, &handler.EnqueueRequestForObject{}),
		watch(&corev1.Service{}, &handler.EnqueueRequestForObject{}),
		watch(&discoveryv1.EndpointSlice{}, handler.EnqueueRequestsFromMapFunc(serviceOfSlice)),
		watch(&corev1.Namespace{}, handler.EnqueueRequestsFromMapFunc(r.exportsIn)),
	)
}

func serviceOfSlice(_ context.Context, slice client.Object) []reconcile.Request {
	for _, label := range []string{discoveryv1.LabelServiceName, mcs.LabelServiceName} {
		if name, ok := slice.GetLabels()[label]; ok {
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: slice.GetNamespace(), Name: name}}}
		}
	}
	return nil
}

func (r *reconciler) exportsIn(ctx context.Context, namespace client.Object) (requests []reconcile.Request) {
	for _, m := range r.members {
		var exports mcs.ServiceExportList
		if err := m.List(ctx, &exports, client.InNamespace(namespace.GetName())); err != nil {
			log.Log.Error(err, "listing ServiceExports", "cluster", m.name)
		}
		for n := range exports.Items {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&exports.Items[n])})
		}
	}
	return requests
}
