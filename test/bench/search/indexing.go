package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"net/http"
	"slices"
	"time"

	official "github.com/opensearch-project/opensearch-go/v4"
	"github.com/opensearch-project/opensearch-go/v4/opensearchapi"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/app/search/index"
	"github.com/skein/skein/test/bench/internal/harness"
	"github.com/skein/skein/test/internal/opensearch"
)

const (
	hubID = "bench"
	// sampling is the share of the objects that are sent singly: all would take minutes.
	sampling    = 10
	indexRounds = 3
)

// single is one request of Karmada's.
type single struct {
	index, id string
	document  []byte
}

func (f *fleet) measureIndexing(ctx context.Context, hub *searchHub, results *table) (err error) {
	backend, err := opensearch.New(ctx, "-Xms1g -Xmx1g")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, backend.Close()) }()
	direct, err := opensearchapi.NewClient(opensearchapi.Config{Client: official.Config{
		Context: ctx, Addresses: []string{backend.URL}, Transport: &http.Transport{MaxIdleConnsPerHost: f.clusters},
	}})
	if err != nil {
		return err
	}
	singles, err := sampleSingles(ctx, hub.catalog)
	if err := errors.Join(err, f.Hub.Client().Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: hubID}})); err != nil {
		return err
	}

	var bulk, serial, parallel []time.Duration
	for round := range indexRounds + 1 {
		all, err := f.indexAll(ctx, hub.registry, backend.URL, direct)
		if err != nil {
			return err
		}
		one, serialErr := timed(func() error { return sendSingly(ctx, direct, singles, 1, fmt.Sprint("serial", round)) })
		many, parallelErr := timed(func() error { return sendSingly(ctx, direct, singles, f.clusters, fmt.Sprint("parallel", round)) })
		if err := errors.Join(serialErr, parallelErr, f.forgetIndexes(ctx, hub.registry, direct)); err != nil {
			return err
		}
		log.Printf("Round %d: skein %v, singly %v, singly in parallel %v", round, all, one*sampling, many*sampling)
		bulk, serial, parallel = append(bulk, all), append(serial, one*sampling), append(parallel, many*sampling)
	}
	// The first round warms the JVM up. There is no bound, since OpenSearch sets the pace.
	results.add("Indexing all, against one request after another", "%.1f s", median(bulk[1:]).Seconds(), median(serial[1:]).Seconds(), 0)
	results.add("The same, against one at a time for each cluster", "%.1f s", median(bulk[1:]).Seconds(), median(parallel[1:]).Seconds(), 0)
	return nil
}

// indexAll takes the time from the registry's edit until it is ready.
func (f *fleet) indexAll(ctx context.Context, registry *search.ResourceRegistry, address string, direct *opensearchapi.Client) (time.Duration, error) {
	before := registry.DeepCopy()
	registry.Spec.BackendStore = &search.BackendStore{OpenSearch: &search.OpenSearch{
		Addresses: []string{address}, SecretRef: search.SecretReference{Namespace: f.Namespace, Name: hubID},
	}}
	took, err := timed(func() error {
		return errors.Join(f.Hub.Client().Patch(ctx, registry, client.MergeFrom(before)), f.awaitReady(ctx, registry))
	})
	if err != nil {
		return 0, err
	}
	if _, err := direct.Indices.Refresh(ctx, nil); err != nil {
		return 0, err
	}
	counted, err := direct.Indices.Count(ctx, &opensearchapi.IndicesCountReq{Indices: []string{"kubernetes-*"}})
	if err == nil && counted.Count != f.total() {
		err = fmt.Errorf("the registry is ready with %d of %d documents", counted.Count, f.total())
	}
	return took, err
}

// forgetIndexes deletes the indexes directly, so that the next round needs no purge.
func (f *fleet) forgetIndexes(ctx context.Context, registry *search.ResourceRegistry, direct *opensearchapi.Client) error {
	before := registry.DeepCopy()
	registry.Spec.BackendStore = nil
	if err := f.Hub.Client().Patch(ctx, registry, client.MergeFrom(before)); err != nil {
		return err
	}
	if _, err := direct.Indices.Delete(ctx, opensearchapi.IndicesDeleteReq{Indices: []string{"kubernetes-*"}}); err != nil {
		return err
	}
	return await(ctx, func(ctx context.Context) (bool, error) {
		err := f.awaitReady(ctx, registry)
		return len(registry.Finalizers) == 0, err
	})
}

// sampleSingles encodes beforehand, and leaves out the fields that skein adds. Both favour this side.
func sampleSingles(ctx context.Context, objects *catalog.Catalog) (singles []single, err error) {
	n := 0
	for _, kind := range objects.Selected() {
		view, err := kind.View(&catalog.Query{})
		if err != nil {
			return nil, err
		}
		target := index.Target{Hub: hubID, GVK: kind.GVK}
		for hit := range view.Hits(ctx, catalog.Position{}) {
			if n++; n%sampling != 0 {
				continue
			}
			var fields map[string]json.RawMessage
			whole, err := target.Document(hit.Cluster, hit.Stored)
			if err := errors.Join(err, json.Unmarshal(whole, &fields)); err != nil {
				return nil, err
			}
			maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool {
				return !slices.Contains([]string{"apiVersion", "kind", "metadata", "spec", "status"}, name)
			})
			document, err := json.Marshal(fields)
			if err != nil {
				return nil, err
			}
			singles = append(singles, single{target.Index(), target.ID(hit.Cluster, hit.Stored), document})
		}
	}
	return singles, nil
}

// sendSingly writes to the indexes that skein has made, whose mapping of these fields is Karmada's.
func sendSingly(ctx context.Context, direct *opensearchapi.Client, singles []single, atOnce int, prefix string) error {
	return harness.InParallel(ctx, atOnce, len(singles), func(ctx context.Context, n int) error {
		_, err := direct.Index(ctx, opensearchapi.IndexReq{Index: singles[n].index, DocumentID: prefix + singles[n].id, Body: bytes.NewReader(singles[n].document)})
		return err
	})
}
