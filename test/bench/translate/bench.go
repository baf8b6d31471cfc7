package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"github.com/skein/skein/test/bench/internal/harness"
	"github.com/skein/skein/test/bench/internal/report"
	"github.com/skein/skein/test/bench/translate/desired"
	"github.com/skein/skein/test/bench/translate/subject"
)

const (
	// A subject is at rest when, for restTime, it has written nothing and used less than restCPU.
	restTime = 500 * time.Millisecond
	restCPU  = restTime / 50
	// settleAttempts is how often a subject may come to rest with wrong outputs, as it does while it waits for a server or a retry.
	settleAttempts = 30
)

type process = harness.Process[subject.Setup, subject.Request, subject.Reply]

// bench runs the subjects in turn, on one fleet.
type bench struct {
	options
	fleet *fleet
	// binaries is the folder of the subjects' programs.
	binaries string
	// env is for the subjects. It lacks what was set for the servers.
	env     []string
	results report.Results
}

// run has the keyed subject write its outputs. The snapshot takes those over, since writing them takes the servers minutes.
func (b *bench) run(ctx context.Context, s size) error {
	log.Printf("creating %s", s)
	if err := errors.Join(b.fleet.grow(ctx, s), b.fleet.deleteOutputs(ctx)); err != nil {
		return err
	}
	if err := b.with(ctx, s, keyed, measureHangs); err != nil {
		return err
	}
	// A machine's speed drifts by more than these two differ, so they run at once and their changes alternate.
	err := b.with(ctx, s, keyed, func(ctx context.Context, first *trial) error {
		if err := first.measureRestart(ctx); err != nil {
			return err
		}
		return b.with(ctx, s, handwritten, func(ctx context.Context, second *trial) error { return measureChanges(ctx, b.changes, first, second) })
	})
	if err != nil {
		return err
	}
	return b.with(ctx, s, snapshot, func(ctx context.Context, t *trial) error { return measureChanges(ctx, max(2, b.changes/200), t) })
}

// trial is one subject at one size.
type trial struct {
	*bench
	size    size
	subject report.Subject
	process process
}

// with starts a subject, and calls use once that is at rest.
func (b *bench) with(ctx context.Context, s size, name report.Subject, use func(context.Context, *trial) error) error {
	log.Printf("starting %s", programs[name])
	err := harness.WithProcess(ctx, filepath.Join(b.binaries, programs[name]), b.env, 3*harness.ProcessTimeout, func(ctx context.Context, p process) error {
		t := &trial{bench: b, size: s, subject: name, process: p}
		if _, err := p.SetUp(b.fleet.setup); err != nil {
			return err
		}
		if err := t.settle(ctx); err != nil {
			return err
		}
		return use(ctx, t)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", programs[name], err)
	}
	return nil
}

// measureChanges ends by removing an export and putting it back, to show that the subjects prune and create.
func measureChanges(ctx context.Context, changes int, trials ...*trial) error {
	first := trials[0]
	var seen []desired.Copy
	for _, t := range trials {
		seen = append(seen, copies[t.subject])
	}
	change := func(round int) error {
		_, err := first.fleet.change(ctx, first.pick(round, changes, 1), first.fleet.members, seen...)
		return err
	}
	// A process's first write to a cluster sets up its client, so one round is not counted.
	err := change(first.rounds)
	for round := 0; round < first.rounds && err == nil; round++ {
		before := make([]subject.Reply, len(trials))
		for n, t := range trials {
			if before[n], err = t.process.Ask(subject.Request{Collect: true}); err != nil {
				return err
			}
		}
		err = change(round)
		for n, t := range trials {
			err = errors.Join(err, t.recordChanges(round, changes, before[n]))
		}
	}
	for _, exported := range []bool{false, true} {
		if err != nil {
			return err
		}
		err = first.fleet.services[0].setExported(ctx, exported)
		for _, t := range trials {
			err = errors.Join(err, t.settle(ctx))
		}
	}
	return err
}

func (t *trial) recordChanges(round, changes int, before subject.Reply) error {
	after, err := t.rest()
	if err != nil {
		return err
	}
	// A collection is due each time that the live heap has been allocated again. A round may be too short for one on a large heap,
	// so those that were due and did not run are added, fractions included.
	due := float64(after.Allocated-before.Allocated)/float64(before.LiveHeap) - float64(after.Collections-before.Collections)
	cpu := (after.CPU - before.CPU).Seconds() + max(0, due)*before.CollectionCPU.Seconds()
	t.record(change, round, report.Sample{
		report.CPU: cpu / float64(changes), report.Heap: float64(before.LiveHeap), report.Writes: float64(after.Writes-before.Writes) / float64(changes),
	})
	return nil
}

func measureHangs(ctx context.Context, t *trial) error {
	for round := range t.rounds {
		if err := t.measureHang(ctx, round); err != nil {
			return err
		}
	}
	return nil
}

// measureHang times the first member's own Services on that member, before and just after their second importer hangs.
func (t *trial) measureHang(ctx context.Context, round int) error {
	timed, other := t.fleet.members[:1], t.fleet.members[1]
	services := t.pick(round, max(1, t.changes/4), len(t.fleet.members))
	slowest := func(scenario string) error {
		times, err := t.fleet.change(ctx, services, timed, copies[t.subject])
		if err == nil {
			t.record(scenario, round, report.Sample{report.Time: slices.Max(times).Seconds()})
		}
		return err
	}
	if err := slowest(sound); err != nil {
		return err
	}
	other.Hang()
	err := slowest(hung)
	other.Heal()
	if err != nil {
		return err
	}
	return t.settle(ctx)
}

// measureRestart makes one change, which shows that the subject has really started, and does not count the writes that this needs.
func (t *trial) measureRestart(ctx context.Context) error {
	if _, err := t.fleet.change(ctx, t.pick(0, 1, 1), t.fleet.members, copies[t.subject]); err != nil {
		return err
	}
	total, err := t.rest()
	if err == nil {
		t.record(restart, 0, report.Sample{report.Writes: float64(total.Writes) - float64(t.importers)})
	}
	return err
}

// pick returns Services whose numbers are multiples of step, the same for each subject, and never the first.
func (t *trial) pick(round, count, step int) (services []*service) {
	random := rand.New(rand.NewPCG(uint64(round), 0))
	for range count {
		services = append(services, t.fleet.services[step*(1+random.IntN(int(t.size)/step-1))])
	}
	return services
}

// settle waits until the subject is at rest with the right outputs.
func (t *trial) settle(ctx context.Context) error {
	for attempt := 1; ; attempt++ {
		if _, err := t.rest(); err != nil {
			return err
		}
		wrong, err := t.fleet.wrongOutput(ctx, copies[t.subject])
		if err != nil || wrong == "" {
			return err
		}
		if attempt == settleAttempts {
			return fmt.Errorf("at rest, %s", wrong)
		}
	}
}

// rest returns the subject's totals once it is at rest. It fails when the subject's context ends, which ends the process.
func (t *trial) rest() (subject.Reply, error) {
	last, err := t.process.Ask(subject.Request{})
	for err == nil {
		time.Sleep(restTime)
		earlier := last
		if last, err = t.process.Ask(subject.Request{}); last.Writes == earlier.Writes && last.CPU-earlier.CPU < restCPU {
			break
		}
	}
	return last, err
}

func (t *trial) record(scenario string, round int, sample report.Sample) {
	name := t.size.with(scenario)
	if len(t.results[name]) == round {
		t.results[name] = append(t.results[name], report.Round{})
	}
	t.results[name][round][t.subject] = sample
	log.Printf("%s, round %d, %s: %s", name, round+1, programs[t.subject], sample)
}
