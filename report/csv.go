package report

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"ratelimit/limiters"
	"ratelimit/report/result"
	"ratelimit/report/words"
)

// cell keeps a spreadsheet from reading text as a formula.
func cell(text string) string {
	text = words.Plain(text)
	if start := strings.TrimLeft(text, " "); len(start) > 1 && strings.ContainsRune("=+-@", rune(start[0])) {
		return "'" + text
	}
	return text
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

// WriteCSV writes every row of every run. A replay's rows also have their date.
func WriteCSV(w io.Writer, r *result.Result) error {
	records := [][]string{{"run", "t", "sent", "ok", "limited", "errors", "served"}}
	if r.Log != nil {
		records[0] = append(records[0], "time")
	}
	for _, run := range r.Runs {
		for _, row := range run.Series {
			record := []string{cell(run.Name), decimal(row.T), decimal(row.Sent), decimal(row.OK),
				decimal(row.Limited), decimal(row.Errors), decimal(row.Served)}
			if r.Log != nil {
				record = append(record, time.Unix(r.Log.Start.Unix()+row.T, 0).UTC().Format(time.RFC3339))
			}
			records = append(records, record)
		}
	}
	return csv.NewWriter(w).WriteAll(records)
}

// Decisions writes a replay's verdicts as CSV.
type Decisions struct{ writer *csv.Writer }

// NewDecisions writes the header.
func NewDecisions(w io.Writer) (*Decisions, error) {
	d := &Decisions{csv.NewWriter(w)}
	return d, d.writer.Write(strings.Split("time,key,cost,algorithm,allowed,delay_us,retry_after_us,remaining", ","))
}

// Write adds one verdict. A rejection without a wait is a cost that can never
// fit, and gets an empty retry_after_us.
func (d *Decisions) Write(at time.Time, key string, cost int64, a limiters.Algorithm, decision limiters.Decision) error {
	delay, retryAfter := decimal(decision.Wait.Microseconds()), "0"
	if !decision.Allowed {
		if delay, retryAfter = "0", delay; decision.Wait == 0 {
			retryAfter = ""
		}
	}
	return d.writer.Write([]string{
		at.UTC().Format("2006-01-02T15:04:05.000000Z"), cell(key), decimal(cost), string(a),
		strconv.FormatBool(decision.Allowed), delay, retryAfter, decimal(decision.Remaining),
	})
}

// Flush writes what is buffered.
func (d *Decisions) Flush() error {
	d.writer.Flush()
	return d.writer.Error()
}
