package main

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/test/bench/broker/member"
	"github.com/skein/skein/test/bench/internal/report"
)

func measureLive(ctx context.Context, t *trial) (samples, error) {
	sample, err := t.sendWhileRunning(ctx, t.limited())
	return samples{live: sample}, err
}

func measureUnlimited(ctx context.Context, t *trial) (samples, error) {
	sample, err := t.sendWhileRunning(ctx, member.Setup{QPS: -1})
	return samples{unlimited: sample}, err
}

func (t *trial) sendWhileRunning(ctx context.Context, setup member.Setup) (sample report.Sample, err error) {
	err = t.withMembers(ctx, func(ctx context.Context, m members) (err error) {
		if err := t.start(ctx, m, setup); err != nil {
			return err
		}
		sample, err = t.transfer(ctx, m, func(ctx context.Context) error { return t.createSources(ctx, t.objects) })
		return err
	})
	return sample, err
}

// measureExisting starts the syncers on a full namespace, leaves them idle, and then restarts them.
func measureExisting(ctx context.Context, t *trial) (samples, error) {
	if err := t.createSources(ctx, t.objects); err != nil {
		return nil, err
	}
	measured := samples{}
	err := t.withMembers(ctx, func(ctx context.Context, m members) error {
		before, err := t.transfer(ctx, m, func(ctx context.Context) error { return t.start(ctx, m, t.limited()) })
		if err != nil {
			return err
		}
		after, err := t.usageWhenIdle(ctx, m)
		measured[existing] = before
		measured[atRest] = report.Sample{report.Reads: after[report.Reads] - before[report.Reads], report.Writes: after[report.Writes] - before[report.Writes]}
		return err
	})
	if err != nil {
		return nil, err
	}
	err = t.withMembers(ctx, func(ctx context.Context, m members) (err error) {
		setup := t.limited()
		setup.AwaitedSyncs = t.objects
		if err := t.start(ctx, m, setup); err != nil {
			return err
		}
		// The start-up clean-up has no hook that would show its end.
		measured[restart], err = t.usageWhenIdle(ctx, m)
		return err
	})
	if err != nil {
		return nil, err
	}
	return measured, t.verify(ctx)
}

// transfer times from the call of begin until the importer has every object, and then reads the members' usage.
func (t *trial) transfer(ctx context.Context, m members, begin func(context.Context) error) (report.Sample, error) {
	arrived, err := t.watchArrivals(ctx)
	if err != nil {
		return nil, err
	}
	defer arrived.close()
	group, groupCtx := errgroup.WithContext(ctx)
	var ended time.Time
	began := time.Now()
	group.Go(func() error { return begin(groupCtx) })
	group.Go(func() (err error) {
		ended, err = arrived.awaitObjects(groupCtx, t.objects)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := t.verify(ctx); err != nil {
		return nil, err
	}
	sample, err := m.usage()
	if err != nil {
		return nil, err
	}
	sample[report.Time] = ended.Sub(began).Seconds()
	return sample, nil
}

func (t *trial) usageWhenIdle(ctx context.Context, m members) (report.Sample, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(t.rest):
		return m.usage()
	}
}
