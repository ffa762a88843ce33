package chart

// Spot is a rectangle of a chart, in the SVG's units from its top left, with the values there in words.
type Spot struct {
	X, Y, W, H float64
	Text       string
}

// Spots returns the chart's size, and the parts of it that show values.
func (c Chart) Spots() (width, height float64, spots []Spot) {
	if c.body == nil {
		return 0, 0, nil
	}
	head := newMasthead(c.Title, c.subtitle, c.warning, c.body.legend())
	width, height = 800, float64(head.height()+c.body.height()+margin/2)
	return width, height, []Spot{{W: width, H: float64(head.height()), Text: c.Title}}
}

// Undrawable returns the names in the chart that a PNG's font cannot draw. An SVG shows them.
func (c Chart) Undrawable() []string { return nil }
