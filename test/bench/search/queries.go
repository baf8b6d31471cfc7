package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/app/search/server"
	"github.com/skein/skein/test/bench/internal/harness"
)

const appLabel = "app.kubernetes.io/name"

// query is one that both sides can answer. Clusters cannot select by text, so for that they send all Pods.
type query struct {
	name, labels, image string
	json                bool
	rounds              int
	bound               float64
}

func (f *fleet) measureQueries(ctx context.Context, results *table) error {
	var sample corev1.PodList
	if err := f.serverOf(0).Client().List(ctx, &sample, client.InNamespace(f.namespaceOf(0))); err != nil {
		return err
	}
	var apps []string
	for _, pod := range sample.Items {
		apps = append(apps, pod.Labels[appLabel])
	}
	apps = slices.Compact(apps)
	members, err := f.memberClients()
	if err != nil {
		return err
	}
	api, err := f.searchClient(ctx)
	if err != nil {
		return err
	}

	for _, q := range []query{
		{name: "A label that no Pod has", labels: appLabel + "=none", rounds: 101},
		{name: "One app's label", labels: appLabel + "=" + apps[0], rounds: 101, bound: 20},
		{name: "The same, with search answering in JSON", labels: appLabel + "=" + apps[0], json: true, rounds: 101},
		{name: "Ten apps' labels", labels: fmt.Sprintf("%s in (%s)", appLabel, strings.Join(apps[:min(len(apps), 10)], ",")), rounds: 51},
		{name: "One image, as text", image: sample.Items[0].Spec.Containers[0].Image, rounds: 3},
	} {
		var searched, asked []time.Duration
		var found, expected int
		for range q.rounds + 1 {
			one, searchErr := timed(func() (err error) { found, err = q.search(ctx, api); return err })
			other, askErr := timed(func() (err error) { expected, err = q.askEach(ctx, members); return err })
			if err := errors.Join(searchErr, askErr); err != nil {
				return err
			}
			if found != expected {
				return fmt.Errorf("%s: search has found %d Pods, and the clusters have %d", q.name, found, expected)
			}
			searched, asked = append(searched, one), append(asked, other)
		}
		// The first round opens the connections.
		results.add(fmt.Sprintf("%s: %d Pods", q.name, found), "%.1f ms", 1e3*median(searched[1:]).Seconds(), 1e3*median(asked[1:]).Seconds(), q.bound)
	}
	return nil
}

func (f *fleet) memberClients() (members []typedcorev1.PodInterface, err error) {
	for n := range f.clusters {
		config := harness.Confined(f.serverOf(n), fmt.Sprint("asked-", n), f.namespaceOf(n))
		config.ContentType = runtime.ContentTypeProtobuf
		member, err := typedcorev1.NewForConfig(config)
		if err != nil {
			return nil, err
		}
		members = append(members, member.Pods(f.namespaceOf(n)))
	}
	return members, nil
}

func (f *fleet) searchClient(ctx context.Context) (rest.Interface, error) {
	address, authority, err := server.Find(ctx, f.Hub.Client(), f.Namespace)
	if err != nil {
		return nil, err
	}
	config := f.Hub.Config()
	config.Host, config.CAData, config.QPS = address+server.Path, authority, -1
	typed, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return typed.RESTClient(), nil
}

// search decodes the Pods, as asking the clusters does.
func (q query) search(ctx context.Context, api rest.Interface) (int, error) {
	var pods corev1.PodList
	err := api.Get().UseProtobufAsDefaultIfPreferred(!q.json).Resource("pods").Param("labelSelector", q.labels).Param(server.TextParameter, q.image).Do(ctx).Into(&pods)
	return len(pods.Items), err
}

// askEach lets the servers answer from their watch caches, which is their fastest way.
func (q query) askEach(ctx context.Context, members []typedcorev1.PodInterface) (int, error) {
	var found atomic.Int64
	err := harness.InParallel(ctx, len(members), len(members), func(ctx context.Context, n int) error {
		pods, err := members[n].List(ctx, metav1.ListOptions{LabelSelector: q.labels, ResourceVersion: "0"})
		if err != nil {
			return err
		}
		for _, pod := range pods.Items {
			if q.image == "" || pod.Spec.Containers[0].Image == q.image {
				found.Add(1)
			}
		}
		return nil
	})
	return int(found.Load()), err
}
