package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"github.com/skein/skein/test/bench/internal/harness"
	"github.com/skein/skein/test/bench/internal/report"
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

// run has the keyed subject write every output. The others take those over, since writing them takes the servers minutes.
func (b *bench) run(ctx context.Context, s size) error {
	log.Printf("creating %s", s)
	if err := b.fleet.grow(ctx, s); err != nil {
		return err
	}
	for _, name := range []report.Subject{keyed, handwritten, snapshot} {
		if name == keyed || b.quick {
			if err := b.fleet.deleteOutputs(ctx); err != nil {
				return err
			}
		}
		t := &trial{bench: b, size: s, subject: name}
		err := t.with(ctx, t.measure)
		if err == nil && name == keyed {
			err = t.with(ctx, t.measureRestart)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", programs[name], err)
		}
		if err := b.fleet.services[0].setExported(ctx, true); err != nil {
			return err
		}
	}
	return nil
}

// trial is one subject at one size.
type trial struct {
	*bench
	size    size
	subject report.Subject
	process process
}

func (t *trial) with(ctx context.Context, use func(context.Context) error) error {
	log.Printf("starting %s", programs[t.subject])
	return harness.WithProcess(ctx, filepath.Join(t.binaries, programs[t.subject]), t.env, harness.ProcessTimeout, func(ctx context.Context, p process) error {
		t.process = p
		if _, err := p.SetUp(t.fleet.setup); err != nil {
			return err
		}
		if err := t.settle(ctx); err != nil {
			return err
		}
		return use(ctx)
	})
}

// measure ends by removing the first Service's export, to show that the subject prunes.
func (t *trial) measure(ctx context.Context) error {
	for round := range t.rounds {
		if err := t.measureChanges(ctx, round); err != nil {
			return err
		}
	}
	for round := 0; round < t.rounds && t.subject == keyed; round++ {
		if err := t.measureHang(ctx, round); err != nil {
			return err
		}
	}
	if err := t.fleet.services[0].setExported(ctx, false); err != nil {
		return err
	}
	return t.settle(ctx)
}

func (t *trial) measureChanges(ctx context.Context, round int) error {
	changes := t.changes
	if t.subject == snapshot {
		changes = max(2, changes/50)
	}
	before, err := t.process.Ask(subject.Request{Collect: true})
	if err != nil {
		return err
	}
	if _, err := t.fleet.change(ctx, t.pick(round, changes, 1), t.fleet.members); err != nil {
		return err
	}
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

// measureHang times the first member's own Services on that member, before and just after their second importer hangs.
func (t *trial) measureHang(ctx context.Context, round int) error {
	timed, other := t.fleet.members[:1], t.fleet.members[1]
	services := t.pick(round, max(1, t.changes/2), len(t.fleet.members))
	slowest := func(scenario string) error {
		times, err := t.fleet.change(ctx, services, timed)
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
	if _, err := t.fleet.change(ctx, t.pick(0, 1, 1), t.fleet.members); err != nil {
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
		wrong, err := t.fleet.wrongOutput(ctx)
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
