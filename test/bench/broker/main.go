// Command broker measures skein's broker syncer beside Submariner's admiral, on real API servers. It needs Linux.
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
	"regexp"
	"slices"
	"time"

	"github.com/skein/skein/test/bench/internal/harness"
	"github.com/skein/skein/test/bench/internal/report"
)

const subjectPackages = "github.com/skein/skein/test/bench/broker/subjects/..."

type options struct {
	rounds, objects, changes, qps int
	rest                          time.Duration
	only                          regexp.Regexp
	quick, skipDefault            bool
}

func main() {
	var opts options
	flag.IntVar(&opts.rounds, "rounds", 3, "how often each subject runs each scenario; the slow ones run once")
	flag.IntVar(&opts.objects, "objects", 2000, "how many EndpointSlices are sent; the bounds are meant for the default")
	flag.IntVar(&opts.changes, "changes", 250, "how many single changes are timed for each subject in a round")
	flag.IntVar(&opts.qps, "qps", 50, "the requests a second, and the burst, of every subject's client of each server")
	flag.DurationVar(&opts.rest, "rest", 3*time.Second, "how long the members are watched at rest")
	flag.TextVar(&opts.only, "only", regexp.MustCompile(""), "run only the scenarios that match this `regexp`: change, unlimited, live, existing")
	flag.BoolVar(&opts.quick, "quick", false, "check the benchmark itself: tiny sizes, one round and no bounds on ratios")
	flag.BoolVar(&opts.skipDefault, "skip-default", false, "leave out admiral at its defaults, and the bounds against it")
	harness.Main(func(ctx context.Context) error { return run(ctx, opts) })
}

func run(ctx context.Context, opts options) error {
	if min(opts.rounds, opts.objects, opts.changes, opts.qps) < 1 || opts.rest <= 0 {
		return errors.New("-rounds, -objects, -changes, -qps and -rest must be positive")
	}
	if opts.quick {
		opts.rounds, opts.objects, opts.changes, opts.rest = 1, 50, 20, time.Second/4
	}
	selected := slices.DeleteFunc(scenarios(), func(s scenario) bool { return !opts.only.MatchString(s.name) })
	if len(selected) == 0 {
		return fmt.Errorf("-only %q matches no scenario: see -help", &opts.only)
	}

	outcome := report.Report{
		Layout: layout(opts), Results: report.Results{},
		Note: fmt.Sprintf("The peer is admiral. The client limit is %d requests a second.", opts.qps),
	}
	err := measure(ctx, opts, selected, &outcome)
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
func measure(ctx context.Context, opts options, selected []scenario, outcome *report.Report) (err error) {
	b := &bench{options: opts, env: harness.Environment()}
	if b.binaries, err = os.MkdirTemp("", "skein-bench"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.binaries)) }()
	log.Print("building the subjects")
	if err := harness.Build(ctx, b.binaries, subjectPackages); err != nil {
		return err
	}
	log.Print("starting the servers")
	if b.servers, err = harness.StartServers(ctx, exporter, importer); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.servers.Stop()) }()
	if outcome.Machine, err = harness.DescribeMachine(ctx, b.servers.Hub.Config(), "k8s.io/client-go", "github.com/submariner-io/admiral"); err != nil {
		return err
	}
	for _, s := range selected {
		if err := b.run(ctx, s, outcome.Results); err != nil {
			return err
		}
	}
	return nil
}
