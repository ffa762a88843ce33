package chart

import (
	"image/color"
	"math"
	"strings"

	xfont "golang.org/x/image/font"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"ratelimit/report/words"
)

const (
	width  vg.Length = 800
	margin vg.Length = 20
)

// The three fills differ in lightness as well as in hue, so that they survive
// colour blindness and grey print.
var (
	okColor      = color.RGBA{0x2a, 0x7a, 0xb9, 0xff}
	limitedColor = color.RGBA{0xf6, 0xbd, 0x6b, 0xff}
	errorColor   = color.RGBA{0x6b, 0x0f, 0x3a, 0xff}

	ink        = color.RGBA{0x1b, 0x1f, 0x24, 0xff}
	faint      = color.RGBA{0x57, 0x60, 0x6a, 0xff}
	gridColor  = color.RGBA{0xe2, 0xe5, 0xe9, 0xff}
	faultColor = color.RGBA{0xd5, 0xd8, 0xdd, 0xff}
	white      = color.RGBA{0xff, 0xff, 0xff, 0xff}

	limitLine    = draw.LineStyle{Color: ink, Width: 1.3, Dashes: []vg.Length{6, 4}}
	servedLine   = draw.LineStyle{Color: color.RGBA{0x00, 0x5a, 0x3c, 0xff}, Width: 2.2}
	expectedLine = draw.LineStyle{Color: color.RGBA{0xb8, 0x2e, 0x00, 0xff}, Width: 2.2}
	edgeLine     = draw.LineStyle{Color: faint, Width: 1, Dashes: []vg.Length{1.5, 2.5}}
	lossLine     = draw.LineStyle{Color: ink, Width: 2}
	gridLine     = draw.LineStyle{Color: gridColor, Width: 0.75}
)

func face(size vg.Length, c color.Color) text.Style {
	return text.Style{Color: c, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}, Handler: plot.DefaultTextHandler}
}

func bold(size vg.Length) text.Style {
	style := face(size, ink)
	style.Font.Weight = xfont.WeightBold
	return style
}

// fit makes text safe to draw, and shortens it to the room that it has.
func fit(style text.Style, label string, room vg.Length) string {
	runes := []rune(words.Plain(label))
	if len(runes) <= 300 && style.Width(string(runes)) <= room {
		return string(runes)
	}
	runes = runes[:min(len(runes), 300)]
	for len(runes) > 0 && style.Width(string(runes)+"…") > room {
		runes = runes[:len(runes)-1]
	}
	return strings.TrimSpace(string(runes)) + "…"
}

func box(left, bottom, right, top vg.Length) vg.Path {
	return vg.Rectangle{Min: vg.Point{X: left, Y: bottom}, Max: vg.Point{X: right, Y: top}}.Path()
}

func fill(c draw.Canvas, with color.Color, path vg.Path) {
	if len(path) > 0 {
		c.SetColor(with)
		c.Fill(path)
	}
}

// strokeOver draws a line with a light edge, to be seen over any bar.
func strokeOver(c draw.Canvas, style draw.LineStyle, points []vg.Point) {
	edge := style
	edge.Color, edge.Width = color.NRGBA{0xff, 0xff, 0xff, 0xb0}, style.Width+1.4
	c.StrokeLines(edge, points)
	c.StrokeLines(style, points)
}

// newPlot returns axes in the house style, with no padding about the data.
func newPlot(x, y axis) *plot.Plot {
	p := plot.New()
	p.BackgroundColor = nil
	for target, source := range map[*plot.Axis]axis{&p.X: x, &p.Y: y} {
		target.Min, target.Max, target.Scale, target.Padding = 0, source.max, source, 0
		target.Tick.Marker, target.Tick.Label.Font, target.Tick.Label.Color = source.ticks, face(12, faint).Font, faint
		target.Color, target.Tick.Color, target.Tick.Length = faint, faint, 4
	}
	p.Y.Color, p.Y.Tick.Color = color.Transparent, color.Transparent
	return p
}

// plotter lets a function draw a plot's data.
type plotter func(c draw.Canvas, x, y func(float64) vg.Length)

func (f plotter) Plot(c draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&c)
	f(c, x, y)
}

// labelAxes writes the axes' labels along a body's edges, and returns the room within them.
func labelAxes(c draw.Canvas, x, y string) draw.Canvas {
	style := face(13, faint)
	style.XAlign = text.XCenter
	c.FillText(style, vg.Point{X: c.Center().X + axesRoom, Y: c.Min.Y}, x)
	style.Rotation, style.YAlign = math.Pi/2, text.YTop
	c.FillText(style, vg.Point{X: c.Min.X - 4, Y: c.Center().Y}, y)
	return draw.Crop(c, axesRoom, 0, axesRoom, 0)
}

// axesRoom is what labelAxes takes from each edge.
const axesRoom = 20
