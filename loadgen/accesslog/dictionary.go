package accesslog

import (
	"crypto/sha256"
	"fmt"
)

// A value over longValue bytes is kept as its start and a hash if it is over
// longestValue, nginx's limit for a header, or once such values fill longValuesRoom.
const longValue, longestValue, longValuesRoom = 256, 8 << 10, 64 << 20

// dictionary numbers distinct values from 0.
type dictionary struct {
	values []string
	// Most keys are addresses. Held within the map, they are found without a second cache miss.
	short map[[16]byte]uint32
	long  map[string]uint32

	longBytes, shortened int
}

func newDictionary() *dictionary {
	return &dictionary{short: map[[16]byte]uint32{}, long: map[string]uint32{}}
}

func (d *dictionary) number(value []byte) uint32 {
	var packed [16]byte
	var n uint32
	var known bool
	isShort := len(value) < len(packed)
	if isShort {
		packed[15] = byte(copy(packed[:], value))
		n, known = d.short[packed]
	} else {
		n, known = d.long[string(value)]
	}
	if known {
		return n
	}
	if len(value) > longValue {
		if len(value) > longestValue || d.longBytes >= longValuesRoom {
			return d.numberShortened(value)
		}
		d.longBytes += len(value)
	}
	n = uint32(len(d.values))
	d.values = append(d.values, string(value))
	if isShort {
		d.short[packed] = n
	} else {
		d.long[d.values[n]] = n
	}
	return n
}

func (d *dictionary) numberShortened(value []byte) uint32 {
	before, sum := len(d.values), sha256.Sum256(value)
	n := d.number(fmt.Appendf(nil, "%.16s…%x", value, sum[:16]))
	d.shortened += len(d.values) - before
	return n
}
