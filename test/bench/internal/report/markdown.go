package report

import (
	"fmt"
	"slices"
	"strings"
)

// Markdown returns the tables and the machine.
func (r Report) Markdown() string {
	first, second := capitalized(r.name(Default)), capitalized(r.name(Tuned))
	againstFirst, againstSecond := "Against "+r.name(Default), "Against "+r.name(Tuned)
	withBounds := []string{"Measure", "skein", first, second, againstFirst, "Bound", againstSecond, "Bound"}
	return table(withBounds, r.bounded(r.Layout.Headline)) +
		table(withBounds, r.bounded(r.Layout.Bounded)) +
		table([]string{"Measure", "skein", first, second, againstFirst, againstSecond}, r.details()) +
		table([]string{"Measure", "skein"}, r.alone()) +
		table([]string{"Count", "skein", first, second, "Bound"}, r.counts()) +
		table([]string{"Growth", "Factor of", "skein", first, second, "Bound"}, r.scaling()) +
		"Figures are medians. A ratio is skein's figure over the peer's in the same round, with its lowest and\n" +
		"highest in brackets unless there was one round. " + r.Note + "\n\n" +
		"Machine: " + r.Machine + ".\n"
}

func capitalized(name string) string { return strings.ToUpper(name[:1]) + name[1:] }

func (r Report) bounded(rows []Row) (lines [][]string) {
	for _, row := range r.measured(rows) {
		cells := r.medians(row)
		for _, peer := range peers() {
			ratio := r.Results.ratio(row, peer)
			cells = append(cells, ratio.String(), verdict(ratio.median, row.Bounds.against(peer)))
		}
		lines = append(lines, cells)
	}
	return lines
}

func (r Report) details() (lines [][]string) {
	for _, row := range r.measured(r.Layout.Details) {
		lines = append(lines, append(r.medians(row), r.Results.ratio(row, Default).String(), r.Results.ratio(row, Tuned).String()))
	}
	return lines
}

func (r Report) alone() (lines [][]string) {
	for _, row := range r.measured(r.Layout.Alone) {
		lines = append(lines, []string{row.Label, row.Metric.format(r.Results.median(row.Scenario, Skein, row.Metric))})
	}
	return lines
}

func (r Report) counts() (lines [][]string) {
	for _, count := range r.measuredCounts() {
		bound := "none"
		if count.Forbidden {
			if bound = "0, met"; r.highest(count) != 0 {
				bound = "0, **missed**"
			}
		}
		lines = append(lines, append(r.medians(Row{Label: count.Label, Scenario: count.Scenario, Metric: count.Metric}), bound))
	}
	return lines
}

func (r Report) scaling() (lines [][]string) {
	for _, step := range r.measuredSteps() {
		cells := []string{step.Label, string(step.Metric)}
		for _, subject := range Subjects() {
			cells = append(cells, formatRatio(r.Results.factor(step, subject)))
		}
		lines = append(lines, append(cells, verdict(r.Results.factor(step, Skein), step.Bound)))
	}
	return lines
}

func (r Report) medians(row Row) []string {
	cells := []string{row.Label}
	for _, subject := range Subjects() {
		cells = append(cells, row.Metric.format(r.Results.median(row.Scenario, subject, row.Metric)))
	}
	return cells
}

func verdict(value, bound float64) string {
	switch {
	case bound == 0:
		return "none"
	case keeps(value, bound):
		return fmt.Sprintf("≤ %v, met", bound)
	default:
		return fmt.Sprintf("≤ %v, **missed**", bound)
	}
}

func table(header []string, lines [][]string) string {
	if len(lines) == 0 {
		return ""
	}
	var text strings.Builder
	for _, cells := range slices.Concat([][]string{header, slices.Repeat([]string{"---"}, len(header))}, lines) {
		text.WriteString("| " + strings.Join(cells, " | ") + " |\n")
	}
	return text.String() + "\n"
}
