// Command keyed translates one Service at a time, with pkg/translate at its defaults.
package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/rest"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/skein/skein/pkg/translate"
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
	t := translate.New("mcs", clusters, translate.Options{})
	exports := translate.Watch[*mcs.ServiceExport](t, translate.InputOptions{})
	services := translate.Watch[*corev1.Service](t, translate.InputOptions{})
	namespaces := translate.Watch[*corev1.Namespace](t, translate.InputOptions{})
	slices := translate.Watch[*discoveryv1.EndpointSlice](t, translate.InputOptions{}).Index(func(slice *discoveryv1.EndpointSlice) []translate.Key {
		if key, ok := desired.ServiceOf(slice); ok {
			return []translate.Key{key}
		}
		return nil
	})
	// The handwritten subject runs beside it, and may be first to create an import.
	imports := translate.Write[*mcs.ServiceImport](t, translate.OutputOptions{Overwrite: true})
	importedSlices := translate.Write[*discoveryv1.EndpointSlice](t, translate.OutputOptions{})

	err = t.Each(ctx, exports.Keys(), func(_ context.Context, key translate.Key, run *translate.Run) error {
		var (
			importers, exporters []string
			exported             []*corev1.Service
		)
		for cluster := range namespaces.Named(run, translate.Key{Name: key.Namespace}) {
			importers = append(importers, cluster)
		}
		for source := range exports.Named(run, key) {
			service, found := services.Get(run, source, key)
			if !found {
				continue
			}
			exporters, exported = append(exporters, source), append(exported, service)
			for _, slice := range slices.List(run, source, key) {
				imported := desired.Slice(source, slice)
				for _, cluster := range importers {
					importedSlices.Add(run, cluster, imported, translate.From(source))
				}
			}
		}
		if len(exported) > 0 {
			imported := desired.Import(key, exported)
			for _, cluster := range importers {
				imports.Add(run, cluster, imported, translate.From(exporters...))
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return clusters.Start(ctx)
}
