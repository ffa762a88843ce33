package accesslog

import (
	"crypto/sha256"
	"fmt"

	"ratelimit/report/words"
)

const batchSize = 1 << 14

// A key over longKey bytes is kept as its start and a hash if it is over
// longestKey, nginx's limit for a header, or once such keys fill longKeysRoom.
const longKey, longestKey, longKeysRoom = 256, 8 << 10, 64 << 20

// appender adds entries to a Log on a goroutine of its own. Numbering the keys
// takes as long as parsing the lines, so the two run side by side.
type appender struct {
	current     *batch
	full, empty chan *batch
	done        chan struct{}

	log *Log
	// Most keys are addresses. Held within the map, they are found without a second cache miss.
	short map[[16]byte]uint32
	long  map[string]uint32

	longKeyBytes, shortened int

	numbered []Request // one batch's
	overflow packed    // what did not fit in the room set aside
}

type batch struct {
	entries []entry
	keys    []byte // which the entries' keys point into
	// expected is how many requests the log is likely to end up with.
	expected int64
}

func startAppender(log *Log) *appender {
	const batches = 4
	a := &appender{
		current: new(batch), full: make(chan *batch, batches), empty: make(chan *batch, batches), done: make(chan struct{}),
		log: log, short: map[[16]byte]uint32{}, long: map[string]uint32{},
	}
	for range batches - 1 {
		a.empty <- new(batch)
	}
	go func() {
		defer close(a.done)
		for b := range a.full {
			a.append(b)
			b.entries, b.keys = b.entries[:0], b.keys[:0]
			a.empty <- b
		}
	}()
	return a
}

func (a *appender) expect(requests int64) { a.current.expected = requests }

func (a *appender) add(e entry) {
	b := a.current
	b.keys = append(b.keys, e.key...)
	e.key = b.keys[len(b.keys)-len(e.key):]
	if b.entries = append(b.entries, e); len(b.entries) == batchSize || len(b.keys) > maxLine {
		a.full <- b
		a.current = <-a.empty
	}
}

// finish returns once the log has every entry.
func (a *appender) finish() {
	a.full <- a.current
	close(a.full)
	<-a.done
	a.overflow.appendTo(a.log)
	if a.shortened > 0 {
		a.log.warn("only the start and a hash are shown of %s, which changes no count",
			words.Plural(a.shortened, "very long key"))
	}
}

func (a *appender) append(b *batch) {
	l := a.log
	if cap(l.Requests) == 0 && a.overflow.count == 0 {
		// Not slices.Grow, which would touch every page of a guess that may be high.
		l.Requests = make([]Request, 0, b.expected)
	}
	a.numbered = a.numbered[:0]
	for _, e := range b.entries {
		cost := uint32(e.cost)
		if e.cost >= hugeCost {
			cost, l.hugeCosts = hugeCost+uint32(len(l.hugeCosts)), append(l.hugeCosts, e.cost)
		}
		a.numbered = append(a.numbered, Request{At: e.at, Key: a.number(e.key), cost: cost})
	}
	if a.overflow.count == 0 && len(a.numbered) <= cap(l.Requests)-len(l.Requests) {
		l.Requests = append(l.Requests, a.numbered...)
	} else {
		a.overflow.add(a.numbered)
	}
}

func (a *appender) number(key []byte) uint32 {
	var packed [16]byte
	var n uint32
	var known bool
	isShort := len(key) < len(packed)
	if isShort {
		packed[15] = byte(copy(packed[:], key))
		n, known = a.short[packed]
	} else {
		n, known = a.long[string(key)]
	}
	if known {
		return n
	}
	if len(key) > longKey {
		if len(key) > longestKey || a.longKeyBytes >= longKeysRoom {
			return a.numberShortened(key)
		}
		a.longKeyBytes += len(key)
	}
	n = uint32(len(a.log.Keys))
	if a.log.Keys = append(a.log.Keys, string(key)); isShort {
		a.short[packed] = n
	} else {
		a.long[a.log.Keys[n]] = n
	}
	return n
}

func (a *appender) numberShortened(key []byte) uint32 {
	before, sum := len(a.log.Keys), sha256.Sum256(key)
	n := a.number(fmt.Appendf(nil, "%.16s…%x", key, sum[:16]))
	a.shortened += len(a.log.Keys) - before
	return n
}
