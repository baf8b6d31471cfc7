package workqueue

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// Defaults of a Options.
const (
	DefaultMinBackoff = 5 * time.Millisecond
	DefaultMaxBackoff = 30 * time.Second
)

// Unlimited is the Options.Workers that gives every waiting key a worker of its own.
const Unlimited = math.MaxInt

// Options says how fast a queue works. Its zero value is one worker with no rate limit.
type Options struct {
	Workers int
	// QPS limits how many keys are started in a second, after a Burst.
	QPS   float64
	Burst int
	Backoff
}

// Validate names the fields that no queue can work with.
func (p Options) Validate() error {
	switch {
	case p.Workers < 0:
		return fmt.Errorf("option Workers is %d: it cannot be negative", p.Workers)
	case !(p.QPS >= 0) || p.Burst < 0:
		return fmt.Errorf("options QPS and Burst are %v and %d: neither can be negative", p.QPS, p.Burst)
	case p.Burst > 0 && p.QPS == 0:
		return errors.New("option Burst has no effect without QPS")
	case p.Min < 0 || p.Max < 0:
		return fmt.Errorf("options MinBackoff and MaxBackoff are %v and %v: neither can be negative", p.Min, p.Max)
	case p.Max > 0 && p.Min > p.Max:
		return fmt.Errorf("option MinBackoff (%v) exceeds MaxBackoff (%v)", p.Min, p.Max)
	}
	return nil
}

// Backoff is the wait between attempts: Min after the first failure, then doubling up to Max.
type Backoff struct {
	Min, Max time.Duration
}

// Delay returns the wait after the given number of failures in a row, from 1. It is up to a tenth
// shorter than the doubling gives, so that clusters which failed together do not retry together.
func (b Backoff) Delay(failures int) time.Duration {
	limit := b.limit()
	first := min(cmp.Or(b.Min, DefaultMinBackoff), limit)
	delay := min(math.Ldexp(float64(first), failures-1), float64(limit))
	return max(first, time.Duration(delay*(1-rand.Float64()/10)))
}

func (b Backoff) limit() time.Duration { return cmp.Or(b.Max, max(b.Min, DefaultMaxBackoff)) }
