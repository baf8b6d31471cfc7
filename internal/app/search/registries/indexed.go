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

// maxIndexed bounds the former backends that are remembered, of which the oldest are given up.
const maxIndexed = 10

// backends is the part of an index.Indexer that a status is made from.
type backends interface {
	Contact(config search.OpenSearch) index.Contact
	Progress(claim index.Claim) catalog.Trouble
}

func kindOf(gvk schema.GroupVersionKind) search.Kind {
	return search.Kind{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind}
}

// indexed drops what has been purged from the status, and adds what is about to be written.
func (p *plan) indexed(b backends) (entries []search.Indexed) {
	var own search.Indexed
	if p.backend != nil {
		own = search.Indexed{OpenSearch: *p.backend, ClusterUUID: b.Contact(*p.backend).Store}
	}
	for _, entry := range p.Status.Indexed {
		store := b.Contact(entry.OpenSearch).Store
		entry.Kinds = slices.DeleteFunc(slices.Clone(entry.Kinds), func(kind search.Kind) bool {
			claim := p.claim(entry, kind)
			return retiring(claim) && store != "" && b.Progress(claim).Reason == ""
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

// backendVerdict takes the entries that the status is about to have.
func (p *plan) backendVerdict(b backends, entries []search.Indexed) verdict {
	var own, former catalog.Trouble
	if p.backend != nil {
		own = b.Contact(*p.backend).Trouble
	}
	claims := p.claims()
	for _, entry := range entries {
		for _, kind := range entry.Kinds {
			claim := p.claim(entry, kind)
			trouble := catalog.Trouble{Reason: index.ReasonIndexing, Message: "indexing is about to begin"}
			if slices.ContainsFunc(claims, func(made index.Claim) bool { return made.Place == claim.Place && made.Held == claim.Held }) {
				trouble = b.Progress(claim)
			}
			if p.current(entry) {
				own = worse(own, trouble)
			} else if former.Reason == "" {
				former = cmp.Or(b.Contact(entry.OpenSearch).Trouble, trouble)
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
		return verdict{ok: true, reason: "MemoryOnly", message: former.Message}
	default:
		return verdict{ok: true, reason: "UpToDate", message: former.Message}
	}
}

// worse prefers a fault to work in progress.
func worse(a, b catalog.Trouble) catalog.Trouble {
	if a.Reason == "" || a.Reason == index.ReasonIndexing && b.Reason != "" && b.Reason != index.ReasonIndexing {
		return b
	}
	return a
}
