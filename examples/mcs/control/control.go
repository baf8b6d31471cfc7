// Package control is a controller for the Multi-Cluster Services API (KEP-1645), as one keyed translation.
// The key is a Service's namespace and name, which mean the same in every cluster.
package control

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/translate"
)

type controller struct {
	exports    *translate.Input[*mcs.ServiceExport]
	services   *translate.Input[*corev1.Service]
	namespaces *translate.Input[*corev1.Namespace]
	slices     *translate.Index[*discoveryv1.EndpointSlice]

	imports         *translate.Output[*mcs.ServiceImport]
	derivedServices *translate.Output[*corev1.Service]
	importedSlices  *translate.Output[*discoveryv1.EndpointSlice]
}

// Add runs the controller until ctx ends. The watcher's scheme needs the MCS kinds.
func Add(ctx context.Context, clusters multicluster.ClusterWatcher) (*translate.Translation, error) {
	t := translate.New("mcs", clusters, translate.Options{})
	c := controller{
		exports:    translate.Watch[*mcs.ServiceExport](t, translate.InputOptions{}),
		services:   translate.Watch[*corev1.Service](t, translate.InputOptions{}),
		namespaces: translate.Watch[*corev1.Namespace](t, translate.InputOptions{}),
		slices:     translate.Watch[*discoveryv1.EndpointSlice](t, translate.InputOptions{}).Index(serviceOf),

		imports: translate.Write[*mcs.ServiceImport](t, translate.OutputOptions{Status: true}),
		// A Service cannot become headless or change its IP family, nor a slice its address type.
		derivedServices: translate.Write[*corev1.Service](t, translate.OutputOptions{Recreate: true}),
		importedSlices:  translate.Write[*discoveryv1.EndpointSlice](t, translate.OutputOptions{Recreate: true}),
	}
	return t, t.Each(ctx, c.exports.Keys(), c.translate)
}

func serviceOf(slice *discoveryv1.EndpointSlice) []translate.Key {
	if name, ok := slice.Labels[discoveryv1.LabelServiceName]; ok {
		return []translate.Key{{Namespace: slice.Namespace, Name: name}}
	}
	return nil
}

// translate runs for each name that has a ServiceExport, and again when something that it read changes.
// What it no longer adds is pruned.
func (c controller) translate(_ context.Context, key translate.Key, run *translate.Run) error {
	var valid []export
	for cluster, serviceExport := range c.exports.Named(run, key) {
		service, found := c.services.Get(run, cluster, key)
		if e := (export{serviceExport, cluster, service}); e.validate(found) {
			valid = append(valid, e)
		} else {
			c.exports.SetStatus(run, cluster, serviceExport)
		}
	}
	if len(valid) == 0 {
		return nil
	}

	// Where the exports disagree, the oldest wins.
	slices.SortStableFunc(valid, func(a, b export) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	c.importEverywhere(run, key, valid)

	conflicts := conflictsAmong(valid)
	unwritten, tried := run.Errors()
	for _, e := range valid {
		e.setConflict(conflicts, valid[0].cluster)
		if tried {
			e.setReady(unwritten)
		}
		c.exports.SetStatus(run, e.cluster, e.ServiceExport)
	}
	return nil
}

// importEverywhere gives each cluster that has the namespace a ServiceImport, a Service for its IPs, and the exporters' endpoints.
func (c controller) importEverywhere(run *translate.Run, key translate.Key, exports []export) {
	var importers, exporters []string
	for cluster, namespace := range c.namespaces.Named(run, translate.Key{Name: key.Namespace}) {
		if namespace.DeletionTimestamp == nil {
			importers = append(importers, cluster)
		}
	}
	for _, e := range exports {
		exporters = append(exporters, e.cluster)
		for _, slice := range c.slices.List(run, e.cluster, key) {
			for _, cluster := range importers {
				c.importedSlices.Add(run, cluster, importedSlice(key, slice, e.cluster, cluster), translate.From(e.cluster))
			}
		}
	}

	// From keeps an output as it is while one of those clusters is unread, as after a restart during an outage.
	from := translate.From(exporters...)
	for _, cluster := range importers {
		imported := serviceImport(key, exports)
		derived := derivedService(imported)
		c.derivedServices.Add(run, cluster, derived, from)
		// Each cluster allocates its own IPs, one for each family. The key runs again when the Service has them.
		switch stored, found := c.derivedServices.Get(run, cluster, client.ObjectKeyFromObject(derived)); {
		case isHeadless(derived):
		case found && !isHeadless(stored):
			imported.Spec.IPs, imported.Spec.IPFamilies = stored.Spec.ClusterIPs, stored.Spec.IPFamilies
		default:
			imported.Spec.IPFamilies = nil
		}
		c.imports.Add(run, cluster, imported, from)
	}
}
