package output

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// memory is what an applier knows of one owner's objects on one cluster, beyond what the cache says.
type memory map[schema.GroupVersionKind]records

type records map[client.ObjectKey]*record

func (m memory) of(gvk schema.GroupVersionKind) records {
	if m[gvk] == nil {
		m[gvk] = records{}
	}
	return m[gvk]
}

func (m memory) empty() bool {
	for _, each := range m {
		if len(each) > 0 {
			return false
		}
	}
	return true
}

// record is the last that was done about one object.
type record struct {
	// touched is set once the applier has compared or written the object.
	touched bool
	// wanted is the digest of the output that the server has. It is zero if that is not known, as after a failed write.
	wanted digest
	// uid, version and body are the server's copy, when it was last known to match.
	uid     types.UID
	version string
	body    digest

	created time.Time // by this applier
	pruned  bool      // the object of that uid
	// accounted means that no unread cluster can be the reason for the object: it was made without one, or wanted when there was none.
	accounted bool
}

// knows reports whether the record is of obj, and at least as recent.
func (r *record) knows(obj client.Object) bool {
	if r.uid != obj.GetUID() {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(r.version, obj.GetResourceVersion())
	return r.version == obj.GetResourceVersion() || err == nil && order > 0
}

// buried reports whether obj has been pruned, and only lingers in the cache.
func (r *record) buried(obj client.Object) bool {
	return r.pruned && r.knows(obj)
}
