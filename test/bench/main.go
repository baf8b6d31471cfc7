// Command bench measures skein beside multicluster-runtime, on real API servers. It needs Linux.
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
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/test/bench/internal/harness"
	"github.com/skein/skein/test/bench/internal/report"
)

const subjectPackages = "github.com/skein/skein/test/bench/subjects/..."

type options struct {
	rounds                       int
	only                         regexp.Regexp
	quick, patient, eager, alone bool
	hookTime                     time.Duration
	chart, profiles              string
}

func main() {
	var opts options
	flag.IntVar(&opts.rounds, "rounds", 0, "how often each subject runs each scenario; the default is three times, or once for a slow scenario")
	flag.TextVar(&opts.only, "only", regexp.MustCompile(""), "run only the scenarios that match this `regexp`, such as form-custom-plain; million runs only if it is spelled out")
	flag.BoolVar(&opts.alone, "alone", false, "run only skein, with no ratios or bounds")
	flag.BoolVar(&opts.quick, "quick", false, "check the benchmark itself: tiny sizes, one round and no bounds")
	flag.BoolVar(&opts.patient, "patient", false, "also run the default peer on 1,000 clusters, which takes it five minutes")
	flag.BoolVar(&opts.eager, "eager", false, "tune the peer further, by making each cluster's informers before its cache starts")
	flag.DurationVar(&opts.hookTime, "hook-time", 250*time.Millisecond, "how long a hook takes on the flooded cluster; it is a flood only if the tuned peer cannot keep up")
	flag.StringVar(&opts.chart, "chart", "", "write an SVG chart of the ratios to this `path`, if all its scenarios are run")
	flag.StringVar(&opts.profiles, "profiles", "", "write skein's CPU, heap and allocation profiles to this `folder`, which costs it time and memory")
	harness.Main(func(ctx context.Context) error { return run(ctx, opts) })
}

func run(ctx context.Context, opts options) error {
	if opts.rounds < 0 || opts.hookTime <= 0 {
		return errors.New("-rounds and -hook-time must be positive")
	}
	z := fullSizes()
	if opts.quick {
		z, opts.rounds = quickSizes(), 1
	}
	p := newPlan(z, opts.hookTime)
	if opts.quick {
		p.layout = p.layout.WithoutBounds()
	}
	if opts.alone {
		p.layout = p.layout.WithoutPeer()
	}
	scenarios, err := selectScenarios(p.scenarios, opts)
	if err != nil {
		return err
	}
	if err := makeOutputFolders(opts); err != nil {
		return err
	}

	outcome := report.Report{Layout: p.layout, Results: report.Results{}, Note: "A fleet is given as clusters × objects in each.\n" + formsNote(z)}
	r := &runner{
		profiles: opts.profiles, rounds: opts.rounds, window: z.window, hookTime: opts.hookTime,
		patient: opts.patient, eager: opts.eager, alone: opts.alone, baselines: map[baseline]report.Sample{},
	}
	err = measure(ctx, r, scenarios, &outcome)
	if len(outcome.Results) > 0 {
		_, printErr := fmt.Print(outcome.Markdown())
		err = errors.Join(err, printErr)
	}
	if err != nil {
		return err
	}
	// A part of the benchmark must not replace the chart of the whole.
	if opts.chart != "" && !opts.quick && outcome.HasHeadline() {
		err = writeChart(opts.chart, outcome)
	}
	return errors.Join(err, outcome.Verdict())
}

func selectScenarios(all []scenario, opts options) ([]scenario, error) {
	only := &opts.only
	selected := slices.DeleteFunc(slices.Clone(all), func(s scenario) bool {
		wanted := !s.onRequest || opts.quick || strings.Contains(only.String(), s.name)
		return !wanted || !only.MatchString(s.name)
	})
	if len(selected) > 0 {
		return selected, nil
	}
	var names []string
	for _, s := range all {
		names = append(names, s.name)
	}
	return nil, fmt.Errorf("-only %q matches none of %s", only, strings.Join(names, ", "))
}

// makeOutputFolders finds a bad path before the run, not after it.
func makeOutputFolders(opts options) error {
	return errors.Join(os.MkdirAll(filepath.Dir(opts.chart), 0o755), os.MkdirAll(filepath.Clean(opts.profiles), 0o755))
}

// measure gives r its binaries and servers, and removes them afterwards.
func measure(ctx context.Context, r *runner, scenarios []scenario, outcome *report.Report) (err error) {
	if r.binaries, err = os.MkdirTemp("", "skein-bench"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(r.binaries)) }()
	log.Print("building the subjects")
	if err := harness.Build(ctx, r.binaries, subjectPackages); err != nil {
		return err
	}
	r.env = harness.Environment()
	log.Print("starting the servers")
	if r.servers, err = startServers(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.servers.Stop()) }()
	if outcome.Machine, err = harness.DescribeMachine(ctx, r.servers.Hub.Config(), "sigs.k8s.io/controller-runtime", "sigs.k8s.io/multicluster-runtime"); err != nil {
		return err
	}
	return r.run(ctx, scenarios, outcome.Results)
}

func writeChart(path string, outcome report.Report) error {
	chart, err := outcome.Chart()
	if err != nil {
		return err
	}
	return os.WriteFile(path, chart, 0o644)
}
