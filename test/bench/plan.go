package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/skein/skein/test/bench/internal/protocol"
	"github.com/skein/skein/test/bench/internal/report"
	"github.com/skein/skein/test/bench/internal/workload"
)

const (
	// growth is the step between sizes, and growthBound the most that it may multiply a cost by.
	growth      = 10
	growthBound = 11
)

// sizes are all that differs between the full run and the quick one.
type sizes struct {
	// clusters is the middle number of clusters, and objects the larger number in each.
	clusters, objects int
	// step divides and multiplies them.
	step int
	// writtenObjects is how many each of the two clusters has that are written to.
	writtenObjects int
	window         time.Duration
	// formClusters all see the same formObjects, of one kind.
	formClusters, formObjects int
}

func fullSizes() sizes {
	return sizes{clusters: 100, objects: 1000, step: growth, writtenObjects: 1250, window: 5 * time.Second, formClusters: 10, formObjects: 2000}
}

func quickSizes() sizes {
	return sizes{clusters: 2, objects: 20, step: 2, writtenObjects: 50, window: time.Second / 5, formClusters: 1, formObjects: 20}
}

// scenario is one way to measure on one fleet.
type scenario struct {
	name    string
	fleet   fleet
	measure func(context.Context, trial) (report.Sample, error)
	// oneRound is for those that are slow, and either steady or without a bound against the peer.
	oneRound bool
	// slowByDefault marks a fleet on which the default peer, which engages one cluster at a time, takes minutes.
	slowByDefault bool
	// collect has the servers collect their garbage before each turn. With a large fleet one collection takes as long as the turn itself.
	collect bool
	// alone leaves the peer out.
	alone bool
	// onRequest keeps it out of a run whose -only does not spell its name.
	onRequest bool
	// path, if set, is forced on the subjects.
	path listPath
	// timeout, if set, replaces the usual one of a subject's process.
	timeout time.Duration
}

func startOf(f fleet) scenario { return scenario{name: f.name(), fleet: f, measure: measureStart} }

func (s scenario) once() scenario {
	s.oneRound = true
	return s
}

// plan is what is run, and what is reported of it.
type plan struct {
	scenarios []scenario
	layout    report.Layout
}

func newPlan(z sizes, hookTime time.Duration) plan {
	written := fleet{family: "written", clusters: 2, objects: z.writtenObjects}
	fewFleet := fleet{family: "few", clusters: z.clusters, objects: workload.ObjectsPerApp}
	differentFleet := fleet{family: "different", clusters: z.clusters, objects: z.objects}
	var (
		idle           = scenario{name: "idle", fleet: fleet{family: "idle", clusters: z.clusters}, measure: measureIdle}
		cpu            = scenario{name: "cpu", fleet: written, measure: measureCPU}
		flooded        = scenario{name: "flooded", fleet: written, measure: measureFlooded}
		blocked        = scenario{name: "blocked", fleet: written, measure: measureBlocked}
		fewSmall       = startOf(fewFleet.withClusters(z.clusters / z.step))
		few            = startOf(fewFleet)
		fewLarge       = startOf(fewFleet.withClusters(z.clusters * z.step)).once()
		similarSmall   = startOf(fleet{family: "similar", clusters: z.clusters, objects: z.objects / z.step, namespaces: 1}).once()
		similar        = startOf(fleet{family: "similar", clusters: z.clusters, objects: z.objects, namespaces: 1}).once()
		differentSmall = startOf(differentFleet.withClusters(z.clusters / z.step))
		different      = startOf(differentFleet)
	)
	fewLarge.slowByDefault = true
	similarSmall.collect, similar.collect, differentSmall.collect, different.collect = true, true, true, true
	forms, million := planForms(z), planMillion(differentSmall.fleet, z.clusters*z.step)
	// The large fleets come last, when the servers' own garbage can no longer disturb the fine measurements.
	// differentSmall follows different, so that the two are compared on servers that hold the same objects.
	p := plan{scenarios: slices.Concat(
		[]scenario{idle, cpu, flooded, blocked, fewSmall, few, fewLarge}, forms.scenarios,
		[]scenario{similarSmall, similar, different, differentSmall}, million.scenarios,
	)}
	p.layout.Bounded, p.layout.Alone = forms.layout.Bounded, million.layout.Alone

	row := func(label string, s scenario, metric report.Metric, againstDefault, againstTuned float64) report.Row {
		return report.Row{Label: label, Scenario: s.name, Metric: metric, Bounds: report.Bounds{Default: againstDefault, Tuned: againstTuned}}
	}
	builtIn, custom := formName(protocol.BuiltIn, string(streamed)), formName(protocol.Custom, string(streamed))
	p.layout.Headline = []report.Row{
		{Label: "Live heap, " + different.fleet.describe(), Scenario: different.name, Metric: report.Heap, Bounds: heapBounds},
		{Label: "Live heap per custom object", Scenario: custom, Metric: report.Heap, Bounds: heapBounds},
		{Label: "Peak RSS per built-in object", Scenario: builtIn, Metric: report.PeakRSS, Bounds: peakBounds},
		{Label: "Peak RSS per custom object", Scenario: custom, Metric: report.PeakRSS, Bounds: peakBounds},
		row("Heap per idle cluster", idle, report.Heap, 1.25, 1.25),
		row("Goroutines per idle cluster", idle, report.Goroutines, 2, 2),
		row("Time to reconcile "+few.fleet.describe(), few, report.Time, 0.33, 0.33),
		row("CPU per event", cpu, report.CPU, 1.25, 1.25),
		row("p99 to hook while another cluster floods", flooded, report.P99, 0.1, 0.5),
		row("p99 to hook while another cluster's hooks block", blocked, report.P99, 0.1, 0.5),
	}
	floodLabel := fmt.Sprintf("The flood's rate; with hooks of %s, the tuned peer keeps up with %.0f/s", hookTime, protocol.TunedWorkers/hookTime.Seconds())
	p.layout.Details = slices.Concat([]report.Row{{Label: floodLabel, Scenario: flooded.name, Metric: report.FloodRate}}, forms.layout.Details)
	for _, s := range []scenario{differentSmall, different, similarSmall, similar, fewSmall, few, fewLarge} {
		for _, metric := range []report.Metric{report.Heap, report.PeakRSS, report.Time} {
			p.layout.Details = append(p.layout.Details, report.Row{Label: fmt.Sprintf("%s: %s", s.fleet.describe(), metric), Scenario: s.name, Metric: metric})
		}
	}
	for _, pair := range [][2]scenario{{fewSmall, few}, {few, fewLarge}, {differentSmall, different}, {similarSmall, similar}} {
		for _, metric := range []report.Metric{report.Heap, report.Time} {
			p.layout.Scaling = append(p.layout.Scaling, report.Step{
				Label: fmt.Sprintf("From %s to %s", pair[0].fleet.describe(), pair[1].fleet.describe()),
				From:  pair[0].name, To: pair[1].name, Metric: metric, Bound: growthBound,
			})
		}
	}
	return p
}

// planMillion has many clusters share the namespaces of a small fleet, since writing a million objects would take an hour.
func planMillion(small fleet, clusters int) plan {
	f := small.withClusters(clusters)
	f.namespaces = small.clusters
	s := scenario{name: "million", fleet: f, measure: measureStart, alone: true, onRequest: true, timeout: time.Hour}.once()
	p := plan{scenarios: []scenario{s}}
	label := fmt.Sprintf("%s × %s objects, of which %s differ",
		humanize.Comma(int64(f.clusters)), humanize.Comma(int64(f.objects)), humanize.Comma(int64(f.namespaces*f.objects)))
	for _, metric := range []report.Metric{report.Heap, report.PeakRSS, report.Time} {
		p.layout.Alone = append(p.layout.Alone, report.Row{Label: fmt.Sprintf("%s: %s", label, metric), Scenario: s.name, Metric: metric})
	}
	return p
}

func (f fleet) describe() string {
	kind := "different"
	if f.namespaces > 0 {
		kind = "similar"
	}
	return fmt.Sprintf("%s × %s %s objects", humanize.Comma(int64(f.clusters)), humanize.Comma(int64(f.objects)), kind)
}
