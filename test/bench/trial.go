package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/skein/skein/test/bench/internal/harness"
	"github.com/skein/skein/test/bench/internal/protocol"
	"github.com/skein/skein/test/bench/internal/report"
)

type process = harness.Process[protocol.Setup, protocol.Request, protocol.Reply]

// trial is one subject's turn in one round of a scenario.
type trial struct {
	*runner
	scenario scenario
	subject  report.Subject
}

// started is a subject that has reconciled its whole fleet and come to rest.
type started struct {
	process
	sample report.Sample
}

// withSubject runs a fresh process on f.
func (t trial) withSubject(ctx context.Context, f fleet, use func(context.Context, started) error) error {
	if err := t.servers.prepare(ctx, f); err != nil {
		return err
	}
	setup := protocol.Setup{
		HubKubeconfig: t.servers.hubKubeconfig, Namespace: f.name(),
		Clusters: f.clusters, Objects: f.clusters * f.objects, Form: f.form, Tuned: t.subject == report.Tuned, Eager: t.eager,
	}
	binary := "peer"
	if t.subject == report.Skein {
		binary = "skein"
		if t.profiles != "" {
			setup.ProfilePrefix = filepath.Join(t.profiles, t.scenario.name)
			if f != t.scenario.fleet {
				setup.ProfilePrefix += fmt.Sprintf(".%dx%d", f.clusters, f.objects)
			}
		}
	}
	env := t.env
	if t.scenario.path != "" {
		env = append(slices.Clone(env), t.scenario.path.env())
	}
	return harness.WithProcess(ctx, filepath.Join(t.binaries, binary), env, cmp.Or(t.scenario.timeout, harness.ProcessTimeout), func(ctx context.Context, p process) error {
		ready, err := p.SetUp(setup)
		if err != nil {
			return err
		}
		weighed, err := p.Ask(protocol.Request{Verb: protocol.Weigh})
		if err != nil {
			return err
		}
		footprint := weighed.Footprint
		if footprint.Reconciled != setup.Objects {
			return fmt.Errorf("%d objects were reconciled, and the fleet has %d", footprint.Reconciled, setup.Objects)
		}
		return use(ctx, started{p, report.Sample{
			report.Time:       ready.Elapsed.Seconds(),
			report.SyncCPU:    ready.CPU.Seconds(),
			report.Heap:       float64(footprint.LiveHeap),
			report.PeakRSS:    float64(footprint.PeakRSS),
			report.Goroutines: float64(footprint.Goroutines),
		}})
	})
}

func (t trial) weigh(ctx context.Context, f fleet) (sample report.Sample, err error) {
	err = t.withSubject(ctx, f, func(_ context.Context, s started) error {
		sample = s.sample
		return nil
	})
	return sample, err
}

// measureStart gives the time and the memory that it takes to reconcile the fleet.
func measureStart(ctx context.Context, t trial) (report.Sample, error) {
	return t.weigh(ctx, t.scenario.fleet)
}

// measureIdle gives what each cluster adds to a process that has none.
func measureIdle(ctx context.Context, t trial) (report.Sample, error) {
	f := t.scenario.fleet
	without, err := t.weigh(ctx, f.withClusters(0))
	if err != nil {
		return nil, err
	}
	with, err := t.weigh(ctx, f)
	if err != nil {
		return nil, err
	}
	sample := report.Sample{}
	for _, metric := range []report.Metric{report.Heap, report.Goroutines} {
		sample[metric] = (with[metric] - without[metric]) / float64(f.clusters)
	}
	return sample, nil
}
