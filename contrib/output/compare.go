package output

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
)

// unchanged reports whether applying desired would leave existing, which may be nil, as it is. If so, it notes that in r.
func (s *kindPass) unchanged(r *record, desired, existing client.Object) (bool, error) {
	if existing == nil || existing.GetDeletionTimestamp() != nil {
		return false, nil
	}
	remembered := r.state == applied && r.uid == existing.GetUID()
	if !remembered && r.state != untouched {
		return false, nil
	}
	output, err := content.DigestOf(desired)
	if err != nil {
		return false, err
	}
	if remembered && r.output == output && r.knows(existing) {
		return true, nil
	}

	manifest, err := manifestOf(desired, s.form.GVK, s.cluster)
	if err != nil {
		return false, err
	}
	sum, err := content.DigestOf(manifest.Object)
	if err != nil || (remembered && r.manifest != sum) {
		return false, err
	}
	if !remembered || !r.knows(existing) {
		if same, err := s.stillHolds(r, manifest, existing); err != nil || !same {
			return false, err
		}
	}
	r.state, r.manifest, r.output = applied, sum, output
	return true, nil
}

// stillHolds reports whether existing, which is newer than r, is as manifest left it. If so, it brings r up to date.
func (s *kindPass) stillHolds(r *record, manifest *unstructured.Unstructured, existing client.Object) (bool, error) {
	stored, err := content.Unstructured(existing, s.form.GVK)
	if err != nil {
		return false, err
	}
	body, err := content.DigestOf(content.Body(stored.Object))
	if err != nil {
		return false, err
	}
	// The digest holds whatever the server and its webhooks made of the manifest. After a restart there is none to go by.
	same := body == r.body
	if r.state == untouched {
		same = content.Covers(content.Body(stored.Object), content.Body(manifest.Object))
	}
	if same = same && content.CoversMetadata(stored, manifest); same {
		r.body, r.uid, r.version = body, existing.GetUID(), existing.GetResourceVersion()
	}
	return same, nil
}
