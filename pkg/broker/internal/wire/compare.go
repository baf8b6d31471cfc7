package wire

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/internal/kube/content"
)

// LastWrite is the object that the server returned for a manifest. Comparing with it keeps server defaults from counting as drift.
type LastWrite struct {
	Copy         *Object
	body, status content.Digest
}

// LastWrite records that the server has stored m as stored.
func (m *Manifest) LastWrite(stored *Object) *LastWrite {
	return &LastWrite{Copy: stored, body: m.body, status: m.status}
}

// Matches reports whether current is unchanged since the write. It ignores finalizers, owners and a status that was never sent.
func (r *LastWrite) Matches(current *Object) bool {
	if r.Copy.Equal(current) {
		return true
	}
	was, now := r.Copy.Unpack(), current.Unpack()
	return r.Copy.UID == current.UID && r.Copy.Source.Is(current.Source) && sameBody(was, now) && (r.status == content.Digest{} || sameStatus(was, now))
}

// Changes are the writes that a copy needs.
type Changes struct{ Body, Status bool }

// Changes compares m with existing. lastWrite is nil if this process has not written the copy.
func (m *Manifest) Changes(existing *Object, lastWrite *LastWrite) Changes {
	stored := existing.Unpack()
	if lastWrite == nil || lastWrite.Copy.UID != existing.UID {
		return Changes{
			Body:   !m.recordedIn(existing) || !sameBody(m.desired, stored) && !m.defaultedTo(existing, stored),
			Status: m.statusDiffers(stored, existing.managers.status),
		}
	}
	was := lastWrite.Copy.Unpack()
	bodyUnchanged := lastWrite.body == m.body && sameBody(was, stored)
	statusUnchanged := lastWrite.status == m.status && sameStatus(was, stored)
	// The syncer's identity is left out of the comparison, or two syncers that make the same copy would overwrite each other for ever.
	sameSyncer := *m
	sameSyncer.Source.Syncer, sameSyncer.Source.Scope = existing.Source.Syncer, existing.Source.Scope
	return Changes{
		Body:   !sameSyncer.recordedIn(existing) || !bodyUnchanged && !sameBody(m.desired, stored),
		Status: !statusUnchanged && m.statusDiffers(stored, lastWrite.status != content.Digest{}),
	}
}

// recordedIn reports whether existing's source annotation is up to date, or is not needed.
func (m *Manifest) recordedIn(existing *Object) bool {
	if existing.Source == (Source{}) {
		return m.Implied || m.Source == Source{}
	}
	return !m.Source.Known() || existing.Source == m.Source
}

// defaultedTo reports whether stored differs from m only by server defaults: m is what was last sent, nobody else has set a field since, and
// none of m's fields has been removed.
func (m *Manifest) defaultedTo(existing *Object, stored *unstructured.Unstructured) bool {
	return m.WasSent(existing) && existing.managers.onlySkein && hasFields(replaced(stored), replaced(m.desired))
}

// WasSent reports whether existing was last written from the same content as m, whichever object that came from.
func (m *Manifest) WasSent(existing *Object) bool {
	if isSecret(m.desired) && !reflect.DeepEqual(content.Map(m.desired.Object, "data"), content.Map(existing.Unpack().Object, "data")) {
		return false
	}
	return m.Source.Known() && existing.Source.Digest == m.Source.Digest
}

// statusDiffers reports whether the status needs a write. If the source has no status, the copy's is cleared only if skein wrote it.
func (m *Manifest) statusDiffers(stored *unstructured.Unstructured, wasSent bool) bool {
	if hasStatus(m.desired) {
		return !sameStatus(m.desired, stored)
	}
	return wasSent && hasStatus(stored)
}

func sameBody(a, b *unstructured.Unstructured) bool { return sameValue(replaced(a), replaced(b)) }

func sameStatus(a, b *unstructured.Unstructured) bool {
	return sameValue(a.Object["status"], b.Object["status"])
}

// sameValue compares JSON values. A null equals an absent field, since servers drop the nulls that Go types write.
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
