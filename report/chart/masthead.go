package chart

import (
	"fmt"
	"image/color"
	"strings"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"ratelimit/report/words"
)

// legendEntry is a swatch of colour, or else a line.
type legendEntry struct {
	label   string
	color   color.Color
	line    draw.LineStyle
	upright bool
	glyph   draw.GlyphStyle
}

// masthead is the title, subtitle and legend: all above the data, and so clear of it.
type masthead struct {
	title    string
	subtitle []string
	warning  []string // no line, or one
	legend   [][]legendEntry
}

const (
	lineHeight  vg.Length = 19
	swatchWidth vg.Length = 22
)

var (
	titleFace    = bold(20)
	subtitleFace = face(13.5, faint)
	warningFace  = face(13.5, errorColor)
	legendFace   = face(13, ink)
)

func (e legendEntry) width() vg.Length { return swatchWidth + 6 + legendFace.Width(e.label) + 18 }

func newMasthead(title, subtitle, warning string, entries []legendEntry) masthead {
	const room = width - 2*margin
	h := masthead{title: fit(titleFace, title, room), legend: [][]legendEntry{nil}}
	// A subtitle from a stranger's file may be of any length, and measuring is slow.
	const mostLines, mostRunes = 4, 1000
	subtitle = strings.Join(strings.Fields(words.Plain(fmt.Sprintf("%.*s", mostRunes, subtitle))), " ")
	h.subtitle = words.Wrap(subtitle, words.AfterSpace, func(line string) bool { return subtitleFace.Width(line) <= room })
	if len(h.subtitle) > mostLines {
		last := fit(subtitleFace, strings.Join(h.subtitle[mostLines-1:], " "), room)
		h.subtitle = append(h.subtitle[:mostLines-1], last)
	}
	if warning != "" {
		h.warning = []string{fit(warningFace, "Warning: "+warning+".", room)}
	}
	var used vg.Length
	for _, e := range entries {
		e.label = fit(legendFace, e.label, room/2)
		if used += e.width(); used > room+18 {
			h.legend, used = append(h.legend, nil), e.width()
		}
		h.legend[len(h.legend)-1] = append(h.legend[len(h.legend)-1], e)
	}
	return h
}

func (h masthead) height() vg.Length {
	return 54 + lineHeight*vg.Length(len(h.subtitle)+len(h.warning)+len(h.legend))
}

func (h masthead) draw(c draw.Canvas) {
	y := c.Max.Y - 36
	c.FillText(titleFace, vg.Point{X: margin, Y: y}, h.title)
	for _, line := range h.subtitle {
		y -= lineHeight
		c.FillText(subtitleFace, vg.Point{X: margin, Y: y}, line)
	}
	for _, line := range h.warning {
		y -= lineHeight
		c.FillText(warningFace, vg.Point{X: margin, Y: y}, line)
	}
	y -= 7
	for _, row := range h.legend {
		y -= lineHeight
		x, middle := margin, y+7
		for _, e := range row {
			switch {
			case e.color != nil:
				fill(c, e.color, box(x, middle-6, x+swatchWidth, middle+6))
			case e.upright:
				c.StrokeLine2(e.line, x+swatchWidth-4, middle-7, x+swatchWidth-4, middle+7)
			default:
				c.StrokeLine2(e.line, x, middle, x+swatchWidth, middle)
				c.DrawGlyph(e.glyph, vg.Point{X: x + swatchWidth/2, Y: middle})
			}
			c.FillText(legendFace, vg.Point{X: x + swatchWidth + 6, Y: y}, e.label)
			x += e.width()
		}
	}
}
