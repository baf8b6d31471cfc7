package policy_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/test/internal/await"
)

const (
	benchTemplates = 1000
	// benchWriters is how many requests the plain client has under way on each member, as the controller has.
	benchWriters = 8
)

// BenchmarkPropagation times a policy's creation until its templates are on three members, beside a plain client's applies of the same objects.
// A second baseline also creates a Placement for each template, as the controller must before it writes a copy.
func BenchmarkPropagation(b *testing.B) {
	for kind, template := range map[string]func(name string) string{
		"Deployment": func(name string) string { return deployment(name, 3, "resources: {requests: {cpu: 100m}}") },
		"ConfigMap":  func(name string) string { return configMap(name, "1") },
	} {
		b.Run(kind, func(b *testing.B) {
			var plain, withPlacement, skein time.Duration
			for b.Loop() {
				r := newRig(b)
				var documents []string
				for n := range benchTemplates {
					documents = append(documents, template(fmt.Sprint("template-", n)))
				}
				r.hub.apply(documents...)
				templates := r.hub.list(kind)
				plain += r.timeArrival(kind, r.namespace+"-plain", func() { r.applyPlainly(templates.Items, r.namespace+"-plain") })
				skein += r.timeArrival(kind, r.namespace, func() { r.hub.apply(propagation("p", "placement: {$ours}", kind)) })

				// The next round starts from a controller that holds nothing of this one.
				require.NoError(b, controller.Stop(os.Interrupt))
				stored := r.hub.list("Placement").Items[0]
				r.hub.apply(namespace(r.namespace + "-placed"))
				withPlacement += r.timeArrival(kind, r.namespace+"-placed", func() { r.placePlainly(templates.Items, &stored, r.namespace+"-placed") })
				require.NoError(b, r.hub.Client().DeleteAllOf(b.Context(), r.hub.named("Placement"), client.InNamespace(r.namespace+"-placed")))
				r.forget(kind)
				require.NoError(b, controller.Start())
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(plain.Seconds()/float64(b.N), "plain-s")
			b.ReportMetric(withPlacement.Seconds()/float64(b.N), "with-placement-s")
			b.ReportMetric(skein.Seconds()/float64(b.N), "skein-s")
			b.ReportMetric(float64(skein)/float64(plain), "ratio")
			b.ReportMetric(float64(skein)/float64(withPlacement), "ratio-with-placement")
		})
	}
}

func (p place) list(kind string) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(apiVersionOf(kind))
	list.SetKind(kind + "List")
	require.NoError(p.r, p.Client().List(p.r.Context(), list, client.InNamespace(p.r.namespace)))
	return list
}

// timeArrival returns how long after the call of write each member had all templates.
func (r *rig) timeArrival(kind, inNamespace string, write func()) time.Duration {
	arrived := make(chan struct{}, len(r.members()))
	for _, member := range r.members() {
		member.apply(namespace(inNamespace))
		list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: apiVersionOf(kind), Kind: kind + "List"}}
		require.NoError(r, member.Client().List(r.Context(), list, client.InNamespace(inNamespace)))
		stream, err := member.Client().Watch(r.Context(), list, &client.ListOptions{Namespace: inNamespace, Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}})
		require.NoError(r, err)
		defer stream.Stop()
		go func() {
			count := 0
			for event := range stream.ResultChan() {
				if event.Type == watch.Added {
					if count++; count == benchTemplates {
						arrived <- struct{}{}
					}
				}
			}
		}()
	}
	began := time.Now()
	write()
	for range r.members() {
		await.Value(r, arrived)
	}
	return time.Since(began)
}

// applyPlainly goes through the proxies, as the controller does.
func (r *rig) applyPlainly(templates []unstructured.Unstructured, inNamespace string) {
	var members errgroup.Group
	for _, member := range r.members() {
		direct, err := client.New(member.ProxyConfig(), client.Options{})
		require.NoError(r, err)
		members.Go(func() error {
			var writers errgroup.Group
			writers.SetLimit(benchWriters)
			for _, template := range templates {
				writers.Go(func() error {
					obj := kinds.Strip(&template)
					obj.SetNamespace(inNamespace)
					return direct.Apply(r.Context(), client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("plain"), client.ForceOwnership)
				})
			}
			return writers.Wait()
		})
	}
	require.NoError(r, members.Wait())
}

// placePlainly is applyPlainly with the creation of a Placement for each template. It does not wait for one before it applies the copies.
func (r *rig) placePlainly(templates []unstructured.Unstructured, like *unstructured.Unstructured, inNamespace string) {
	direct, err := client.New(r.hub.ProxyConfig(), client.Options{})
	require.NoError(r, err)
	var all errgroup.Group
	all.Go(func() error {
		var writers errgroup.Group
		writers.SetLimit(benchWriters)
		for _, template := range templates {
			writers.Go(func() error {
				obj := kinds.Strip(like)
				obj.Object["status"] = like.Object["status"]
				obj.SetNamespace(inNamespace)
				obj.SetName(template.GetName())
				return direct.Create(r.Context(), obj, client.FieldOwner("plain"))
			})
		}
		return writers.Wait()
	})
	r.applyPlainly(templates, inNamespace)
	require.NoError(r, all.Wait())
}

func (r *rig) forget(kind string) {
	r.hub.delete("PropagationPolicy/p")
	for _, record := range r.hub.list("Placement").Items {
		r.hub.patch("Placement/"+record.GetName(), `{"metadata":{"finalizers":null}}`)
	}
	require.NoError(r, r.hub.Client().DeleteAllOf(r.Context(), r.hub.named("Placement"), client.InNamespace(r.namespace)))
	for _, p := range append(r.members(), r.hub) {
		require.NoError(r, p.Client().DeleteAllOf(r.Context(), p.named(kind), client.InNamespace(r.namespace)))
	}
	for _, member := range r.members() {
		member.leave()
	}
}
