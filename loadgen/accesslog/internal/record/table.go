package record

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"strings"

	"ratelimit/loadgen/accesslog/internal/lines"
	"ratelimit/loadgen/accesslog/internal/stamp"
)

// Table is a row of a CSV or TSV file. Rows are split one at a time, so that
// one stray quote cannot swallow the rest of the file.
type Table struct {
	separator byte
	header    []string
	// Regular is whether most lines have the same number of cells.
	Regular bool
	cells   [][]byte
	quoted  *bufio.Reader
}

// NewTable finds the separator and the header, and returns the lines below
// the header. It returns nil if no line can be one.
//
// timeScore says how surely a column's name is that of a time, from 0 to 2.
func NewTable(sample []lines.Line, separators string, timeScore func(name string) int) (*Table, []lines.Line) {
	t := &Table{quoted: bufio.NewReader(nil)}
	best, width, agreeing := separators[0], 1, 0
	for _, t.separator = range []byte(separators) {
		widths := map[int]int{}
		for _, l := range sample {
			t.split(l.Text)
			n := len(t.cells)
			widths[n]++
			if n > 1 && (widths[n] > agreeing || (widths[n] == agreeing && n > width)) {
				best, width, agreeing = t.separator, n, widths[n]
			}
		}
	}
	t.separator = best
	t.Regular = 2*agreeing >= len(sample)

	// A title may stand above the header, and have cells of its own.
	at, bestScore := -1, 0
	for i, l := range sample[:min(len(sample), 50)] {
		t.split(l.Text)
		if score := t.headerScore(timeScore, width); score > bestScore {
			at, bestScore = i, score
		}
	}
	if at == -1 {
		return nil, nil
	}
	t.split(sample[at].Text)
	for _, cell := range t.cells[:min(len(t.cells), maxFields)] {
		t.header = append(t.header, strings.TrimLeft(string(cell), "# "))
	}
	return t, sample[at+1:]
}

// headerScore is 0 for data, and highest for a full row that names a time.
func (t *Table) headerScore(timeScore func(string) int, width int) int {
	filled, named := 0, 0
	for _, cell := range t.cells {
		if stamp.IsInstant(cell) || stamp.IsDay(cell) {
			return 0
		}
		if len(cell) == 0 {
			continue
		}
		named = max(named, timeScore(string(cell[:min(len(cell), 100)])))
		filled++
	}
	return 3*min(filled, width) + named*2
}

// Names implements Record.
func (t *Table) Names() []string { return t.header }

var errShortRow = errors.New("it has one cell")

// Load implements Record.
func (t *Table) Load(text []byte) error {
	if t.split(text); len(t.cells) == 1 && len(t.header) > 1 {
		return errShortRow
	}
	return nil
}

// Get implements Record.
func (t *Table) Get(field int) []byte {
	if field >= len(t.cells) {
		return nil
	}
	cell := t.cells[field]
	if len(cell) >= len("1.709287200E+9") { // a shorter one has been rounded
		return stamp.WithoutExponent(cell)
	}
	return cell
}

func (t *Table) split(text []byte) {
	t.cells = t.cells[:0]
	if bytes.IndexByte(text, '"') < 0 {
		for cell := range bytes.SplitSeq(text, []byte{t.separator}) {
			t.addCell(cell)
		}
		return
	}
	t.quoted.Reset(bytes.NewReader(text))
	reader := csv.NewReader(t.quoted)
	reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = rune(t.separator), true, t.separator != '\t'
	cells, _ := reader.Read() // with lazy quotes, any text is a row
	for _, cell := range cells {
		t.addCell([]byte(cell))
	}
}

// addCell keeps an empty cell apart from a missing one, which is nil.
func (t *Table) addCell(cell []byte) {
	if cell = bytes.TrimSpace(cell); cell == nil {
		cell = []byte{}
	}
	t.cells = append(t.cells, cell)
}

// LeavesQuoteOpen reports whether a row ends inside a quoted cell.
func (t *Table) LeavesQuoteOpen(text []byte) bool {
	return bytes.Count(text, []byte(`"`))%2 == 1 && (text[0] == '"' || bytes.Contains(text, []byte{t.separator, '"'}))
}
