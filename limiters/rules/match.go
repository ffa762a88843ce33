package rules

import (
	"maps"
	"net/http"
	"net/netip"
	"path"
	"slices"
	"strings"
)

// glob is a pattern's pieces between its stars.
type glob []string

func (g glob) isLiteral() bool { return len(g) == 1 }

func (g glob) matches(text string) bool {
	if g.isLiteral() {
		return text == g[0]
	}
	text, ok := strings.CutPrefix(text, g[0])
	for _, piece := range g[1 : len(g)-1] {
		if !ok {
			return false
		}
		_, text, ok = strings.Cut(text, piece)
	}
	return ok && strings.HasSuffix(text, g[len(g)-1])
}

// pathGlob is a pattern in the spelling of routedPath.
type pathGlob struct {
	glob
	// withSlash is the pattern less a final "/*", which a path matches by its final slash.
	withSlash glob
}

// star stands for a wildcard while a pattern is decoded, so that %2A is none.
const star = "\x00"

func compilePath(pattern string) pathGlob {
	pattern = strings.ToLower(decoded(strings.ReplaceAll(pattern, "*", star)))
	if strings.HasPrefix(pattern, star) {
		pattern = path.Clean("/" + pattern)[1:]
	} else {
		pattern = strings.TrimSuffix(path.Clean(pattern), "/")
	}
	g := pathGlob{glob: strings.Split(pattern, star)}
	if bare, ok := strings.CutSuffix(strings.TrimRight(pattern, star), "/"); ok {
		g.withSlash = strings.Split(bare, star)
	}
	return g
}

func (g *pathGlob) matches(routed string) bool {
	return g.glob.matches(routed) || (g.withSlash != nil && g.withSlash.matches(routed))
}

// matcher is a compiled Match.
type matcher struct {
	paths     []pathGlob
	methods   []string
	hosts     []glob
	addresses []netip.Prefix
	headers   []headerMatcher
	// subtrees is whether it has only paths such as /api/*, for which the index's word is final.
	subtrees bool
}

type headerMatcher struct {
	name   string
	values []glob
}

func globs(patterns []string, spell func(string) string) (all []glob) {
	for _, pattern := range patterns {
		all = append(all, strings.Split(spell(pattern), "*"))
	}
	return all
}

func compile(m Match) matcher {
	c := matcher{methods: m.Method, hosts: globs(m.Host, routedHost), addresses: m.Address}
	for _, pattern := range m.Path {
		c.paths = append(c.paths, compilePath(pattern))
	}
	for _, name := range slices.Sorted(maps.Keys(m.Header)) {
		canonical := http.CanonicalHeaderKey(name)
		values := globs(m.Header[name], strings.TrimSpace)
		if canonical == "Host" {
			values = globs(m.Header[name], strings.ToLower)
		}
		// Two spellings of one name are one header.
		if i := slices.IndexFunc(c.headers, func(h headerMatcher) bool { return h.name == canonical }); i >= 0 {
			c.headers[i].values = append(c.headers[i].values, values...)
		} else {
			c.headers = append(c.headers, headerMatcher{canonical, values})
		}
	}
	c.subtrees = len(c.methods)+len(c.hosts)+len(c.addresses)+len(c.headers) == 0 &&
		!slices.ContainsFunc(c.paths, func(g pathGlob) bool { return len(g.glob) != 2 || len(g.withSlash) != 1 })
	return c
}

// routed is a request with its path, host and address in the spelling that matchers have.
type routed struct {
	*Request
	path, host string
	address    netip.Addr
}

func anyMatches(patterns []glob, text string) bool {
	return slices.ContainsFunc(patterns, func(g glob) bool { return g.matches(text) })
}

func (m *matcher) matchesPath(routed string) bool {
	for i := range m.paths {
		if m.paths[i].matches(routed) {
			return true
		}
	}
	return len(m.paths) == 0
}

func (m *matcher) matches(r *routed) bool {
	isMethod := func(method string) bool { return strings.EqualFold(method, r.Method) }
	hasAddress := func(p netip.Prefix) bool { return p.Contains(r.address) || p.Contains(r.Address) }
	switch {
	case !m.matchesPath(r.path),
		len(m.methods) > 0 && !slices.ContainsFunc(m.methods, isMethod),
		len(m.hosts) > 0 && !anyMatches(m.hosts, r.host),
		len(m.addresses) > 0 && !slices.ContainsFunc(m.addresses, hasAddress):
		return false
	}
	for _, h := range m.headers {
		if value := r.header(h.name); value == "" || !anyMatches(h.values, value) {
			return false
		}
	}
	return true
}
