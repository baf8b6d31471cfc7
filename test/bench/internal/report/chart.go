package report

import (
	"bytes"
	"errors"
	"math"
	"text/template"
)

// The chart's geometry, in pixels.
const (
	chartWidth  = 860
	plotLeft    = 340
	plotWidth   = 460
	plotTop     = 72
	barHeight   = 14
	barPitch    = 17
	groupHeight = 48
	axisHeight  = 28
)

// chartTemplate paints its own background, so that it reads the same on a light page and a dark one.
const chartTemplate = `<svg xmlns="http://www.w3.org/2000/svg" width="{{.Width}}" height="{{.Height}}" viewBox="0 0 {{.Width}} {{.Height}}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13">
<title>skein's cost as a ratio to multicluster-runtime's</title>
<rect width="{{.Width}}" height="{{.Height}}" rx="8" fill="#ffffff"/>
<text x="16" y="26" font-size="15" font-weight="bold" fill="#1f2328">skein's cost as a ratio to multicluster-runtime's (lower is better)</text>
<rect x="16" y="40" width="12" height="12" fill="{{colour "default"}}"/><text x="34" y="51" fill="#1f2328">against its defaults</text>
<rect x="170" y="40" width="12" height="12" fill="{{colour "tuned"}}"/><text x="188" y="51" fill="#1f2328">against it tuned</text>
<rect x="310" y="45" width="16" height="1" fill="#1f2328"/><text x="332" y="51" fill="#1f2328">lowest to highest round</text>
<rect x="496" y="38" width="2" height="16" fill="#cf222e"/><text x="506" y="51" fill="#1f2328">bound</text>
{{- range .Ticks}}
<rect x="{{.X}}" y="{{$.Top}}" width="1" height="{{$.PlotHeight}}" fill="{{if eq .Ratio 1.0}}#59636e{{else}}#d8dee4{{end}}"/><text x="{{.X}}" y="{{$.AxisY}}" text-anchor="middle" fill="#59636e">{{.Ratio}}</text>
{{- end}}
{{- range .Groups}}
<text x="{{$.LabelX}}" y="{{.LabelY}}" text-anchor="end" fill="#1f2328">{{html .Label}}</text>
{{- range .Bars}}
<g transform="translate({{$.Left}} {{.Y}})">
<rect width="{{.Median}}" height="{{$.BarHeight}}" fill="{{colour .Peer}}"/>
<rect x="{{.Low}}" y="6.5" width="{{.Spread}}" height="1" fill="#1f2328"/>
{{- if .Bound}}
<rect x="{{.Bound}}" y="-1" width="2" height="16" fill="#cf222e"/>
{{- end}}
<text x="{{.TextX}}" y="11" font-size="12" fill="#1f2328">{{.Text}}</text>
</g>
{{- end}}
{{- end}}
</svg>
`

type chart struct {
	Width, Height, Left, Top, PlotHeight, BarHeight, LabelX, AxisY int

	Ticks  []tick
	Groups []barGroup
}

type tick struct {
	X     int
	Ratio float64
}

type barGroup struct {
	Label  string
	LabelY int
	Bars   []bar
}

type bar struct {
	Peer                                 Subject
	Text                                 string
	Y, Median, Low, Spread, Bound, TextX int
}

// scale is the ratio at the plot's right edge.
type scale float64

func (s scale) pixels(ratio float64) int { return int(math.Round(ratio / float64(s) * plotWidth)) }

// Chart draws the headline's ratios as SVG.
func (r Report) Chart() ([]byte, error) {
	rows := r.measured(r.Layout.Headline)
	if len(rows) == 0 {
		return nil, errors.New("none of the chart's scenarios was run")
	}
	plotHeight := len(rows) * groupHeight
	c := chart{
		Width: chartWidth, Height: plotTop + plotHeight + axisHeight, Left: plotLeft, Top: plotTop,
		PlotHeight: plotHeight, BarHeight: barHeight, LabelX: plotLeft - 10, AxisY: plotTop + plotHeight + 16,
	}
	s := r.scaleFor(rows)
	const intervals = 4
	for n := range intervals + 1 {
		ratio := float64(s) * float64(n) / intervals
		c.Ticks = append(c.Ticks, tick{X: plotLeft + s.pixels(ratio), Ratio: ratio})
	}
	for n, row := range rows {
		middle := plotTop + n*groupHeight + groupHeight/2
		group := barGroup{Label: row.Label, LabelY: middle + 3}
		for place, peer := range peers() {
			group.Bars = append(group.Bars, r.bar(row, peer, s, middle+(place-1)*barPitch))
		}
		c.Groups = append(c.Groups, group)
	}

	drawing, err := template.New("chart").Funcs(template.FuncMap{"colour": colour}).Parse(chartTemplate)
	if err != nil {
		return nil, err
	}
	var svg bytes.Buffer
	err = drawing.Execute(&svg, c)
	return svg.Bytes(), err
}

func (r Report) scaleFor(rows []Row) scale {
	highest := 1.0
	for _, row := range rows {
		for _, peer := range peers() {
			highest = max(highest, r.Results.ratio(row, peer).high, row.Bounds.against(peer))
		}
	}
	return scale(math.Ceil(highest))
}

func (r Report) bar(row Row, peer Subject, s scale, y int) bar {
	const gap, textWidth = 6, 44
	ratio := r.Results.ratio(row, peer)
	low, high := s.pixels(ratio.low), s.pixels(ratio.high)
	b := bar{
		Peer: peer, Text: formatRatio(ratio.median), Y: y, Median: max(1, s.pixels(ratio.median)),
		Low: low, Spread: high - low, Bound: s.pixels(row.Bounds.against(peer)), TextX: high + gap,
	}
	// The figure moves past the bound's mark if it would cover it.
	if b.Bound >= high && b.Bound < b.TextX+textWidth {
		b.TextX = b.Bound + gap
	}
	return b
}

func colour(peer Subject) string {
	if peer == Tuned {
		return "#f0a640"
	}
	return "#5a9fe6"
}
