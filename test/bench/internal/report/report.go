package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Bounds are the highest ratios of skein to the peer that pass. Zero is no bound.
type Bounds struct{ Default, Tuned float64 }

func (b Bounds) against(peer Subject) float64 {
	if peer == Tuned {
		return b.Tuned
	}
	return b.Default
}

// Row compares the subjects on one metric of one scenario.
type Row struct {
	Label    string
	Scenario string
	Metric   Metric
	Bounds   Bounds
}

// Step compares a scenario with a larger one.
type Step struct {
	Label    string
	From, To string
	Metric   Metric
	// Bound is the highest factor that passes for skein. Zero is no bound.
	Bound float64
}

// Count shows a number that may be zero, and so has no ratio.
type Count struct {
	Label    string
	Scenario string
	Metric   Metric
	// Forbidden fails skein unless the number is zero in every round.
	Forbidden bool
}

// Layout says what to report. What was not run is left out.
type Layout struct {
	// Headline has the rows of the chart. Their bounds are checked.
	Headline []Row
	// Bounded has further rows whose bounds are checked. It may repeat those of the headline.
	Bounded []Row
	Details []Row
	// Alone has rows that show only skein's figure.
	Alone   []Row
	Counts  []Count
	Scaling []Step
}

// WithoutBounds returns a layout that no ratio or factor can fail.
func (l Layout) WithoutBounds() Layout {
	l.Headline, l.Bounded, l.Scaling = slices.Clone(l.Headline), slices.Clone(l.Bounded), slices.Clone(l.Scaling)
	for _, rows := range [][]Row{l.Headline, l.Bounded} {
		for n := range rows {
			rows[n].Bounds = Bounds{}
		}
	}
	for n := range l.Scaling {
		l.Scaling[n].Bound = 0
	}
	return l
}

// WithoutPeer returns a layout that shows only skein's figure of each row, and has no bounds.
func (l Layout) WithoutPeer() Layout {
	return Layout{Alone: slices.Concat(l.boundedRows(), l.Details, l.Alone)}
}

// boundedRows leaves out the headline's rows that Bounded repeats.
func (l Layout) boundedRows() []Row {
	repeated := func(row Row) bool {
		return slices.ContainsFunc(l.Bounded, func(other Row) bool {
			other.Label = row.Label
			return other == row
		})
	}
	return slices.Concat(slices.DeleteFunc(slices.Clone(l.Headline), repeated), l.Bounded)
}

// Report is the outcome of a run.
type Report struct {
	Layout  Layout
	Results Results
	// Names replace those of subjects, for peers that are not one library with two settings.
	Names map[Subject]string
	// Note follows the tables.
	Note    string
	Machine string
}

func (r Report) name(subject Subject) string { return cmp.Or(r.Names[subject], string(subject)) }

// HasHeadline reports whether there is a headline, and all its rows were measured.
func (r Report) HasHeadline() bool {
	return len(r.Layout.Headline) > 0 && len(r.measured(r.Layout.Headline)) == len(r.Layout.Headline)
}

// Verdict returns an error that names every bound that was missed.
func (r Report) Verdict() error {
	if missed := r.Missed(); len(missed) > 0 {
		return fmt.Errorf("bounds missed:\n  %s", strings.Join(missed, "\n  "))
	}
	return nil
}

// Missed describes each bound that the median does not keep.
func (r Report) Missed() []string {
	var missed []string
	for _, row := range r.measured(r.Layout.boundedRows()) {
		for _, peer := range peers() {
			if ratio, bound := r.Results.ratio(row, peer).median, row.Bounds.against(peer); !keeps(ratio, bound) {
				missed = append(missed, fmt.Sprintf("%s, against %s: %s > %v", row.Label, r.name(peer), significant(ratio, 3), bound))
			}
		}
	}
	for _, count := range r.measuredCounts() {
		if highest := r.highest(count); count.Forbidden && highest != 0 {
			missed = append(missed, fmt.Sprintf("%s: %s > 0", count.Label, count.Metric.format(highest)))
		}
	}
	for _, step := range r.measuredSteps() {
		if factor := r.Results.factor(step, Skein); !keeps(factor, step.Bound) {
			missed = append(missed, fmt.Sprintf("%s, %s: %s > %v", step.Label, step.Metric, significant(factor, 3), step.Bound))
		}
	}
	return missed
}

// keeps fails a value that no sound measurement gives, such as NaN.
func keeps(value, bound float64) bool { return bound == 0 || value > 0 && value <= bound }

func (r Report) measured(rows []Row) []Row {
	return slices.DeleteFunc(slices.Clone(rows), func(row Row) bool { return len(r.Results[row.Scenario]) == 0 })
}

func (r Report) measuredCounts() []Count {
	return slices.DeleteFunc(slices.Clone(r.Layout.Counts), func(count Count) bool { return len(r.Results[count.Scenario]) == 0 })
}

func (r Report) highest(count Count) float64 {
	return r.Results.figures(count.Scenario, Skein, count.Metric).high
}

func (r Report) measuredSteps() []Step {
	return slices.DeleteFunc(slices.Clone(r.Layout.Scaling), func(step Step) bool {
		return len(r.Results[step.From]) == 0 || len(r.Results[step.To]) == 0
	})
}
