package scenarios

import (
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"ratelimit/loadgen"
)

// routeFields say which request a group sends.
var routeFields = []string{"path", "method", "header"}

func parsePath(s *Settings, text string) (err error) {
	text = strings.TrimSpace(text)
	s.path, err = url.ParseRequestURI(text)
	switch {
	case err != nil || !strings.HasPrefix(text, "/") || strings.ContainsAny(text, " #"):
		return errors.New("not a path; write it as /search?q=shoes, and percent-encode spaces, # and %")
	case strings.Contains(s.path.RawQuery, "="+redacted):
		return errors.New("a value in its query was left out of a saved result; put it back in place of " + redacted)
	}
	return nil
}

func hidePath(text string) string {
	path, query, found := strings.Cut(text, "?")
	if !found {
		return text
	}
	return path + hideURL("?"+query)
}

// routeOf returns what a group sends, or nil if that is the run's own request.
// The group's settings are g, of which client has those written in the group.
func (s *Setup) routeOf(g *Settings, client layer) (*loadgen.Route, error) {
	own := Settings{Header: http.Header{}}
	if v := client.find("header"); v != nil {
		_ = v.apply(&own) // set has parsed it
	}
	for name, values := range own.Header { // rules see only a header's first value
		g.Header[name] = values
	}
	route := &loadgen.Route{Method: g.Method, Path: g.path, Header: g.Header, KeyHeader: s.KeyHeader}
	switch {
	case s.Rules != nil:
		// A key that nobody asked for would get a client past a rule for the anonymous.
		if !s.Given("key-header") {
			route.KeyHeader = ""
		}
		if address := g.Header.Values(loadgen.AddressHeader); address != nil {
			if _, err := netip.ParseAddr(address[0]); err != nil {
				return nil, g.errorf("header", "%s must be one address here, such as 192.0.2.1", loadgen.AddressHeader)
			}
		}
	case s.URL == nil:
		return nil, nil
	case g.path == nil && !slices.ContainsFunc(routeFields, func(name string) bool { return client.find(name) != nil }):
		return nil, nil
	}
	if g.group.Keys > 1 && route.KeyHeader != "" && g.Header.Values(route.KeyHeader) != nil {
		return nil, g.errorf("header",
			"gives %s one value, but --keys needs one for each client; keep one of them", s.KeyHeader)
	}
	return route, nil
}

// routeWords describes a route without its headers, which may be secrets. It is
// empty for the plainest request.
func routeWords(r *loadgen.Route) string {
	switch {
	case r == nil || (r.Method == http.MethodGet && (r.Path == nil || r.Path.Path == "/")):
		return ""
	case r.Path == nil:
		return r.Method
	}
	return r.Method + " " + r.Path.EscapedPath()
}
