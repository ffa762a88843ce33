package stamp

import "regexp"

// These judge a value by its shape, to find the column of times.

const numericDate = `\d{4}[/.-]\d\d?[/.-]\d\d?|\d\d?[/. -](\d\d?|[A-Za-z]{3,9})[/. -]\d{2,4}`

var (
	timeOfDay  = regexp.MustCompile(`(?i)^\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m|z|[+-][\d:]+)?$`)
	dayAndHour = regexp.MustCompile(`^(` + numericDate + `|([A-Za-z]{3,9},? +){1,2}\d\d?\b.*?)[Tt:, ]+\d\d?:\d\d`)
	dayAlone   = regexp.MustCompile(`^(` + numericDate + `|[A-Za-z]{3,9} \d\d?,? \d{4})( 00:00:00)?$`)
)

// IsTimeOfDay is true of a time without a date.
func IsTimeOfDay(text []byte) bool { return timeOfDay.Match(text) }

// IsDay is true of a date without a time.
func IsDay(text []byte) bool { return dayAlone.Match(text) }

// IsWrittenInstant is true of a date with its time.
func IsWrittenInstant(text []byte) bool { return dayAndHour.Match(text) && !IsDay(text) }

// IsNumber is true of an epoch time, or an offset.
func IsNumber(text []byte) bool {
	_, ok := parseEpoch(text)
	return ok
}

// IsInstant is true of a date with its time, and of an epoch time since 1973.
func IsInstant(text []byte) bool {
	at, ok := parseEpoch(text)
	return (ok && at < lastTime && at >= 1e8*Second) || IsWrittenInstant(text)
}

// IsDayNumber is true of the numbers by which spreadsheets store the years 1995 to 2050.
func IsDayNumber(text []byte) bool {
	at, ok := parseEpoch(text)
	return ok && at > 34_700*Second && at < 55_000*Second
}
