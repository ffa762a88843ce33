package accesslog

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
)

// record is a format's view of one line at a time.
type record interface {
	// load reports why the line is not a record, if so.
	load(text []byte) error
	// get returns a field of the loaded line by its index in names, or nil.
	get(field int) []byte
	names() []string
}

const absent = -1

// layout is how to get a request from a line of one file.
type layout struct {
	format string
	record record
	table  *table // the record again, if it is one
	notes  []string

	// date is set where the day and the time of day are separate columns.
	date, time, key, address, cost int
	keyIsAddress                   bool
	clock                          clock
	scratch                        []byte
}

// entry is a request whose key is valid until the next line is parsed.
type entry struct {
	at, cost int64
	key      []byte
	keyless  bool
}

// recognise returns a file's layout, and the sample less any title and header.
func recognise(sample []line, o Options) (*layout, []line, error) {
	loads := func(r record) (n int) {
		for _, l := range sample {
			if r.load(l.text) == nil {
				n++
			}
		}
		return n
	}
	first := bytes.TrimSpace(sample[0].text)
	if (string(first) == "[" || string(first) == "{" || bytes.HasPrefix(first, []byte("[{"))) && 2*loads(new(jsonRecord)) <= max(0, len(sample)-2) {
		return nil, nil, errors.New("it is one JSON document, and not an object to a line; convert it with jq -c '.[]'")
	}
	l := &layout{format: o.Format}
	if !slices.Contains([]string{"combined", "common", "json", "csv", "tsv"}, l.format) {
		// A CSV file may quote a few log lines, so a header counts for more than they do.
		combined, objects, header := loads(new(combinedRecord)), loads(new(jsonRecord)), hasTimeHeader(sample, o)
		switch most := max(combined, objects); {
		case most == 0 || (header && 2*most < len(sample)):
			l.format = "csv"
		case objects >= combined:
			l.format = "json"
		default:
			l.format = "combined"
		}
	}
	switch l.format {
	case "json":
		l.record = newJSONRecord(sample)
	case "csv", "tsv":
		if l.table, sample = newTable(sample, o); l.table == nil {
			return nil, nil, errNotALog
		}
		l.record = l.table
	default:
		l.record = newCombinedRecord(sample)
	}
	return l, sample, l.chooseFields(sample, o)
}

var errNotALog = errors.New("no line is usable: it is not an access log, JSON lines, or CSV with a header row that names a time column")

var (
	errNoTime   = errors.New("it has no time")
	errNoClient = errors.New("it has no client")
)

func (l *layout) parse(text []byte) (e entry, err error) {
	if err := l.record.load(text); err != nil {
		return e, err
	}
	if e.at, err = l.clock.parse(l.stamp()); err != nil {
		return e, err
	}
	e.cost = 1
	if l.cost != absent {
		if e.cost, err = parseCost(l.record.get(l.cost)); err != nil {
			return e, err
		}
	}
	if l.key == absent {
		e.key = []byte("all")
		return e, nil
	}
	isAddress := l.keyIsAddress
	if e.key = l.record.get(l.key); missing(e.key) {
		if e.keyless = l.key != l.address; l.address != absent {
			e.key, isAddress = l.record.get(l.address), true
			if e.key == nil { // a server's other messages share its JSON log
				return e, errNoClient
			}
		}
		if missing(e.key) {
			e.key = []byte("-")
		}
	}
	if isAddress {
		e.key = l.plainAddress(e.key)
	}
	return e, nil
}

func (l *layout) fields() Fields {
	names := l.record.names()
	f := Fields{Time: names[l.time], KeyIsAddress: l.keyIsAddress}
	if l.key != absent {
		f.Key = names[l.key]
	}
	return f
}

func missing(field []byte) bool { return len(field) == 0 || string(field) == "-" }

func (l *layout) stamp() []byte {
	if l.date == absent {
		return l.record.get(l.time)
	}
	day, _, _ := bytes.Cut(l.record.get(l.date), []byte(" 00:00:00")) // as a spreadsheet may write a day
	l.scratch = append(append(append(l.scratch[:0], day...), ' '), l.record.get(l.time)...)
	return l.scratch
}

// plainAddress returns the first of a list of addresses, in one spelling and
// without its port. Anything that is no address stays as it is.
func (l *layout) plainAddress(text []byte) []byte {
	if first, _, list := bytes.Cut(text, []byte(",")); list {
		text = bytes.TrimSpace(first)
	}
	if bytes.IndexByte(text, ':') < 0 {
		return text
	}
	address, err := netip.ParseAddr(string(bytes.Trim(text, "[]")))
	if withPort, portErr := netip.ParseAddrPort(string(text)); portErr == nil {
		address, err = withPort.Addr(), nil
	}
	for rest, more := text, true; err != nil && more; { // grep puts "FILE:" before each line
		_, rest, more = bytes.Cut(rest, []byte(":"))
		address, err = netip.ParseAddr(string(rest))
	}
	if err != nil {
		return text
	}
	l.scratch = address.Unmap().AppendTo(l.scratch[:0])
	return l.scratch
}

// wholeNumber allows groups of thousands and a fraction of zeros, but not
// 1.000, which could be either.
var wholeNumber = regexp.MustCompile(`^\+?(\d+|\d{1,3}(?:[,' \x{a0}\x{202f}]\d{3})+)(?:[.,]0{1,2}|[.,]0{4,})?$`)

func parseCost(text []byte) (int64, error) {
	if string(text) == "-" { // how access logs write no bytes
		return 0, nil
	}
	if cost, err := strconv.ParseUint(string(text), 10, 63); err == nil {
		return int64(cost), nil
	}
	if match := wholeNumber.FindSubmatch(withoutExponent(text)); match != nil {
		if cost, err := strconv.ParseInt(string(digitsOf(match[1])), 10, 64); err == nil {
			return cost, nil
		}
	}
	if len(text) > 4 && text[len(text)-4] == '.' {
		return 0, fmt.Errorf("the cost %s is ambiguous: its point could mark thousands or a fraction; "+
			"write whole numbers in digits alone", quoted(text))
	}
	return 0, fmt.Errorf("the cost %s is not a whole number from 0 up", quoted(text))
}

// likeASecret is a run of characters too long for any part of a time or a number.
var likeASecret = regexp.MustCompile(`[\pL_][\pL\d_]{9,}|[\pL_][\pL\d_-]{15,}`)

// quoted shows a value in a message. A shifted row can put a credential in any column.
func quoted(text []byte) string {
	return fmt.Sprintf("%.40q", likeASecret.ReplaceAll(text, []byte("…")))
}

func digitsOf(text []byte) []byte {
	return slices.DeleteFunc(bytes.Clone(text), func(c byte) bool { return c < '0' || c > '9' })
}
