package wire

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/internal/kube/content"
)

// Receipt is what a server made of a manifest. With it, the server's defaults are not taken for changes.
type Receipt struct {
	Copy         *Object
	body, status content.Digest
}

// Receipt notes that stored is m on the server.
func (m *Manifest) Receipt(stored *Object) *Receipt {
	return &Receipt{Copy: stored, body: m.body, status: m.status}
}

// Holds reports whether nobody has changed what the receipt is for. Finalizers, owners and a status that was never sent are the target's own.
func (r *Receipt) Holds(current *Object) bool {
	if r.Copy.Equal(current) {
		return true
	}
	was, now := r.Copy.Unpack(), current.Unpack()
	return r.Copy.UID == current.UID && r.Copy.Source.Is(current.Source) && sameBody(was, now) && (r.status == content.Digest{} || sameStatus(was, now))
}

// Changes are the writes that a copy needs.
type Changes struct{ Body, Status bool }

// Changes compares m with existing. receipt is of the last write, or nil if this process has made none.
func (m *Manifest) Changes(existing *Object, receipt *Receipt) Changes {
	stored := existing.Unpack()
	if receipt == nil || receipt.Copy.UID != existing.UID {
		return Changes{
			Body:   !m.recordedIn(existing) || !sameBody(m.draft, stored) && !m.defaultedTo(existing, stored),
			Status: m.statusDiffers(stored, existing.authors.status),
		}
	}
	was := receipt.Copy.Unpack()
	bodyHolds := receipt.body == m.body && sameBody(was, stored)
	statusHolds := receipt.status == m.status && sameStatus(was, stored)
	// Two syncers that make the same copy must not take it from one another without end.
	signed := *m
	signed.Source.Syncer, signed.Source.Scope = existing.Source.Syncer, existing.Source.Scope
	return Changes{
		Body:   !signed.recordedIn(existing) || !bodyHolds && !sameBody(m.draft, stored),
		Status: !statusHolds && m.statusDiffers(stored, receipt.status != content.Digest{}),
	}
}

// recordedIn reports whether existing says enough of its source.
func (m *Manifest) recordedIn(existing *Object) bool {
	if existing.Source == (Source{}) {
		return m.Implied || m.Source == Source{}
	}
	return !m.Source.Known() || existing.Source == m.Source
}

// defaultedTo reports whether stored differs from m only by the server's doing: m is what was
// last sent, nobody else has set a field since, and none of m's has been removed.
func (m *Manifest) defaultedTo(existing *Object, stored *unstructured.Unstructured) bool {
	return m.WasSent(existing) && existing.authors.alone && hasFields(replaced(stored), replaced(m.draft))
}

// WasSent reports whether existing was last written from the same content as m, whichever object that came from.
func (m *Manifest) WasSent(existing *Object) bool {
	if isSecret(m.draft) && !reflect.DeepEqual(content.Map(m.draft.Object, "data"), content.Map(existing.Unpack().Object, "data")) {
		return false
	}
	return m.Source.Known() && existing.Source.Digest == m.Source.Digest
}

// statusDiffers leaves a status alone that the source does not have, unless it came from there.
func (m *Manifest) statusDiffers(stored *unstructured.Unstructured, wasSent bool) bool {
	if hasStatus(m.draft) {
		return !sameStatus(m.draft, stored)
	}
	return wasSent && hasStatus(stored)
}

func sameBody(a, b *unstructured.Unstructured) bool { return sameValue(replaced(a), replaced(b)) }

func sameStatus(a, b *unstructured.Unstructured) bool {
	return sameValue(a.Object["status"], b.Object["status"])
}

// sameValue takes a null for an absent field, since servers drop the nulls that Go types write.
func sameValue(a, b any) bool {
	switch a := a.(type) {
	case content.Fields:
		other, isMap := b.(content.Fields)
		for key, field := range a {
			if !sameValue(field, other[key]) {
				return false
			}
		}
		for key, field := range other {
			if field != nil && a[key] == nil {
				return false
			}
		}
		return isMap
	case []any:
		other, isList := b.([]any)
		return isList && slices.EqualFunc(a, other, sameValue)
	default:
		return a == b
	}
}

// hasFields reports whether stored has every field and item of sent, whatever their values.
func hasFields(stored, sent any) bool {
	switch sent := sent.(type) {
	case content.Fields:
		fields, _ := stored.(content.Fields)
		for key, field := range sent {
			if !hasFields(fields[key], field) {
				return false
			}
		}
		return true
	case []any:
		items, _ := stored.([]any)
		return len(items) >= len(sent) && slices.EqualFunc(items[:len(sent)], sent, hasFields)
	default:
		return sent == nil || stored != nil
	}
}
