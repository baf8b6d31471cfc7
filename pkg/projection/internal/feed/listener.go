package feed

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/logging"
)

// listener turns the database's notifications into polls. It belongs to the polling goroutine.
type listener struct {
	feed    *Feed
	stop    context.CancelFunc
	running sync.WaitGroup
}

func (l *listener) set(ctx context.Context, wanted bool) {
	switch {
	case wanted && l.stop == nil:
		ctx, l.stop = context.WithCancel(ctx)
		l.running.Go(func() { l.feed.listen(ctx) })
	case !wanted && l.stop != nil:
		l.stop()
		l.running.Wait()
		l.stop = nil
	}
}

// listen keeps a connection for notifications until ctx ends. It logs only the first failure of an outage.
func (f *Feed) listen(ctx context.Context) {
	logged := false
	connected := func() {
		logged = false
		f.Series.Listening.Set(1)
		f.pollSoon() // Notifications that were sent while disconnected are lost.
	}
	notified := func() {
		f.Series.Notifications.Inc()
		f.pollSoon()
	}
	// Listen always fails in the end, so Retry's only result is that ctx has ended.
	_ = workqueue.Retry(ctx, workqueue.Backoff{Min: 100 * time.Millisecond, Max: 5 * time.Second}, nil, func(ctx context.Context) error {
		err := f.Source.Listen(ctx, f.Plan.Watch.Channel, connected, notified)
		f.Series.Listening.Set(0)
		if ctx.Err() != nil {
			return err
		}
		if f.Series.Reconnects.Inc(); !logged {
			logged = true
			logging.From(ctx).Warn("Cannot listen for notifications; polls go on", zap.Error(err))
		}
		return err
	})
}

// pollSoon schedules a poll, after a pause as long as the last poll took.
func (f *Feed) pollSoon() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pollBy(f.polled.Add(f.lastTook))
	f.wake.Raise()
}
