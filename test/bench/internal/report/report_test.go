package report

import (
	"encoding/xml"
	"testing"

	"github.com/stretchr/testify/require"
)

func heaps(skein, byDefault, tuned float64) Round {
	return Round{Skein: {Heap: skein}, Default: {Heap: byDefault}, Tuned: {Heap: tuned}}
}

func example() Report {
	return Report{
		Layout: Layout{
			Headline: []Row{
				{Label: "Heap <large>", Scenario: "large", Metric: Heap, Bounds: Bounds{Default: 0.5, Tuned: 0.8}},
				{Label: "Not run", Scenario: "absent", Metric: Heap, Bounds: Bounds{Default: 0.5, Tuned: 0.8}},
			},
			Scaling: []Step{
				{Label: "Tenfold", From: "small", To: "large", Metric: Heap, Bound: 11},
				{Label: "Not run", From: "large", To: "absent", Metric: Heap, Bound: 11},
			},
		},
		Results: Results{
			"small": {heaps(4e6, 10e6, 5e6)},
			"large": {heaps(60e6, 100e6, 50e6), heaps(40e6, 100e6, 50e6), heaps(50e6, 100e6, 50e6)},
		},
	}
}

func TestPercentileTakesTheNearestRank(t *testing.T) {
	var values []int
	for n := 250; n > 0; n-- {
		values = append(values, n)
	}
	require.Equal(t, 248, Percentile(values, 99))
	require.Equal(t, 125, Percentile(values, 50))
	require.Equal(t, 7, Percentile([]int{7}, 99))
}

func TestTheMedianOfAnEvenNumberOfRoundsLiesBetweenTheMiddleTwo(t *testing.T) {
	results := Results{"s": {heaps(9, 1, 1), heaps(1, 1, 1), heaps(2, 1, 1), heaps(4, 1, 1)}}
	require.Equal(t, 3.0, results.median("s", Skein, Heap))
}

func TestTablesShowMediansSpreadsAndVerdicts(t *testing.T) {
	text := example().Markdown()
	require.Contains(t, text, "| Heap <large> | 50.0 MB | 100 MB | 50.0 MB | 0.50 (0.40–0.60) | ≤ 0.5, met | 1.00 (0.80–1.20) | ≤ 0.8, **missed** |")
	require.Contains(t, text, "| Tenfold | live heap | 12.5 | 10.0 | 10.0 | ≤ 11, **missed** |")
	require.NotContains(t, text, "Not run")
}

func TestMissedNamesEachBrokenBound(t *testing.T) {
	r := example()
	require.Equal(t, []string{"Heap <large>, against tuned: 1.00 > 0.8", "Tenfold, live heap: 12.5 > 11"}, r.Missed())
	r.Layout = r.Layout.WithoutBounds()
	require.Empty(t, r.Missed())
}

func TestARowOutsideTheHeadlineHasItsBoundsCheckedOnce(t *testing.T) {
	r := example()
	r.Layout.Scaling = nil
	r.Layout.Bounded = []Row{
		{Label: "Repeated", Scenario: "large", Metric: Heap, Bounds: Bounds{Default: 0.5, Tuned: 0.8}},
		{Label: "Small", Scenario: "small", Metric: Heap, Bounds: Bounds{Default: 0.2}},
	}
	require.Equal(t, []string{"Repeated, against tuned: 1.00 > 0.8", "Small, against default: 0.400 > 0.2"}, r.Missed())
	r.Layout = r.Layout.WithoutBounds()
	require.Empty(t, r.Missed())
}

func TestWithoutThePeerThereAreOnlyFigures(t *testing.T) {
	r := example()
	r.Layout = r.Layout.WithoutPeer()
	require.Contains(t, r.Markdown(), "| Heap <large> | 50.0 MB |\n")
	require.Empty(t, r.Missed())
	require.False(t, r.HasHeadline())
}

func TestAHeadlineNeedsAllItsScenarios(t *testing.T) {
	r := example()
	require.False(t, r.HasHeadline())
	r.Results["absent"] = r.Results["small"]
	require.True(t, r.HasHeadline())
}

func TestAMissingFigureKeepsNoBound(t *testing.T) {
	r := example()
	r.Results = Results{"large": {heaps(0, 0, 1)}}
	require.Len(t, r.Missed(), 2)
}

func TestASubjectThatWasLeftOutHasNoFigure(t *testing.T) {
	r := example()
	delete(r.Results["small"][0], Default)
	require.Contains(t, r.Markdown(), "| Tenfold | live heap | 12.5 | not run | 10.0 |")
}

func TestASubjectThatRanOnceIsComparedInThatRound(t *testing.T) {
	r := example()
	delete(r.Results["large"][1], Default)
	delete(r.Results["large"][2], Default)
	require.Contains(t, r.Markdown(), "| Heap <large> | 50.0 MB | 100 MB | 50.0 MB | 0.60 | ≤ 0.5, **missed** |")
}

func TestAForbiddenCountMustBeZeroInEveryRound(t *testing.T) {
	quiet := Round{Skein: {Writes: 0}, Default: {Writes: 2000}, Tuned: {Writes: 0}}
	r := Report{
		Layout:  Layout{Counts: []Count{{Label: "At rest", Scenario: "s", Metric: Writes, Forbidden: true}}},
		Results: Results{"s": {quiet, quiet}},
	}
	require.NoError(t, r.Verdict())
	require.Contains(t, r.Markdown(), "| At rest | 0 | 2,000 | 0 | 0, met |")

	r.Results["s"] = append(r.Results["s"], Round{Skein: {Writes: 1}})
	require.ErrorContains(t, r.Verdict(), "At rest: 1 > 0")
	require.Contains(t, r.Markdown(), "| 0, **missed** |")
}

func TestTheChartIsWellFormed(t *testing.T) {
	svg, err := example().Chart()
	require.NoError(t, err)
	var parsed struct {
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal(svg, &parsed))
	require.Contains(t, parsed.Texts, "Heap <large>")
}
