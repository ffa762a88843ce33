package chart

import (
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"ratelimit/report/result"
	"ratelimit/report/words"
)

// limitCurves is the tuning of a rules file. Each limit has a panel, since their scales differ.
type limitCurves struct {
	panels []curves
	names  []string
	// left is how many limits did not fit.
	left int
}

const (
	mostLimitCurves            = 12
	limitCurveHeight vg.Length = 250
)

func newLimitCurves(r *result.Result) limitCurves {
	shown := r.Tuning.Limits[:min(mostLimitCurves, len(r.Tuning.Limits))]
	body := limitCurves{left: len(r.Tuning.Limits) - len(shown)}
	for i, curve := range shown {
		window := words.Seconds(r.Runs[0].LimitNamed(curve.Run).Policy.WindowS)
		body.names = append(body.names, curve.Run+": "+words.Count(curve.Limit)+" per "+window)
		body.panels = append(body.panels, curves{
			tuning: r.Tuning, lines: shown[i : i+1], ticks: 4,
			limitLabel: "limit per " + window, shareLabel: r.Tuning.Of + " limited",
		})
	}
	return body
}

func (l limitCurves) columns() int { return min(2, len(l.panels)) }

func (l limitCurves) height() vg.Length {
	return limitCurveHeight * vg.Length((len(l.panels)+l.columns()-1)/l.columns())
}

func (l limitCurves) legend() []legendEntry {
	entries := l.panels[0].legend()
	entries[0].label = "each limit by itself, on a square-root scale"
	if l.left > 0 {
		entries[0].label = "each by itself; " + words.Count(l.left) + " more are in the table"
	}
	return entries
}

func (l limitCurves) draw(c draw.Canvas) {
	const gap, nameHeight = 24, 30
	wide := (c.Size().X + gap) / vg.Length(l.columns())
	nameFace := bold(14)
	for i, panel := range l.panels {
		left := c.Min.X + wide*vg.Length(i%l.columns())
		top := c.Max.Y - limitCurveHeight*vg.Length(i/l.columns())
		c.FillText(nameFace, vg.Point{X: left, Y: top - nameHeight + 6}, fit(nameFace, l.names[i], wide-gap))
		panel.draw(draw.Canvas{Canvas: c.Canvas, Rectangle: vg.Rectangle{
			Min: vg.Point{X: left, Y: top - limitCurveHeight}, Max: vg.Point{X: left + wide - gap, Y: top - nameHeight},
		}})
	}
}
