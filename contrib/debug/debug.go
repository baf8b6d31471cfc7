// Package debug serves a controller's last input and output over HTTP, or what a keyed translation knows.
//
// The values of Secrets are hidden, and everything else is shown to whoever can reach the handler.
// Add it to a server that authenticates, or that listens on localhost only.
package debug

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/contrib/internal/objectset"
	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/internal/kube/origin"
	"github.com/skein/skein/internal/yaml"
)

// SnapshotHistory keeps the last input and output under each id, and is an [http.Handler] for paths that end in
// /input and /output. Its zero value is empty, and it is safe for concurrent use.
//
// The query parameters clusters, namespaces and resourceTypes each take a list, separated by commas or by "::".
// A resource type is a kind or its plural, with its group or without, as in Deployment.apps. The parameter format is json or yaml.
type SnapshotHistory struct {
	mu              sync.Mutex
	inputs, outputs map[string]json.Marshaler
}

// NewSnapshotHistory returns an empty history.
func NewSnapshotHistory() *SnapshotHistory { return &SnapshotHistory{} }

// SetInput keeps an input snapshot, or forgets id if it is nil. It is encoded only when it is asked for.
func (h *SnapshotHistory) SetInput(id string, snapshot json.Marshaler) {
	h.set(&h.inputs, id, snapshot)
}

// SetOutput is SetInput for an output snapshot.
func (h *SnapshotHistory) SetOutput(id string, snapshot json.Marshaler) {
	h.set(&h.outputs, id, snapshot)
}

func (h *SnapshotHistory) set(side *map[string]json.Marshaler, id string, snapshot json.Marshaler) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if *side == nil {
		*side = map[string]json.Marshaler{}
	}
	if (*side)[id] = snapshot; kind.IsNil(snapshot) {
		delete(*side, id)
	}
}

func (h *SnapshotHistory) side(name string) (snapshots map[string]json.Marshaler, ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	snapshots, ok = map[string]map[string]json.Marshaler{"input": h.inputs, "output": h.outputs}[name]
	return maps.Clone(snapshots), ok
}

// ServeHTTP implements [http.Handler].
func (h *SnapshotHistory) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	snapshots, ok := h.side(path.Base(r.URL.Path))
	if !ok {
		http.Error(w, "ask for input or output", http.StatusNotFound)
		return
	}
	serve(w, r, func(q query) ([]byte, error) { return q.answer(snapshots) })
}

func serve(w http.ResponseWriter, r *http.Request, answer func(query) ([]byte, error)) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "it can only be read", http.StatusMethodNotAllowed)
		return
	}
	q, err := parseQuery(r.URL.RawQuery)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	body, err := answer(q)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/"+q.format)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = w.Write(body) // It fails only when the reader has left.
}

// query is what a request asks for. A nil list selects everything.
type query struct {
	clusters, namespaces, kinds []string
	format                      string
}

func parseQuery(raw string) (query, error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return query{}, fmt.Errorf("reading the query: %w", err)
	}
	q := query{format: "json"}
	for name, given := range values {
		list := strings.Split(strings.ReplaceAll(strings.Join(given, ","), "::", ","), ",")
		switch name {
		case "clusters":
			q.clusters = list
		case "namespaces":
			q.namespaces = list
		case "resourceTypes":
			q.kinds = list
		case "format":
			if q.format = given[0]; q.format != "json" && q.format != "yaml" {
				return q, fmt.Errorf("format %q is neither json nor yaml", q.format)
			}
		default:
			return q, fmt.Errorf("unknown parameter %q; there are clusters, namespaces, resourceTypes and format", name)
		}
	}
	return q, nil
}

func (q query) answer(snapshots map[string]json.Marshaler) ([]byte, error) {
	dumps := map[string]objectset.Dump{}
	for id, snapshot := range snapshots {
		// Only a snapshot's own form is passed on, since only there is it known where Secrets are.
		var dump objectset.Dump
		encoded, err := snapshot.MarshalJSON()
		if err == nil {
			err = json.Unmarshal(encoded, &dump)
		}
		if err != nil || dump.Objects == nil {
			return nil, fmt.Errorf("%q cannot be shown as a snapshot: %w", id, cmp.Or(err, errors.New("it has no list of objects")))
		}
		dump.Objects = slices.DeleteFunc(dump.Objects, q.excludes)
		dumps[id] = dump
	}
	return encode(dumps, q.format)
}

func encode[T any](value T, format string) ([]byte, error) {
	if format == "yaml" {
		return yaml.Marshal(value)
	}
	return json.MarshalIndent(value, "", "  ")
}

func (q query) excludes(obj *unstructured.Unstructured) bool {
	return obj == nil || q.rejects(origin.Of(obj), obj.GetNamespace(), obj.GroupVersionKind())
}

func (q query) rejects(cluster, namespace string, gvk schema.GroupVersionKind) bool {
	lacks := func(list []string, names ...string) bool {
		return list != nil && !slices.ContainsFunc(list, func(item string) bool {
			return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(item, name) })
		})
	}
	plural, _ := meta.UnsafeGuessKindToResource(gvk)
	return lacks(q.clusters, cluster) || lacks(q.namespaces, namespace) ||
		lacks(q.kinds, gvk.Kind, gvk.GroupKind().String(), plural.Resource, plural.GroupResource().String())
}
