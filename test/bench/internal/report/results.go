// Package report turns raw measurements into ratios, verdicts, tables and a chart.
package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Subject is a framework with its settings.
type Subject string

// The subjects. Default and Tuned are the peer.
const (
	Skein   Subject = "skein"
	Default Subject = "default"
	Tuned   Subject = "tuned"
)

// Subjects returns them in the order of the tables' columns.
func Subjects() []Subject { return []Subject{Skein, Default, Tuned} }

// InTurn returns the subjects, beginning with another for each number, so that none always meets the coldest server.
func InTurn(number int) []Subject {
	subjects := Subjects()
	first := number % len(subjects)
	return slices.Concat(subjects[first:], subjects[:first])
}

func peers() []Subject { return []Subject{Default, Tuned} }

// Metric is something that is measured.
type Metric string

// The metrics. Sizes are in bytes and times in seconds.
const (
	Heap       Metric = "live heap"
	PeakRSS    Metric = "peak RSS"
	Goroutines Metric = "goroutines"
	Time       Metric = "time"
	CPU        Metric = "CPU per event"
	SyncCPU    Metric = "CPU to sync"
	P50        Metric = "p50"
	P99        Metric = "p99"
	Writes     Metric = "writes"
	Reads      Metric = "reads"
	FloodRate  Metric = "flood"
)

// Sample is what one subject gave in one round.
type Sample map[Metric]float64

// Round has a sample of each subject that took part.
type Round map[Subject]Sample

// notRun is shown for the NaN that [Round.value] gives for a subject that took no part.
const notRun = "not run"

func (r Round) value(subject Subject, metric Metric) float64 {
	if value, ok := r[subject][metric]; ok {
		return value
	}
	return math.NaN()
}

// Results are the rounds of each scenario that was run, by its name.
type Results map[string][]Round

func (s Sample) String() string {
	var parts []string
	for _, metric := range slices.Sorted(maps.Keys(s)) {
		parts = append(parts, fmt.Sprintf("%s %s", metric, metric.format(s[metric])))
	}
	return strings.Join(parts, ", ")
}

func (m Metric) format(value float64) string {
	if math.IsNaN(value) {
		return notRun
	}
	switch m {
	case Heap, PeakRSS:
		return withUnit(value, "B", "KB", "MB", "GB")
	case Time, CPU, SyncCPU, P50, P99:
		return withUnit(value*1e6, "µs", "ms", "s")
	case Writes, Reads:
		return humanize.Commaf(value)
	case FloodRate:
		return fmt.Sprintf("%.0f writes/s", value)
	default:
		return significant(value, 3)
	}
}

// withUnit takes units that are a factor of 1,000 apart, and a value in the first of them.
func withUnit(value float64, units ...string) string {
	for len(units) > 1 && math.Abs(value) >= 1000 {
		value, units = value/1000, units[1:]
	}
	return significant(value, 3) + " " + units[0]
}

// significant never uses an exponent, and so keeps every digit before the point.
func significant(value float64, digits int) string {
	if value == 0 || math.IsNaN(value) || math.IsInf(value, 0) {
		return fmt.Sprint(value)
	}
	decimals := digits - 1 - int(math.Floor(math.Log10(math.Abs(value))))
	return strconv.FormatFloat(value, 'f', max(0, decimals), 64)
}
