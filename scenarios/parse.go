package scenarios

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"ratelimit/limiters"
	"ratelimit/report/words"
)

// parser reads a field's text into Settings.
type parser struct {
	parse func(*Settings, string) error
	// bare is whether JSON writes the value without quotes, and list whether
	// it is a comma list, which YAML may also write as a sequence.
	bare, list bool
}

// Mend says what the user may have meant by an unknown name.
//
// Deprecated: use words.Advice.
func Mend(name string, choices []string) string { return words.Advice(name, choices) }

// oneOf makes f a choice between names, of which the first is the default.
func oneOf[T ~string](f Field, set func(*Settings, T), choices ...T) Field {
	for _, c := range choices {
		f.Choices = append(f.Choices, string(c))
	}
	f.Placeholder, f.Default, f.Help = "NAME", f.Choices[0], f.Help+": "+words.Either(f.Choices)
	f.parse = func(s *Settings, text string) error {
		if !slices.Contains(f.Choices, words.Canonical(text)) {
			return fmt.Errorf("unknown value %.40q; %s", text, words.Advice(text, f.Choices))
		}
		set(s, T(words.Canonical(text)))
		return nil
	}
	return f
}

var algorithmList = parser{list: true, parse: func(s *Settings, text string) error {
	s.algorithms = nil
	for name := range strings.SplitSeq(strings.TrimRight(text, ", "), ",") {
		a, err := limiters.ParseAlgorithm(words.Canonical(name))
		if err != nil {
			return fmt.Errorf("unknown algorithm %.40q; %s", name, words.Advice(name, algorithmNames()))
		}
		if !slices.Contains(s.algorithms, a) {
			s.algorithms = append(s.algorithms, a)
		}
	}
	return nil
}}

var decimalNumber = regexp.MustCompile(`^[-+]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][-+]?\d{1,2})?$`)

// parseNumber reads 1000, 1_000 or 1e3 exactly.
func parseNumber(text string) (*big.Rat, error) {
	digits := strings.ReplaceAll(strings.TrimSpace(text), "_", "")
	if strings.Contains(digits, ",") {
		return nil, fmt.Errorf("the comma in %.40q is ambiguous; write thousands as 1000 and fractions as 1.5", text)
	}
	if decimalNumber.MatchString(digits) {
		if n, ok := new(big.Rat).SetString(digits); ok {
			return n, nil
		}
	}
	return nil, fmt.Errorf("%.40q is not a number; write digits alone, such as 10", text)
}

func integer[T int | int64 | uint64](low, high int64, field func(*Settings) *T) parser {
	return parser{bare: true, parse: func(s *Settings, text string) error {
		n, err := parseNumber(text)
		if err != nil {
			return err
		}
		if !n.IsInt() || !n.Num().IsInt64() || n.Num().Int64() < low || n.Num().Int64() > high {
			return fmt.Errorf("%s is out of range; use a whole number from %d to %d", text, low, high)
		}
		*field(s) = T(n.Num().Int64())
		return nil
	}}
}

func rate(low, high float64, field func(*Settings) *float64) parser {
	return parser{bare: true, parse: func(s *Settings, text string) error {
		n, err := parseNumber(text)
		if err != nil {
			return err
		}
		if *field(s), _ = n.Float64(); *field(s) < low || *field(s) > high {
			return fmt.Errorf("%s is out of range; use %.6f to %.0f requests a second", text, math.Ceil(low*1e6)/1e6, high)
		}
		return nil
	}}
}

func share(field func(*Settings) *int64) parser {
	return parser{parse: func(s *Settings, text string) error {
		digits, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
		n, err := parseNumber(digits)
		switch {
		case err != nil:
			return err
		case !percent && n.Sign() != 0:
			return fmt.Errorf("%s could be a count, a fraction or a percentage; write it with a percent sign, such as 1%%", text)
		case n.Sign() < 0 || n.Cmp(big.NewRat(100, 1)) >= 0:
			return fmt.Errorf("%s is out of range; use at least 0%% and less than 100%%", text)
		}
		n.Mul(n, big.NewRat(1e7, 1))
		*field(s) = new(big.Int).Quo(n.Num(), n.Denom()).Int64()
		return nil
	}}
}

func boolean(field func(*Settings) *bool) parser {
	return parser{bare: true, parse: func(s *Settings, text string) error {
		switch words.Canonical(text) {
		case "true", "yes", "on", "1":
			*field(s) = true
		case "false", "no", "off", "0":
			*field(s) = false
		default:
			return fmt.Errorf("%.40q is not a switch's value; use true or false", text)
		}
		return nil
	}}
}

func text(field func(*Settings) *string) parser {
	return parser{parse: func(s *Settings, text string) error {
		if *field(s) = text; text == "" {
			return errors.New("is empty; give it a value or leave it out")
		}
		return nil
	}}
}

func duration(low, high time.Duration, field func(*Settings) *time.Duration) parser {
	return parser{parse: func(s *Settings, text string) (err error) {
		*field(s), err = parseDuration(text, low, high)
		return err
	}}
}

var (
	leadingDays = regexp.MustCompile(`^([\d.]+)d(.*)$`)
	longUnits   = strings.NewReplacer(" ", "", "seconds", "s", "second", "s", "secs", "s", "sec", "s",
		"minutes", "m", "minute", "m", "mins", "m", "min", "m", "hours", "h", "hour", "h", "days", "d", "day", "d")
)

// parseDuration reads Go's durations, and days.
func parseDuration(text string, low, high time.Duration) (time.Duration, error) {
	rest, days := longUnits.Replace(strings.ToLower(text)), "0"
	if match := leadingDays.FindStringSubmatch(rest); match != nil {
		days, rest = match[1]+"h", "0s"+match[2]
	}
	d, err := time.ParseDuration(rest)
	hours, daysErr := time.ParseDuration(days)
	switch _, bare := strconv.ParseUint(rest, 10, 64); {
	case err != nil && bare == nil:
		return 0, fmt.Errorf("%s has no unit; did you mean %ss?", text, rest)
	case err != nil || daysErr != nil:
		return 0, fmt.Errorf("%.40q is not a duration; write it as 500ms, 30s, 5m, 2h or 7d", text)
	case hours > high/24 || d > high || d+24*hours < low || d+24*hours > high:
		return 0, fmt.Errorf("%s is out of range; use %s to %s", text, words.DurationFlag(low), words.DurationFlag(high))
	}
	return d + 24*hours, nil
}
