package rules

import (
	"net/http"
	"net/netip"
	"path"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Request is what rules can see of one.
type Request struct {
	Method, Host string
	// Path is as it was sent: not decoded, and with or without its query.
	Path    string
	Address netip.Addr
	// Header has its names in net/http's canonical case.
	Header http.Header

	// Client, if set, is the key under ByAddress, in place of the address's.
	Client string
	// Cost, with HasCost, is charged to the limits that state no cost.
	Cost    int64
	HasCost bool
}

// header returns a header's first value. The name is canonical.
func (r *Request) header(name string) string {
	if name == "Host" { // net/http moves it out of Header
		return strings.ToLower(r.Host)
	}
	if values := r.Header[name]; len(values) > 0 {
		return strings.TrimSpace(values[0])
	}
	return ""
}

// routedPath returns a path as a back end would route it. It has no final slash,
// so the root is empty.
func routedPath(target string) string {
	if isRouted(target) {
		return strings.TrimSuffix(target, "/")
	}
	if end := strings.IndexAny(target, "?#"); end >= 0 {
		target = target[:end]
	}
	return strings.TrimSuffix(path.Clean("/"+strings.ToLower(decoded(target))), "/")
}

// When routedPath may change a byte.
const (
	anywhere = 1 << iota
	afterSlash
)

// routing has, for each byte, when it may be changed, and which of those hold for the next one.
var routing = func() (table [256]struct{ changes, next uint8 }) {
	for c := range table {
		table[c].next = anywhere
		if c == '%' || c == '?' || c == '#' || ('A' <= c && c <= 'Z') || c >= utf8.RuneSelf {
			table[c].changes = anywhere
		}
	}
	table['/'].changes, table['.'].changes = afterSlash, afterSlash
	table['/'].next |= afterSlash
	return table
}()

// isRouted is true of most paths, which so need no copy. It runs for every request, and so has no branch for a byte.
func isRouted(p string) bool {
	var changes, here uint8
	for i := range len(p) {
		c := &routing[p[i]]
		changes |= c.changes & here
		here = c.next
	}
	return changes == 0 && p != "" && p[0] == '/'
}

// decoded undoes percent-encoding once. A "%" that begins no escape stays, where
// url.PathUnescape would give up on the whole path.
func decoded(text string) string {
	var plain strings.Builder
	for {
		before, after, found := strings.Cut(text, "%")
		plain.WriteString(before)
		if !found {
			return plain.String()
		}
		text = after
		if c, err := strconv.ParseUint(after[:min(2, len(after))], 16, 8); err == nil && len(after) >= 2 {
			plain.WriteByte(byte(c))
			text = after[2:]
		} else {
			plain.WriteByte('%')
		}
	}
}

// routedHost returns a host in lower case, without its port or a final dot.
func routedHost(host string) string {
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		host = host[:colon]
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}
