package chart

import (
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"ratelimit/report/result"
)

// phases are the named stretches of a load that are in view.
type phases []result.Phase

// mostPhases is more than can be named across a chart.
const mostPhases = 32

func newPhases(all []result.Phase, t timeline) (shown phases) {
	for _, p := range all {
		if max(p.StartS, t.from()) < min(p.StopS, t.to()) && len(shown) < mostPhases {
			shown = append(shown, p)
		}
	}
	return shown
}

func (ps phases) height() vg.Length {
	if ps == nil {
		return 0
	}
	return 40
}

// shade tints every other phase, to carry the names down through the lanes.
func (ps phases) shade(f frame) {
	for i := 0; i < len(ps); i += 2 {
		f.band(phaseColor, ps[i].StartS, ps[i].StopS)
	}
}

// draw brackets each phase. A name that is wider than its phase goes on a line above, with a stem.
func (ps phases) draw(f frame) {
	style, line := bold(12.5), draw.LineStyle{Color: faint, Width: 1}
	y := f.Min.Y + 5
	var near, far shelf
	for _, p := range ps {
		left, right := f.x(p.StartS)+1, f.x(p.StopS)-1
		f.StrokeLines(line, []vg.Point{{X: left, Y: y - 5}, {X: left, Y: y}, {X: right, Y: y}, {X: right, Y: y - 5}})
		name := fit(style, p.Name, max(right-left, f.Size().X/3))
		wide, middle := style.Width(name), (left+right)/2
		start := max(f.Min.X-gutter, min(middle-wide/2, f.Max.X-wide))
		if wide <= right-left && near.take(start, start+wide) {
			f.FillText(style, vg.Point{X: start, Y: y + 2}, name)
		} else if far.take(start, start+wide) {
			f.StrokeLine2(line, middle, y, middle, y+16)
			f.FillText(style, vg.Point{X: start, Y: y + 17}, name)
		}
	}
}
