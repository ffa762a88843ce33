package record

import (
	"bytes"
	"errors"
	"slices"

	"ratelimit/loadgen/accesslog/internal/lines"
)

// W3C is a line of the W3C extended format. A "#Fields:" directive names the
// columns, and may change them in mid-file.
type W3C struct {
	names   []string
	columns []int // by field; -1 if the latest directive lacks it
	cells   [][]byte
}

var errNoFields = errors.New("no #Fields line has named its columns")

// NewW3C has the fields that the sample's directives name.
func NewW3C(sample []lines.Line) *W3C {
	r := new(W3C)
	for _, l := range sample {
		for _, name := range fieldsDirective(l.Text) {
			if !slices.Contains(r.names, name) && len(r.names) < maxFields {
				r.names = append(r.names, name)
			}
		}
	}
	return r
}

func fieldsDirective(text []byte) (names []string) {
	const directive = "#Fields:"
	if len(text) > len(directive) && bytes.EqualFold(text[:len(directive)], []byte(directive)) {
		for name := range bytes.FieldsSeq(text[len(directive):]) {
			names = append(names, string(name))
		}
	}
	return names
}

// Names implements Record.
func (r *W3C) Names() []string { return r.names }

// Load implements Record.
func (r *W3C) Load(text []byte) error {
	if bytes.HasPrefix(text, []byte("#")) {
		if header := fieldsDirective(text); header != nil {
			r.columns = r.columns[:0]
			for _, name := range r.names {
				r.columns = append(r.columns, slices.Index(header, name))
			}
		}
		return ErrDirective
	}
	if r.columns == nil {
		return errNoFields
	}
	if bytes.IndexByte(text, '\t') >= 0 {
		r.cells = slices.AppendSeq(r.cells[:0], bytes.SplitSeq(text, []byte("\t")))
	} else {
		r.cells = appendWords(r.cells[:0], text)
	}
	return nil
}

// Get implements Record.
func (r *W3C) Get(field int) []byte {
	if column := r.columns[field]; column >= 0 && column < len(r.cells) {
		return r.cells[column]
	}
	return nil
}
