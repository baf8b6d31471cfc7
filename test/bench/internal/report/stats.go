package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// Percentile returns the value of the nearest rank. There must be at least one value.
func Percentile[T cmp.Ordered](values []T, percent int) T {
	rank := (len(values)*percent + 99) / 100
	return slices.Sorted(slices.Values(values))[max(1, rank)-1]
}

// spread sums up the rounds.
type spread struct {
	median, low, high float64
	rounds            int
}

// spreadOf leaves out the rounds in which a subject took no part.
func spreadOf(rounds []Round, value func(Round) float64) spread {
	var values []float64
	for _, round := range rounds {
		values = append(values, value(round))
	}
	if values = slices.DeleteFunc(values, math.IsNaN); len(values) == 0 {
		values = []float64{math.NaN()}
	}
	slices.Sort(values)
	n := len(values)
	return spread{median: (values[(n-1)/2] + values[n/2]) / 2, low: values[0], high: values[n-1], rounds: n}
}

func (s spread) String() string {
	if s.rounds == 1 {
		return formatRatio(s.median)
	}
	return fmt.Sprintf("%s (%s–%s)", formatRatio(s.median), formatRatio(s.low), formatRatio(s.high))
}

func formatRatio(ratio float64) string {
	if math.IsNaN(ratio) {
		return notRun
	}
	if ratio >= 1 {
		return significant(ratio, 3)
	}
	return significant(ratio, 2)
}

func (r Results) figures(scenario string, subject Subject, metric Metric) spread {
	return spreadOf(r[scenario], func(round Round) float64 { return round.value(subject, metric) })
}

func (r Results) median(scenario string, subject Subject, metric Metric) float64 {
	return r.figures(scenario, subject, metric).median
}

// ratio divides within each round, so that a slow spell of the machine weighs on both sides.
func (r Results) ratio(row Row, peer Subject) spread {
	return spreadOf(r[row.Scenario], func(round Round) float64 { return round.value(Skein, row.Metric) / round.value(peer, row.Metric) })
}

func (r Results) factor(step Step, subject Subject) float64 {
	return r.median(step.To, subject, step.Metric) / r.median(step.From, subject, step.Metric)
}
