package registries

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	search "github.com/skein/skein/api/search/v1alpha1"
	"github.com/skein/skein/internal/app/search/catalog"
	"github.com/skein/skein/internal/app/search/index"
)

// maxIndexed is how many backends a status remembers. The oldest are forgotten first.
const maxIndexed = 10

// backends is the part of an index.Indexer that a status is made from.
type backends interface {
	ProbeResult(config search.OpenSearch) index.ProbeResult
	Progress(desired index.Desired) catalog.Condition
}

func kindOf(gvk schema.GroupVersionKind) search.Kind {
	return search.Kind{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind}
}

// indexed returns the new status.indexed: without what has been purged, and with what is about to be written.
func (p *plan) indexed(b backends) (entries []search.Indexed) {
	var own search.Indexed
	if p.backend != nil {
		own = search.Indexed{OpenSearch: *p.backend, ClusterUUID: b.ProbeResult(*p.backend).Store}
	}
	for _, entry := range p.Status.Indexed {
		store := b.ProbeResult(entry.OpenSearch).Store
		entry.Kinds = slices.DeleteFunc(slices.Clone(entry.Kinds), func(kind search.Kind) bool {
			desired := p.desired(entry, kind)
			return onlyPurges(desired) && store != "" && b.Progress(desired).Reason == ""
		})
		switch replaced := store != "" && store != entry.ClusterUUID; {
		case entry.ClusterUUID == own.ClusterUUID:
			own.Kinds = append(own.Kinds, entry.Kinds...)
		case len(entry.Kinds) > 0 && !replaced:
			entries = append(entries, entry)
		}
	}
	if own.ClusterUUID != "" {
		for gvk := range p.selection {
			own.Kinds = append(own.Kinds, kindOf(gvk))
		}
		slices.SortFunc(own.Kinds, func(a, b search.Kind) int {
			return cmp.Or(cmp.Compare(a.APIVersion, b.APIVersion), cmp.Compare(a.Kind, b.Kind))
		})
		own.Kinds = slices.Compact(own.Kinds)
		entries = append(entries, own)
	}
	return entries[max(0, len(entries)-maxIndexed):]
}

// backendCondition computes BackendReady from the new entries of status.indexed.
func (p *plan) backendCondition(b backends, entries []search.Indexed) conditionValue {
	var own, former catalog.Condition
	if p.backend != nil {
		own = b.ProbeResult(*p.backend).Condition
	}
	desiredStates := p.desiredStates()
	for _, entry := range entries {
		for _, kind := range entry.Kinds {
			desired := p.desired(entry, kind)
			condition := catalog.Condition{Reason: index.ReasonIndexing, Message: "indexing is about to begin"}
			if slices.ContainsFunc(desiredStates, func(made index.Desired) bool { return made.Location == desired.Location && made.Held == desired.Held }) {
				condition = b.Progress(desired)
			}
			if p.current(entry) {
				own = worse(own, condition)
			} else if former.Reason == "" {
				former = cmp.Or(b.ProbeResult(entry.OpenSearch).Condition, condition)
				former.Message = fmt.Sprintf("documents remain at %s: %s", strings.Join(entry.Addresses, ", "), cmp.Or(former.Message, "they are being deleted"))
				former.Reason = index.ReasonPurging
			}
		}
	}
	switch {
	case p.deleting() && former.Reason == "":
		return failed(index.ReasonPurging, "no document remains")
	case p.deleting():
		return failed(index.ReasonPurging, former.Message+"; to leave them, remove the finalizer "+purgeFinalizer)
	case own.Reason != "":
		return failed(own.Reason, own.Message)
	case p.backend == nil:
		return conditionValue{ok: true, reason: "MemoryOnly", message: former.Message}
	default:
		return conditionValue{ok: true, reason: "UpToDate", message: former.Message}
	}
}

// worse returns the more serious condition. An error is more serious than work in progress.
func worse(a, b catalog.Condition) catalog.Condition {
	if a.Reason == "" || a.Reason == index.ReasonIndexing && b.Reason != "" && b.Reason != index.ReasonIndexing {
		return b
	}
	return a
}
