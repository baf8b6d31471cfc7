package main

import (
	"github.com/dustin/go-humanize"

	"github.com/skein/skein/test/bench/internal/report"
	"github.com/skein/skein/test/bench/translate/desired"
)

// The subjects, by the columns that they have in a report.
const (
	keyed       = report.Skein
	handwritten = report.Default
	snapshot    = report.Tuned
)

var programs = map[report.Subject]string{keyed: "keyed", handwritten: "handwritten", snapshot: "snapshot"}

var copies = map[report.Subject]desired.Copy{keyed: desired.ForSkein, handwritten: desired.ForPeer, snapshot: desired.ForSkein}

// size is a number of exported Services. Results are kept under its name and one of the scenarios.
type size int

func (s size) String() string { return humanize.Comma(int64(s)) + " Services" }

func (s size) with(scenario string) string { return s.String() + ", " + scenario }

const (
	change  = "change"
	sound   = "sound fleet"
	hung    = "hung member"
	restart = "restart"
)

func (o options) sizes() [2]size { return [2]size{size(o.services / 10), size(o.services)} }

func layout(opts options) report.Layout {
	small, large := opts.sizes()[0], opts.sizes()[1]
	l := report.Layout{Scaling: []report.Step{
		{Label: "From " + small.String() + " to " + large.String(), From: small.with(change), To: large.with(change), Metric: report.CPU, Bound: 1.5},
	}}
	for _, s := range []size{large, small} {
		cpu := report.Bounds{Default: 1.18}
		if s == large {
			cpu.Tuned = 0.01
		}
		l.Bounded = append(l.Bounded,
			report.Row{Label: "CPU for one endpoint's change, " + s.String(), Scenario: s.with(change), Metric: report.CPU, Bounds: cpu},
			report.Row{Label: "Live heap, " + s.String(), Scenario: s.with(change), Metric: report.Heap, Bounds: report.Bounds{Default: 1.25}},
		)
		l.Alone = append(l.Alone,
			report.Row{Label: "The slowest update in a sound fleet, " + s.String(), Scenario: s.with(sound), Metric: report.Time},
			report.Row{Label: "The slowest update beside a hung member, " + s.String(), Scenario: s.with(hung), Metric: report.Time},
		)
		l.Counts = append(l.Counts,
			report.Count{Label: "Writes for one endpoint's change, " + s.String(), Scenario: s.with(change), Metric: report.Writes},
			report.Count{Label: "Writes for a restart with nothing changed, " + s.String(), Scenario: s.with(restart), Metric: report.Writes, Forbidden: true},
		)
		l.Scaling = append(l.Scaling,
			report.Step{Label: "The slowest update, from a sound fleet to a hung member, " + s.String(), From: s.with(sound), To: s.with(hung), Metric: report.Time, Bound: 2},
		)
	}
	if opts.quick {
		return l.WithoutBounds()
	}
	return l
}
