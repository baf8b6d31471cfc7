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

func (f *Feed) listen(ctx context.Context) {
	for failures := 1; ; failures++ {
		err := f.Source.Listen(ctx, f.Plan.Watch.Channel, func() {
			failures = 1
			f.Series.Listening.Set(1)
			f.pollSoon() // Notifications that were sent while disconnected are lost.
		}, func() {
			f.Series.Notifications.Inc()
			f.pollSoon()
		})
		f.Series.Listening.Set(0)
		if ctx.Err() != nil {
			return
		}
		if f.Series.Reconnects.Inc(); failures == 1 {
			logging.From(ctx).Warn("Cannot listen for notifications; polls go on", zap.Error(err))
		}
		workqueue.Pause(ctx, workqueue.Backoff{Min: 100 * time.Millisecond, Max: 5 * time.Second}.Delay(failures), nil)
	}
}

// pollSoon schedules a poll, after a pause as long as the last poll took.
func (f *Feed) pollSoon() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pollBy(f.polled.Add(f.lastTook))
	f.wake.Raise()
}
