package engine

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/kube/content"
)

// VersionOf returns a value that changes with a policy's spec.
func VersionOf(policy metav1.Object) string {
	return fmt.Sprint(policy.GetUID(), "/", policy.GetGeneration())
}

// editedSince reports whether the template was made or edited after p was, given that the last decision did not go by p's spec.
//
// The resource versions of two resources have no order, and neither have the events of two watches. So it goes by the times that the API
// server has recorded. Those are in whole seconds, and within one second the template counts as the later.
func (d *decider) editedSince(p *Policy) bool {
	last, written := d.previous.Basis, d.template.SeenAt
	if at := d.Status.Basis.WrittenAt; at != nil {
		written = at.Time
	}
	switch {
	case d.template.FromFile:
		return true
	case last.Edit == d.Status.Basis.Edit: // This edit was decided on before p was known, so it came first, unless the hub found p to be late.
		return d.template.Follows == VersionOf(&p.meta) && !written.Before(p.writtenAt)
	case last.Edit != "" && (d.Status.Basis.WrittenAt == nil || !written.After(lastKnownWrite(d.previous))):
		return true // The edit has left no time, as one that scales or only removes a field does.
	default:
		return !written.Before(p.writtenAt)
	}
}

// lastKnownWrite returns a time that any edit since the decision comes after. v0.1.0 stored no WrittenAt.
func lastKnownWrite(status *placement.PlacementStatus) time.Time {
	if at := status.Basis.WrittenAt; at != nil {
		return at.Time
	}
	if scheduled := meta.FindStatusCondition(status.Conditions, placement.ConditionScheduled); scheduled != nil {
		return scheduled.LastTransitionTime.Time
	}
	return time.Time{}
}

// specWrittenAt returns when a policy was made, or last written by a manager of its spec.
func specWrittenAt(policy *metav1.ObjectMeta) time.Time {
	at := policy.CreationTimestamp.Time
	for _, entry := range policy.ManagedFields {
		if entry.Subresource == "" && entry.Time != nil && entry.Time.After(at) && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:spec"`)) {
			at = entry.Time.Time
		}
	}
	return at
}

// writtenAt returns when a template was made, or last written by a manager of something that EditOf covers. It is nil if neither is known.
func writtenAt(obj *unstructured.Unstructured) *metav1.Time {
	at := obj.GetCreationTimestamp()
	entries, _ := content.Map(obj.Object, "metadata")["managedFields"].([]any) // GetManagedFields would encode each entry's fields.
	for _, item := range entries {
		entry, _ := item.(content.Fields)
		text, _ := entry["time"].(string)
		if written, err := time.Parse(time.RFC3339, text); err == nil && written.After(at.Time) && entry["subresource"] != "status" && coversAnEdit(content.Map(entry, "fieldsV1")) {
			at.Time = written
		}
	}
	if at.IsZero() {
		return nil
	}
	return &at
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
