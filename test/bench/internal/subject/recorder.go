package subject

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/test/bench/internal/protocol"
)

// objectID is a hash, so that no string of an object is kept. It covers the cluster, since several may see the same object.
type objectID uint64

// recorder notes what the hooks see.
type recorder struct {
	seed maphash.Seed
	mu   sync.Mutex
	// objects is emptied once it was counted, so that it is no part of the measured heap.
	objects   idSet
	recording *recording
	waiter    *waiter
}

// recording is one run of stamped writes.
type recording struct {
	since       time.Time
	slowCluster string
	hookTime    time.Duration
	released    chan struct{}
	latencies   map[objectID]time.Duration
}

// waiter is woken only when its condition holds, so that waiting adds no CPU time to each event.
type waiter struct {
	reached func() bool
	done    chan struct{}
}

func newRecorder(objects int) *recorder {
	return &recorder{seed: maphash.MakeSeed(), objects: newIDSet(objects)}
}

func (r *recorder) hook(ctx context.Context, cluster string, obj metav1.Object) {
	current := r.note(time.Now(), cluster, obj)
	if current == nil || current.slowCluster != cluster {
		return
	}
	select {
	case <-time.After(current.hookTime):
	case <-current.released:
	case <-ctx.Done():
	}
}

func (r *recorder) note(now time.Time, cluster string, obj metav1.Object) *recording {
	id := objectID(maphash.Comparable(r.seed, [2]string{cluster, string(obj.GetUID())}))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.objects.add(id)
	if r.recording != nil && r.recording.slowCluster != cluster {
		r.recording.note(now, id, obj.GetAnnotations()[protocol.WrittenAnnotation])
	}
	r.wake()
	return r.recording
}

func (c *recording) note(now time.Time, id objectID, stamp string) {
	nanoseconds, err := strconv.ParseInt(stamp, 10, 64)
	written := time.Unix(0, nanoseconds)
	// Objects keep the stamps of earlier runs.
	if _, seen := c.latencies[id]; err == nil && !seen && written.After(c.since) {
		c.latencies[id] = now.Sub(written)
	}
}

func (r *recorder) wake() {
	if r.waiter != nil && r.waiter.reached() {
		close(r.waiter.done)
		r.waiter = nil
	}
}

// await calls count under the lock.
func (r *recorder) await(ctx context.Context, want int, count func() int) error {
	w := &waiter{reached: func() bool { return count() >= want }, done: make(chan struct{})}
	r.mu.Lock()
	r.waiter = w
	r.wake()
	r.mu.Unlock()
	select {
	case <-w.done:
		return nil
	case <-ctx.Done():
		r.mu.Lock()
		defer r.mu.Unlock()
		return fmt.Errorf("the hooks saw %d of %d objects: %w", count(), want, ctx.Err())
	}
}

func (r *recorder) awaitObjects(ctx context.Context, want int) error {
	return r.await(ctx, want, func() int { return r.objects.count })
}

// forgetObjects returns how many there were.
func (r *recorder) forgetObjects() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	count := r.objects.count
	r.objects = idSet{}
	return count
}

func (r *recorder) record(slowCluster string, hookTime time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recording = &recording{
		since: time.Now(), slowCluster: slowCluster, hookTime: hookTime,
		released: make(chan struct{}), latencies: map[objectID]time.Duration{},
	}
}

func (r *recorder) collect(ctx context.Context, writes int) ([]time.Duration, error) {
	r.mu.Lock()
	current := r.recording
	r.mu.Unlock()
	if current == nil {
		return nil, errors.New("nothing is being recorded")
	}
	close(current.released)
	err := r.await(ctx, writes, func() int { return len(current.latencies) })
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recording = nil
	return slices.Collect(maps.Values(current.latencies)), err
}
