package main

import (
	"context"

	"github.com/dustin/go-humanize"

	"github.com/skein/skein/test/bench/internal/report"
)

// The names under which results are kept. The existing scenario gives the last three.
const (
	change    = "change"
	unlimited = "unlimited"
	live      = "live"
	existing  = "existing"
	atRest    = "at rest"
	restart   = "restart"
)

// samples are one subject's, by the name of the result.
type samples map[string]report.Sample

// measureRound runs one round, with the subjects in the given order.
type measureRound func(ctx context.Context, b *bench, subjects []report.Subject) (map[report.Subject]samples, error)

type scenario struct {
	name    string
	measure measureRound
	// runs reports whether a subject takes part in a round, which counts from 0.
	runs func(subject report.Subject, round int) bool
}

// scenarios begins with those that the servers' garbage collection would disturb most, since objects pile up.
func scenarios() []scenario {
	// Where the client limit sets the time, rounds hardly differ.
	once := func(_ report.Subject, round int) bool { return round == 0 }
	return []scenario{
		{change, measureChanges, func(report.Subject, int) bool { return true }},
		{unlimited, oneByOne(measureUnlimited), func(subject report.Subject, _ int) bool { return subject != report.Default }},
		{live, oneByOne(measureLive), once},
		{existing, oneByOne(measureExisting), once},
	}
}

func layout(opts options) report.Layout {
	objects := humanize.Comma(int64(opts.objects)) + " objects"
	// A third, rounded down so that it prints well.
	faster, noWorse := report.Bounds{Default: 0.333, Tuned: 0.75}, report.Bounds{Default: 1, Tuned: 1}
	if opts.skipDefault {
		faster.Default, noWorse.Default = 0, 0
	}
	l := report.Layout{
		Headline: []report.Row{
			{Label: "Time for " + objects + ", created while the syncers run", Scenario: live, Metric: report.Time, Bounds: faster},
			{Label: "One change, median", Scenario: change, Metric: report.P50, Bounds: noWorse},
			{Label: "One change, p99", Scenario: change, Metric: report.P99, Bounds: noWorse},
			{Label: "Live heap with " + objects, Scenario: live, Metric: report.Heap, Bounds: noWorse},
			{Label: "Peak RSS with " + objects, Scenario: live, Metric: report.PeakRSS, Bounds: noWorse},
			{Label: "Peak RSS of a restart with " + objects, Scenario: restart, Metric: report.PeakRSS, Bounds: noWorse},
		},
		Details: []report.Row{
			{Label: "Time for " + objects + " that exist before the start", Scenario: existing, Metric: report.Time},
			{Label: "Time for " + objects + ", created while the syncers run with no client limit", Scenario: unlimited, Metric: report.Time},
		},
		Counts: []report.Count{
			{Label: "Writes to send " + objects, Scenario: live, Metric: report.Writes},
			{Label: "Reads to send " + objects, Scenario: live, Metric: report.Reads},
			{Label: "Writes at rest", Scenario: atRest, Metric: report.Writes, Forbidden: true},
			{Label: "Reads at rest", Scenario: atRest, Metric: report.Reads},
			{Label: "Writes of a restart with nothing changed", Scenario: restart, Metric: report.Writes, Forbidden: true},
			{Label: "Reads of a restart with nothing changed", Scenario: restart, Metric: report.Reads},
		},
	}
	if opts.quick {
		return l.WithoutBounds()
	}
	return l
}
