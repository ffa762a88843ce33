// Package accesslog reads the requests in access logs, JSON lines and CSV files.
//
// It serves the ratelimit command; to limit requests in a program of your own,
// see package limiters.
package accesslog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"ratelimit/report/words"
)

// MaxRequests is the most that Read accepts.
const MaxRequests = 200_000_000

// Source is one file, which may be gzipped. It is opened when its turn comes.
type Source struct {
	Name string
	// Size, if known, lets the memory for its requests be set aside at once.
	Size int64
	Open func() (io.ReadCloser, error)
}

// Options say what a file does not. All may be empty.
type Options struct {
	// Format is combined, common, json, csv or tsv; anything else is recognised.
	Format string
	// A field is a column's name, or a dotted path in JSON. The KeyField
	// "none" gives all requests one key.
	TimeField, KeyField, CostField string
	// Spread has Read call Log.Spread.
	Spread bool
}

// Fields names those that were read from a file.
type Fields struct {
	// Key is empty where all requests share one key.
	Time, Key    string
	KeyIsAddress bool
}

// FieldError is a file that only another flag can make readable.
type FieldError struct{ error }

// Request is one logged request, in 16 bytes.
type Request struct {
	// At is in microseconds since the Unix epoch.
	At int64
	// Key is an index into Log.Keys.
	Key uint32
	// cost is the cost, or from hugeCost on an index into Log.hugeCosts.
	cost uint32
}

const hugeCost = 1 << 31

// Log is the requests of some files, in time order. Equal times keep the order
// in which they were read.
type Log struct {
	Requests []Request
	Keys     []string
	// Fields has one entry for all the files that agree.
	Fields []Fields
	// First and Last are the times of the traffic, stray dates aside.
	First, Last int64
	// WholeSeconds is whether some file's stamps have no fractions.
	WholeSeconds bool
	Skipped      int64
	Warnings     []string
	// Notes say what was taken for granted.
	Notes []string

	hugeCosts []int64
}

// Cost returns what a request is charged.
func (l *Log) Cost(r Request) int64 {
	if r.cost >= hugeCost {
		return l.hugeCosts[r.cost-hugeCost]
	}
	return int64(r.cost)
}

// Read reads the sources. It fails if one of them is mostly unusable.
func Read(ctx context.Context, sources []Source, o Options) (*Log, error) {
	if len(sources) == 0 {
		return nil, errors.New("there is no log to read")
	}
	c := newCollector(o)
	if err := c.readAll(ctx, sources); err != nil {
		return nil, err
	}
	if c.count == 0 {
		return nil, errors.New(sources[0].Name + ": there is no request in it; is this the right file?")
	}
	l := c.log
	l.Requests = sortByTime(l.Requests)
	if l.Skipped > 0 {
		l.warn("skipped %s of %s lines that are not requests: %s",
			words.Count(l.Skipped), words.Count(l.Skipped+c.count), strings.Join(c.examples, "; "))
	}
	if c.keyless > 0 {
		l.warn("%s is missing from %s; the key is then the address, or \"-\" without one", cmp.Or(o.KeyField, "the client"),
			words.Plural(c.keyless, "request"))
	}
	l.findStrays(c.earliest, c.latest)
	l.noteSharedNetworks()
	for _, f := range l.Fields {
		// An access log's own two fields need no mention.
		if usual := f.Time == "time" && f.Key == "client"; !usual && f.Key != "" && (o.TimeField == "" || o.KeyField == "") {
			l.Notes = append(l.Notes, fmt.Sprintf(
				"times are from %.40q and clients from %.40q; --time-field and --key-field choose others", f.Time, f.Key))
		}
	}
	if o.Spread && l.WholeSeconds {
		l.Spread()
	} else if o.Spread {
		l.warn("--spread has no effect: the log's stamps have fractions of a second")
	}
	return l, nil
}

func (l *Log) warn(format string, args ...any) {
	l.Warnings = append(l.Warnings, fmt.Sprintf(format, args...))
}
