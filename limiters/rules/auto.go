package rules

import (
	"bytes"
	"errors"
	"strconv"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// FillAuto returns the text of a rules file with its Auto limits replaced, in
// their order, and all else as it was written.
func FillAuto(name string, data []byte, limits []int64) ([]byte, error) {
	c, err := Parse(name, data)
	if err != nil {
		return nil, err
	}
	numbers := map[position]int64{}
	for _, r := range c.Rules {
		for _, l := range r.Limits {
			if l.Policy.Limit != Auto {
				continue
			}
			if _, shared := numbers[l.autoAt]; shared {
				return nil, l.place.Errorf("limit", "this auto stands for several limits, through an alias; write each out")
			}
			if len(numbers) == len(limits) {
				return nil, errors.New("there are more automatic limits than numbers")
			}
			numbers[l.autoAt] = limits[len(numbers)]
		}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	var filled bytes.Buffer
	at, pending := position{1, 1}, ""
	for len(text) > 0 {
		if n, here := numbers[at]; here {
			pending = strconv.FormatInt(n, 10) // the word may follow a quote or an anchor
		}
		_, size := utf8.DecodeRune(text)
		if pending != "" && len(text) >= len("auto") && bytes.EqualFold(text[:len("auto")], []byte("auto")) {
			filled.WriteString(pending)
			text, pending = text[len("auto"):], ""
			at.column += len("auto")
			continue
		}
		at.column++
		if text[0] == '\n' || (text[0] == '\r' && !bytes.HasPrefix(text, []byte("\r\n"))) {
			at = position{at.line + 1, 1}
		}
		filled.Write(text[:size])
		text = text[size:]
	}
	return filled.Bytes(), nil
}
