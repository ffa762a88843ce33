package chart

import (
	"math"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"ratelimit/report/result"
	"ratelimit/report/words"
)

// grid is panels on shared axes.
type grid struct {
	panels      []*panel
	columns     int
	panelHeight vg.Length
	hasNotes    bool
	x, y        axis
	per         string // the bars' unit, after a number
}

func newGrid(r *result.Result, panels []*panel) *grid {
	g := &grid{panels: panels, per: "/s", columns: 1, panelHeight: 150}
	// Enough bars to show the shape, each wide enough to see.
	mostBars, xSteps, ySteps := 240, 10, 3
	switch n := len(panels); {
	case n == 1:
		g.panelHeight, ySteps = 340, 6
	case n <= 3:
		g.panelHeight, ySteps = 200, 4
	case n > 6:
		g.columns, mostBars, xSteps = 2, 120, 5
	}
	if g.hasNotes = slices.ContainsFunc(panels, func(p *panel) bool { return p.note != "" }); g.hasNotes {
		g.panelHeight += noteHeight
	}

	rows, step := 0, r.Runs[0].StepS
	for _, p := range panels {
		rows = max(rows, len(p.series))
	}
	merge := result.MergeFactor(rows, step, mostBars)
	bar := float64(int64(merge) * step)
	// A log's traffic is counted per bar, since per second it is often a fraction.
	per, unit := 1.0, "requests per second"
	if r.Log != nil && bar > 1 {
		per, unit, g.per = bar, "requests per "+words.Seconds(bar), " per "+words.Seconds(bar)
	} else if bar > 1 {
		unit += " (mean of each " + words.Seconds(bar) + ")"
	}

	var successes, all float64
	for _, p := range panels {
		p.measure(merge, per, r.Log != nil)
		for _, b := range p.bars {
			successes, all = max(successes, b.ok, b.served, b.expected), max(all, b.ok+b.limited+b.errors)
		}
	}
	for _, p := range panels {
		// A limit far above the traffic would flatten the bars, and tell nothing.
		if p.limit *= per; p.limit > 3*max(all, successes) {
			p.limit = 0
		}
	}
	for _, p := range panels {
		successes = max(successes, p.limit)
	}
	if all == 0 {
		all = 1
	}
	g.x, g.y = timeAxis(float64(int64(rows)*step), xSteps, r.Log), rateAxis(successes, all, ySteps)
	g.y.label = unit
	for _, p := range panels {
		p.placeEdges(g.x.max, mostBars/8, r.Log)
	}
	return g
}

func (g *grid) rows() int { return int(math.Ceil(float64(len(g.panels)) / float64(g.columns))) }

func (g *grid) height() vg.Length { return g.panelHeight*vg.Length(g.rows()) + axesRoom }

func (g *grid) legend() []legendEntry {
	entries := []legendEntry{{label: "success", color: okColor}, {label: "rejected (429)", color: limitedColor}}
	if g.panels[0].run.URL != "" {
		entries[1].label = "rejected" // a real server may do so with any status
	}
	add := func(e legendEntry, shown func(*panel) bool) {
		if slices.ContainsFunc(g.panels, shown) {
			entries = append(entries, e)
		}
	}
	hasFault := func(kind string) func(*panel) bool {
		return func(p *panel) bool {
			return slices.ContainsFunc(p.run.Faults, func(f result.Fault) bool { return f.Kind == kind })
		}
	}
	first, limit := g.panels[0], "sustained limit"
	if first.limit > 0 && !slices.ContainsFunc(g.panels, func(p *panel) bool { return p.limit != 0 && p.limit != first.limit }) {
		limit += ", " + words.Number(first.limit) + g.per
	}
	if slices.ContainsFunc(g.panels, func(p *panel) bool { return p.limitKeys > 1 }) {
		limit += " (all keys)"
	}
	add(legendEntry{label: "error", color: errorColor}, func(p *panel) bool { return p.totals.Errors > 0 })
	add(legendEntry{label: limit, line: limitLine}, func(p *panel) bool { return p.limit > 0 })
	add(legendEntry{label: "served", line: servedLine}, func(p *panel) bool { return p.queues })
	add(legendEntry{label: "expected successes", line: expectedLine}, func(p *panel) bool { return p.expected != nil })
	add(legendEntry{label: "window edge", line: edgeLine, upright: true}, func(p *panel) bool { return p.edges != nil })
	add(legendEntry{label: "store cut off", color: faultColor}, hasFault(result.Outage))
	add(legendEntry{label: "counters lost", line: lossLine, upright: true}, hasFault(result.LoseCounters))
	return entries
}

func (g *grid) draw(c draw.Canvas) {
	label := g.y.label
	if g.y.broken > 0 {
		label += ", log scale above the break"
	}
	c = labelAxes(c, g.x.label, label)
	tiles := draw.Tiles{Rows: g.rows(), Cols: g.columns, PadX: 16}
	for i, p := range g.panels {
		p.draw(tiles.At(c, i%g.columns, i/g.columns), g)
	}
}
