package scenarios

import (
	"net/netip"
	"net/url"
	"regexp"
	"strings"
)

const redacted = "REDACTED"

// secretWords are in the names under which queries, bodies and logs carry credentials.
const secretWords = `(?i)(key|token|secret|pass|pwd|sig|auth|credential|session|cookie|jwt|bearer)`

var (
	secretName = regexp.MustCompile(secretWords)
	// secretParameter ends where a credential begins, also after a ";" or in a nested URL.
	secretParameter = regexp.MustCompile(secretWords + `[^=;&?/ ]*=`)
	// unnamedField is a log's field that is known only by its place, and so may hold anything.
	unnamedField = regexp.MustCompile(`(?i)^(extra|column)?\d+$`)
)

func hideURL(text string) string {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || cutShort(u) {
		return redacted
	}
	if password, _ := u.User.Password(); password != "" {
		u.User = url.UserPassword(u.User.Username(), redacted)
	} else if u.User != nil {
		u.User = url.User(redacted) // a user with no password is usually a token
	}
	pairs := strings.Split(u.RawQuery, "&")
	for i, pair := range pairs {
		if found := secretParameter.FindStringIndex(pair); found != nil {
			pairs[i] = pair[:found[1]] + redacted
		}
	}
	u.RawQuery, u.Fragment = strings.Join(pairs, "&"), ""
	return u.String()
}

func hideStore(text string) string {
	stores := splitStores(text)
	for i := range stores {
		stores[i] = hideURL(stores[i])
	}
	return strings.Join(stores, ",")
}

func hideHeader(text string) string {
	name, _, _ := strings.Cut(text, ":")
	return strings.TrimSpace(name) + ": " + redacted
}

func hideBody(text string) string {
	if !strings.HasPrefix(text, "@") && secretName.MatchString(text) {
		return redacted
	}
	return text
}

// KeysAreSecret reports whether --key-field names a credential.
//
// Deprecated: the field may be chosen without that flag; use SecretKey.
func (s *Settings) KeysAreSecret() bool { return secretName.MatchString(s.KeyField) }

// SecretKey reports whether a key from that field of a log may hold a credential:
// the field's name says so or says nothing, or the key has a parameter that does.
func SecretKey(field, key string) bool {
	// A line that lacks the field is keyed by its address, or by "-".
	if _, err := netip.ParseAddr(key); err == nil || key == "-" {
		return false
	}
	return secretName.MatchString(field) || unnamedField.MatchString(field) || secretParameter.MatchString(key)
}
