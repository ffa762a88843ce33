package chart

// Theme is a set of colours. The zero value is Light.
type Theme int

// The themes, for light and for dark pages.
const (
	Light Theme = iota
	Dark
)

// In returns the chart in a theme.
func (c Chart) In(theme Theme) Chart {
	c.theme = theme
	return c
}
