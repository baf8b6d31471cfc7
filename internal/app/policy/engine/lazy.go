package engine

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/match"
	"github.com/skein/skein/internal/kube/content"
)

// VersionOf returns a value that changes with a policy's spec.
func VersionOf(obj metav1.Object) string {
	return fmt.Sprint(obj.GetUID(), "/", obj.GetGeneration())
}

// LazyPolicies returns the version of each lazy policy that selects a template, if its last edit has yet to be decided on.
func (w *State) LazyPolicies(template *unstructured.Unstructured) map[ID]string {
	versions := map[ID]string{}
	for _, p := range w.matchingPolicies(match.SubjectOf(template)) {
		if p.propagation.ActivationPreference == policy.LazyActivation {
			versions[p.ID] = VersionOf(&p.meta)
		}
	}
	if last := w.decisions[IDOf(template)]; last != nil && len(versions) > 0 && hasEdit(template, last.Basis.Edit) {
		return nil
	}
	return versions
}

func hasEdit(template *unstructured.Unstructured, edit string) bool {
	own, err := EditOf(template)
	return err == nil && own == edit
}

// editedSince reports whether the template is known to have been made or edited after p was, given that the last decision did not go by p's spec.
//
// The resource versions of two resources have no order, and neither have the events of two watches. So unless ConfirmWait has settled the
// order, it goes by the times that the API server has recorded, in whole seconds. In doubt, a template that has copies waits.
func (d *decider) editedSince(p *Policy) bool {
	last := d.previous.Basis
	switch {
	case d.template.Karmada != nil && last.Edit == "": // Karmada may have held it back, and the move has given it a new time.
		return false
	case d.template.FromFile:
		return true
	case last.Edit == d.Status.Basis.Edit, last.Restored: // A restore writes everything anew, in any order.
		return false
	case last.AwaitedPolicy == VersionOf(&p.meta):
		return true
	case !IsPlaced(d.previous):
		return !writtenAt(d.template).Before(p.writtenAt)
	default:
		return writtenAt(d.template).After(p.writtenAt) && d.changeHasTime(p)
	}
}

// changeHasTime is false if the last change of the template's policy may be later than p.writtenAt. An update that only removes fields records
// no time.
func (d *decider) changeHasTime(p *Policy) bool {
	if owner, _ := PolicyOf(d.id, d.previous); owner != p.ID || p.meta.Generation <= 1 {
		return true
	}
	if d.previous.Basis.Spec == nil || !p.writtenAt.After(p.meta.CreationTimestamp.Time) {
		return false
	}
	var specs [3]content.Fields
	for n, spec := range []*policy.PropagationSpec{d.previous.Basis.Spec, p.Spec.Propagation, p.propagation.PropagationSpec} {
		var err error
		if specs[n], err = runtime.DefaultUnstructuredConverter.ToUnstructured(spec); err != nil {
			return false
		}
	}
	return !removesField(specs[0], specs[1], specs[2])
}

// removesField reports whether written lacks a field of last, and does not get the same as a default. A list counts as one field.
func removesField(last, written, defaulted content.Fields) bool {
	for key, value := range last {
		if written[key] == nil && !reflect.DeepEqual(value, defaulted[key]) ||
			removesField(content.Map(last, key), content.Map(written, key), content.Map(defaulted, key)) {
			return true
		}
	}
	return false
}

// awaitEdit records that p takes effect at the template's next edit.
func (d *decider) awaitEdit(p *Policy) {
	last := d.previous.Basis
	if version := VersionOf(&p.meta); version == last.AwaitedPolicy && last.Edit == d.Status.Basis.Edit {
		d.Status.Basis.AwaitedPolicy = version
	} else {
		d.unconfirmedPolicy = version
	}
	if last.Spec != nil {
		d.AwaitsEdit = fmt.Sprintf("%s is lazy: its change takes effect at the template's next edit", p.ID)
		d.note("%s", d.AwaitsEdit)
	}
}

// NeedsConfirmation reports whether the template has begun to wait for an edit, so that the caller should call ConfirmWait.
func (d *Decision) NeedsConfirmation() bool { return d.unconfirmedPolicy != "" }

// ConfirmWait takes the template as the server has it after the decision. If that is still unedited, any edit comes after the lazy policy's
// change, whatever its time. It needs the lock on the State.
func (d *Decision) ConfirmWait(onServer *unstructured.Unstructured) {
	if hasEdit(onServer, d.Status.Basis.Edit) {
		d.Status.Basis.AwaitedPolicy = d.unconfirmedPolicy
	}
}

// specWrittenAt returns when a policy was made, or last written by a manager of its spec.
func specWrittenAt(meta *metav1.ObjectMeta) time.Time {
	at := meta.CreationTimestamp.Time
	for _, entry := range meta.ManagedFields {
		if entry.Subresource == "" && entry.Time != nil && entry.Time.After(at) && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:spec"`)) {
			at = entry.Time.Time
		}
	}
	return at
}

// writtenAt returns when a template was made, or last written by a manager of something that EditOf covers. It is zero if neither is known.
func writtenAt(template *Template) time.Time {
	at := template.GetCreationTimestamp().Time
	entries, _ := content.Map(template.Object, "metadata")["managedFields"].([]any) // GetManagedFields would encode each entry's fields.
	for _, item := range entries {
		entry, _ := item.(content.Fields)
		text, _ := entry["time"].(string)
		if written, err := time.Parse(time.RFC3339, text); err == nil && written.After(at) && entry["subresource"] != "status" && coversAnEdit(content.Map(entry, "fieldsV1")) {
			at = written
		}
	}
	if at.IsZero() {
		return template.SeenAt
	}
	return at
}

func coversAnEdit(owned content.Fields) bool {
	for key := range owned {
		if key != "f:metadata" && key != "f:status" {
			return true
		}
	}
	for _, marks := range []string{"f:labels", "f:annotations"} {
		for key := range content.Map(owned, "f:metadata", marks) {
			if strings.HasPrefix(key, "f:") && !isKarmadaKey(key) {
				return true
			}
		}
	}
	return false
}
