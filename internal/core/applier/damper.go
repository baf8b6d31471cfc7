package applier

import (
	"time"

	"github.com/skein/skein/internal/core/workqueue"
)

const (
	// freeRepairs is how many repairs in a row are made at once.
	freeRepairs = 5
	// ResetAfter is how long an object must go without a repair for the count to start again. It is above the longest delay.
	ResetAfter = 2 * workqueue.DefaultMaxBackoff
	minBackoff = 50 * time.Millisecond
)

// Damper spaces out the repairs of one object, so that a fight with another controller costs few requests. The zero value is ready.
type Damper struct {
	repairs    int
	last, next time.Time
}

// Delay returns how long the next repair must wait, or 0.
func (d *Damper) Delay() time.Duration { return max(time.Until(d.next), 0) }

// Repaired counts a repair.
func (d *Damper) Repaired() {
	if time.Since(d.last) > ResetAfter {
		d.repairs = 0
	}
	d.repairs, d.last = d.repairs+1, time.Now()
	if d.repairs >= freeRepairs {
		d.next = d.last.Add(workqueue.Backoff{Min: minBackoff}.Delay(d.repairs - freeRepairs + 1))
	}
}
