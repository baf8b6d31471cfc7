package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// listPath is how an informer gets its first objects.
type listPath string

const (
	streamed listPath = "streamed"
	plain    listPath = "plain"
)

// env sets client-go's feature gate, which both frameworks follow.
func (p listPath) env() string { return fmt.Sprintf("KUBE_FEATURE_WatchListClient=%t", p == streamed) }

// reads counts what the members have answered for one kind. Each page counts as a plain list.
type reads struct{ streamedLists, plainLists, gets int }

func (r reads) since(before reads) reads {
	return reads{r.streamedLists - before.streamedLists, r.plainLists - before.plainLists, r.gets - before.gets}
}

// check fails unless every cluster was listed on p and on no other path, and no object was read past the cache.
func (p listPath) check(r reads, clusters int) error {
	taken, other := r.streamedLists, r.plainLists
	if p == plain {
		taken, other = other, taken
	}
	if taken < clusters || other > 0 || r.gets > 0 {
		return fmt.Errorf("%d clusters should cause only %s lists, but the servers answered %d streamed lists, %d plain lists and %d gets",
			clusters, p, r.streamedLists, r.plainLists, r.gets)
	}
	return nil
}

// readsOf asks the servers, so that counting costs a subject nothing.
func (s *servers) readsOf(ctx context.Context, kind schema.GroupVersionKind) (reads, error) {
	var total reads
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	for _, member := range s.Members() {
		api, err := discovery.NewDiscoveryClientForConfig(member.Config())
		if err != nil {
			return total, err
		}
		metrics, err := api.RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
		if err == nil {
			err = total.add(string(metrics), resource.Resource)
		}
		if err != nil {
			return total, fmt.Errorf("reading the metrics of server %s: %w", member.Name, err)
		}
	}
	return total, nil
}

func (r *reads) add(metrics, resource string) error {
	for line := range strings.Lines(metrics) {
		name, rest, _ := strings.Cut(line, "{")
		labels, value, _ := strings.Cut(rest, "} ")
		var count *int
		switch {
		case !strings.Contains(labels, `,resource="`+resource+`"`):
			continue
		case name == "apiserver_watch_list_duration_seconds_count":
			count = &r.streamedLists
		case name == "apiserver_request_total" && strings.Contains(labels, `verb="LIST"`):
			count = &r.plainLists
		case name == "apiserver_request_total" && strings.Contains(labels, `verb="GET"`):
			count = &r.gets
		default:
			continue
		}
		number, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
		if err != nil {
			return err
		}
		*count += int(number)
	}
	return nil
}
