// Package chart draws a result's charts, as PNG or SVG. The same result always
// gives the same bytes.
//
// It serves the ratelimit command; to limit requests in a program of your own,
// see package limiters.
package chart

import (
	"bytes"
	"errors"
	"fmt"
	"image/png"
	"io"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"

	"ratelimit/report/internal/heading"
	"ratelimit/report/result"
	"ratelimit/report/words"
)

// Chart is one picture of a result.
type Chart struct {
	Title string
	// Run names the one run that it shows; it is empty in the result's main chart.
	Run string

	subtitle string
	warning  string
	body     body
	theme    Theme
}

// body is what a chart has below its heading.
type body interface {
	legend() []legendEntry
	height() vg.Length
	draw(draw.Canvas)
}

// All returns a result's main chart, and then one for each run if it has several.
func All(r *result.Result) []Chart {
	if len(r.Runs) == 0 {
		return nil
	}
	common, own := heading.Setting(r, r.Runs)
	main := Chart{Title: heading.ResultTitle(r), subtitle: common, warning: warningOf(r.Runs)}
	switch {
	case r.Tuning != nil && len(r.Tuning.Limits) > 0:
		main.body = newLimitCurves(r)
		return []Chart{main}
	case r.Tuning != nil:
		main.body = newCurves(r)
		return []Chart{main}
	case len(r.Runs) == 1:
		main.body = newGrid(r, runPanels(r, &r.Runs[0]))
		return []Chart{main}
	}
	var panels []*panel
	charts := []Chart{main}
	for i := range r.Runs {
		run := &r.Runs[i]
		p := newPanel(r, run)
		p.name, p.note = heading.TitleWithin(r, run), noteOf(run, own[i])
		panels = append(panels, p)
		subtitle, _ := heading.Setting(r, r.Runs[i:i+1])
		charts = append(charts, Chart{Title: heading.Title(run), Run: run.Name, subtitle: subtitle,
			warning: warningOf(r.Runs[i : i+1]), body: newGrid(r, runPanels(r, run))})
	}
	charts[0].body = newGrid(r, panels)
	return charts
}

// warningOf says which of a chart's runs mostly failed, since a chart is often
// seen without its report.
func warningOf(runs []result.Run) string {
	var failed []string
	for i := range runs {
		if runs[i].Failure() != "" {
			failed = append(failed, runs[i].Name)
		}
	}
	switch {
	case failed == nil:
		return ""
	case len(runs) == 1:
		return runs[0].Failure()
	}
	return "Most requests failed in " + words.List(failed)
}

// Write draws the chart as "png" or "svg".
func (c Chart) Write(w io.Writer, format string) error {
	if c.body == nil {
		return errors.New("the chart is empty; get one from All")
	}
	head := newMasthead(c.Title, c.subtitle, c.warning, c.body.legend())
	height := head.height() + c.body.height() + margin/2
	paint := func(surface vg.CanvasSizer) {
		canvas := draw.New(surface)
		head.draw(canvas)
		c.body.draw(draw.Crop(canvas, margin, -margin, margin/2, -head.height()))
	}
	switch format {
	case "png":
		// Two pixels a point stay sharp on dense screens at 800 wide.
		surface := vgimg.NewWith(vgimg.UseWH(width, height), vgimg.UseDPI(144))
		paint(surface)
		return (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(w, surface.Image())
	case "svg":
		surface := vgsvg.New(width, height)
		fill(draw.New(surface), white, box(0, 0, width, height))
		paint(surface)
		var svg bytes.Buffer
		if _, err := surface.WriteTo(&svg); err != nil {
			return err
		}
		// Without a fallback, a reader who lacks the font would get a serif.
		// Arial and Helvetica have its widths.
		_, err := w.Write(bytes.ReplaceAll(svg.Bytes(), []byte(`"font-family:Liberation Sans;`),
			[]byte(`"font-family:Liberation Sans,Arial,Helvetica,sans-serif;`)))
		return err
	}
	return fmt.Errorf("unknown chart format %q", format)
}
