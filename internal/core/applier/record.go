package applier

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein/skein/internal/kube/content"
)

// CacheLag is how long a cache is expected to take to show a write. After that, an older version in the cache may
// also mean that the server was restored from a backup, and only the server can tell.
const CacheLag = 2 * time.Second

// Record is what a Writer knows of one object beyond what a cache shows. The zero value knows nothing.
// It is not safe for concurrent use.
type Record struct {
	state state
	// statusPending is set while a status that the caller wants has not been compared with the recorded version.
	statusPending bool
	// uid and version are those of the server's object when it last matched the manifest, or was deleted.
	uid     types.UID
	version string
	// body is the digest of what the server made of the manifest, with its defaults and its webhooks' changes.
	body content.Digest
	// lagUntil is when an older version stops counting as cache lag.
	lagUntil time.Time
	repairs  Damper
}

type state uint8

const (
	unknown state = iota
	applied
	// dirty follows a change of the manifest, or a request that failed and may still have taken effect.
	dirty
	deleted
)

// Invalidate must be called when the caller's manifest changes.
func (r *Record) Invalidate() { r.state, r.repairs = dirty, Damper{} }

// Last returns the UID and the version of the object that was last applied. They are empty if there is none, or it has been deleted.
func (r *Record) Last() (types.UID, string) {
	if r.state == deleted {
		return "", ""
	}
	return r.uid, r.version
}

// HasSeen reports whether cached shows nothing new: it is the recorded version, or an older one from a cache that lags.
func (r *Record) HasSeen(cached metav1.Object) bool {
	return r.uid == cached.GetUID() && r.version == cached.GetResourceVersion() || r.NewerThan(cached) && time.Now().Before(r.lagUntil)
}

// NewerThan reports whether the record has a later version of the same object.
func (r *Record) NewerThan(obj metav1.Object) bool {
	return r.uid == obj.GetUID() && content.CompareVersions(r.version, obj.GetResourceVersion()) > 0
}

// UpToDate reports, without comparing any field, whether cached is known to need no write.
func (r *Record) UpToDate(cached metav1.Object) bool {
	return r.state == applied && !r.statusPending && cached.GetDeletionTimestamp() == nil && r.HasSeen(cached)
}

// JustDeleted reports whether cached has been deleted, and the cache has yet to show that.
func (r *Record) JustDeleted(cached metav1.Object) bool {
	return r.state == deleted && r.HasSeen(cached) && time.Now().Before(r.lagUntil)
}

// doubts reports whether the server must be asked, because cached contradicts the record or is too old to compare a status with.
func (r *Record) doubts(cached metav1.Object) bool {
	return r.state == deleted && r.uid == cached.GetUID() && cached.GetDeletionTimestamp() == nil ||
		r.NewerThan(cached) && (r.statusPending || !r.HasSeen(cached))
}

// setApplied records the server's object. lag is how long a cache may still show an older version.
func (r *Record) setApplied(obj metav1.Object, lag time.Duration) {
	r.state, r.uid, r.version, r.lagUntil = applied, obj.GetUID(), obj.GetResourceVersion(), time.Now().Add(lag)
}
