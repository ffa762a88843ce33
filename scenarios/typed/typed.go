// Package typed reads what people type: YAML files, with the line of every
// value, and numbers and durations in their usual spellings.
//
// It serves the ratelimit command; to limit requests in a program of your own,
// see package limiters.
package typed

import "fmt"

// Place is a line of a file. Line is 0 for the file as a whole.
type Place struct {
	File string
	Line int
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Errorf returns an *Error about a field, or about the place itself if field is empty.
func (p Place) Errorf(field, format string, args ...any) error {
	return &Error{p, field, fmt.Sprintf(format, args...)}
}

// Error is a fault in a file. Problem says what is wrong, and how to mend it.
type Error struct {
	Place          Place
	Field, Problem string
}

func (e *Error) Error() string {
	if e.Field == "" {
		return fmt.Sprintf("%s: %s", e.Place, e.Problem)
	}
	return fmt.Sprintf("%s: %s: %s", e.Place, e.Field, e.Problem)
}
