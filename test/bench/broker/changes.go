package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/test/bench/internal/report"
)

const (
	changedObjects = 10
	// minChangeInterval keeps a subject below the 10 events a second of admiral's default queue.
	minChangeInterval = 120 * time.Millisecond
	// requestsPerChange is how many requests admiral sends to each server for one change.
	requestsPerChange = 2
)

// idleSubject is a running subject that has synced its objects.
type idleSubject struct {
	*trial
	arrived   arrivals
	changed   []discoveryv1.EndpointSlice
	latencies []time.Duration
}

// measureChanges runs all subjects at once and changes one at a time, so that a slow period of the machine affects them equally.
func measureChanges(ctx context.Context, b *bench, subjects []report.Subject) (map[report.Subject]samples, error) {
	measured := map[report.Subject]samples{}
	err := b.withIdleSubjects(ctx, subjects, nil, func(ctx context.Context, idleSubjects []*idleSubject) error {
		// Use at most half of the client's rate limit.
		interval := max(minChangeInterval, 2*requestsPerChange*time.Second/time.Duration(b.qps))
		ticker := time.NewTicker(interval / time.Duration(len(idleSubjects)))
		defer ticker.Stop()
		for number := range b.changes {
			for turn := range idleSubjects {
				<-ticker.C
				l := idleSubjects[(number+turn)%len(idleSubjects)]
				if err := l.change(ctx, number); err != nil {
					return fmt.Errorf("%s: %w", l.subject, err)
				}
			}
		}
		for _, l := range idleSubjects {
			if err := l.verify(ctx); err != nil {
				return fmt.Errorf("%s: %w", l.subject, err)
			}
			measured[l.subject] = samples{change: {
				report.P50: report.Percentile(l.latencies, 50).Seconds(),
				report.P99: report.Percentile(l.latencies, 99).Seconds(),
			}}
		}
		return nil
	})
	return measured, err
}

// withIdleSubjects starts each subject, adds it to open, and keeps it running for as long as use runs.
func (b *bench) withIdleSubjects(ctx context.Context, subjects []report.Subject, open []*idleSubject, use func(context.Context, []*idleSubject) error) error {
	if len(subjects) == 0 {
		return use(ctx, open)
	}
	t, err := b.newTrial(ctx, subjects[0])
	if err != nil {
		return err
	}
	return t.withMembers(ctx, func(ctx context.Context, m members) error {
		arrived, err := t.watchArrivals(ctx)
		if err != nil {
			return err
		}
		defer arrived.close()
		l := &idleSubject{trial: t, arrived: arrived}
		if err := l.fill(ctx, m); err != nil {
			return fmt.Errorf("%s: %w", t.subject, err)
		}
		return b.withIdleSubjects(ctx, subjects[1:], append(open, l), use)
	})
}

func (l *idleSubject) fill(ctx context.Context, m members) error {
	if err := l.createSources(ctx, changedObjects); err != nil {
		return err
	}
	if err := l.start(ctx, m, l.limited()); err != nil {
		return err
	}
	if _, err := l.arrived.awaitObjects(ctx, changedObjects); err != nil {
		return err
	}
	list, err := l.sources.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	l.changed = list.Items
	return nil
}

// change gives an endpoint a new address, and times that from before the write until the importer's server announces it.
func (l *idleSubject) change(ctx context.Context, number int) error {
	source := &l.changed[number%len(l.changed)]
	addresses := []string{fmt.Sprintf("10.1.%d.%d", number/250%250, 1+number%250)}
	source.Endpoints[0].Addresses = addresses
	began := time.Now()
	updated, err := l.sources.Update(ctx, source, metav1.UpdateOptions{FieldManager: controllerManager})
	if err != nil {
		return err
	}
	*source = *updated
	ended, err := l.arrived.await(ctx, func(slice *discoveryv1.EndpointSlice) bool {
		return slice.Name == source.Name && slices.Equal(slice.Endpoints[0].Addresses, addresses)
	})
	l.latencies = append(l.latencies, ended.Sub(began))
	return err
}
