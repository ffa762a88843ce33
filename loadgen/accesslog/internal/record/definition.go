package record

import (
	"cmp"
	"regexp"
	"strings"
)

// IsDefinition reports whether text is a format from a server's config, and not a format's name.
func IsDefinition(text string) bool { return strings.ContainsAny(text, "$%") }

// Define reads an nginx log_format or an Apache LogFormat: the string alone, or
// the whole directive as it stands in the config.
func Define(text string) *Pattern {
	text = withoutDirective(strings.TrimSpace(text))
	text = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\t`, "\t", `\n`, "", `\\`, `\`).Replace(text)
	if !nginxVariable.MatchString(text) {
		text = fromApache(text)
	}
	return Compile(text)
}

var (
	nginxDirective  = regexp.MustCompile(`^log_format\s+\S+\s+(escape=\w+\s+)?`)
	apacheDirective = regexp.MustCompile(`(?i)^(LogFormat\s+|CustomLog\s+\S+\s+)`)
	configString    = regexp.MustCompile(`(?s)'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|#[^\n]*`)
	continuedLine   = regexp.MustCompile(`\\\r?\n`)
)

// withoutDirective joins the quoted strings of a directive. Other text is the format already.
func withoutDirective(text string) string {
	text = continuedLine.ReplaceAllString(text, "")
	head := cmp.Or(nginxDirective.FindString(text), apacheDirective.FindString(text))
	pieces := configString.FindAllStringSubmatch(text[len(head):], -1)
	oneString := len(pieces) == 1 && pieces[0][0] == strings.TrimSuffix(text, ";")
	if head == "" && !oneString && !strings.HasPrefix(text, "'") {
		return text
	}
	var joined strings.Builder
	for _, piece := range pieces {
		joined.WriteString(piece[1] + piece[2])
	}
	return joined.String()
}

// apacheNames gives Apache's directives the names of nginx's variables. Its own
// time is a request's start, and so is not time_local.
var apacheNames = map[string]string{
	"a": "remote_addr", "h": "remote_addr", "A": "server_addr", "l": "ident", "u": "remote_user",
	"r": "request", "m": "request_method", "U": "uri", "q": "query", "H": "server_protocol",
	"s": "status", "b": "bytes_sent", "B": "bytes_sent", "O": "bytes_sent", "I": "request_length",
	"v": "server_name", "V": "host", "p": "server_port", "D": "duration_us", "T": "request_time",
}

var (
	apacheDirectiveUse = regexp.MustCompile(`%%|%[<>]?(?:!?[\d,]+)?[<>]?(?:\{([^}]*)\})?(\^\w\w|[A-Za-z])`)
	// One time may be written in pieces, such as its date, its milliseconds and its zone.
	timePieces = regexp.MustCompile(`(\$\{time(?:_end)?\})(?:[ .:T-]?\$\{time(?:_end)?\})+`)
	notInAName = regexp.MustCompile(`\W+`)
)

func fromApache(format string) string {
	text := apacheDirectiveUse.ReplaceAllStringFunc(format, func(use string) string {
		match := apacheDirectiveUse.FindStringSubmatch(use)
		argument, letter := strings.ToLower(match[1]), match[2]
		name := notInAName.ReplaceAllString(argument, "_")
		switch {
		case use == "%%":
			return "%"
		case letter == "t" && (argument == "" || argument == "begin:"):
			return "[${time}]"
		case letter == "t" && argument == "end:":
			return "[${time_end}]"
		case letter == "t":
			return apacheTime(argument)
		case letter == "i":
			name = "http_" + name
		case letter == "o":
			name = "sent_http_" + name
		case letter == "C":
			name = "cookie_" + name
		case letter == "T" && (argument == "ms" || argument == "us"):
			name = "duration_" + name
		case letter == "a" && argument == "c":
			name = "realip_remote_addr"
		case apacheNames[letter] != "":
			name = apacheNames[letter]
		case name == "":
			name = "apache" + notInAName.ReplaceAllString(letter, "")
		}
		return "${" + name + "}"
	})
	// The query brings its own "?", so nothing else marks where the path ends.
	text = strings.ReplaceAll(text, "${uri}${query}", "${request_uri}")
	return timePieces.ReplaceAllString(text, "$1")
}

// apacheTime keeps the brackets that a time's own layout has.
func apacheTime(layout string) string {
	variable := "${time}"
	layout, isEnd := strings.CutPrefix(strings.TrimPrefix(layout, "begin:"), "end:")
	if isEnd {
		variable = "${time_end}"
	}
	if strings.HasPrefix(layout, "[") {
		variable = "[" + variable
	}
	if strings.HasSuffix(layout, "]") {
		variable += "]"
	}
	return variable
}
