// Command translate measures skein's keyed translation beside a controller written by hand, and beside a snapshot translation,
// on a real API server for each cluster. It needs Linux.
//
// It prints Markdown tables, and fails if skein misses a bound. Progress and raw results go to standard error.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/skein/skein/test/bench/internal/harness"
	"github.com/skein/skein/test/bench/internal/report"
)

const subjectPackages = "github.com/skein/skein/test/bench/translate/subjects/..."

type options struct {
	services, clusters, importers, rounds, changes int
	quick                                          bool
}

func main() {
	var opts options
	flag.IntVar(&opts.services, "services", 10000, "how many Services are exported, after a run with a tenth as many; the bounds are meant for the default")
	flag.IntVar(&opts.clusters, "clusters", 10, "how many members there are")
	flag.IntVar(&opts.importers, "importers", 2, "how many members have each namespace, and so import its Services")
	flag.IntVar(&opts.rounds, "rounds", 5, "how often each subject's changes are measured")
	flag.IntVar(&opts.changes, "changes", 400, "how many endpoints change in a round; a two-hundredth as many for the snapshot, which is slow")
	flag.BoolVar(&opts.quick, "quick", false, "check the benchmark itself: tiny sizes, and no bounds on ratios")
	harness.Main(func(ctx context.Context) error { return run(ctx, opts) })
}

func run(ctx context.Context, opts options) error {
	if opts.quick {
		opts.services, opts.clusters, opts.importers, opts.rounds, opts.changes = 60, 3, 2, 1, 20
	}
	if min(opts.rounds, opts.changes) < 1 || opts.importers < 2 || opts.importers > opts.clusters || opts.services < 20*opts.clusters {
		return errors.New("-rounds and -changes must be positive, -importers from 2 to -clusters, and -services at least 20 times -clusters")
	}
	outcome := report.Report{
		Layout: layout(opts), Results: report.Results{}, Names: map[report.Subject]string{handwritten: programs[handwritten], snapshot: programs[snapshot]},
		Note: fmt.Sprintf("skein is the keyed translation. Each Service is exported by one of %d clusters, and imported by %d.", opts.clusters, opts.importers),
	}
	err := measure(ctx, opts, &outcome)
	if len(outcome.Results) > 0 {
		_, printErr := fmt.Print(outcome.Markdown())
		err = errors.Join(err, printErr)
	}
	if err != nil {
		return err
	}
	return outcome.Verdict()
}

// measure adds to outcome as results come, so that a failure does not lose the earlier ones.
func measure(ctx context.Context, opts options, outcome *report.Report) (err error) {
	b := &bench{options: opts, env: harness.Environment(), results: outcome.Results}
	if b.binaries, err = os.MkdirTemp("", "skein-bench"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.binaries)) }()
	log.Print("building the subjects")
	if err := harness.Build(ctx, b.binaries, subjectPackages); err != nil {
		return err
	}
	log.Print("starting the servers")
	var names []string
	for n := range opts.clusters {
		names = append(names, fmt.Sprintf("cluster-%d", n))
	}
	servers, err := harness.StartServers(ctx, names...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, servers.Stop()) }()
	if outcome.Machine, err = harness.DescribeMachine(ctx, servers.Hub.Config(), "sigs.k8s.io/controller-runtime"); err != nil {
		return err
	}
	if b.fleet, err = newFleet(ctx, servers.Members(), opts.importers); err != nil {
		return err
	}
	for _, size := range opts.sizes() {
		if err := b.run(ctx, size); err != nil {
			return fmt.Errorf("%s: %w", size, err)
		}
	}
	return nil
}
