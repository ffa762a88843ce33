package report

import (
	"slices"

	"ratelimit/report/result"
	"ratelimit/report/words"
)

func hasSeveralLimits(r *result.Result) bool {
	return slices.ContainsFunc(r.Runs, func(run result.Run) bool { return run.HasSeveralLimits() })
}

func exempt(run *result.Run) int64 {
	if run.Exempt == nil {
		return 0
	}
	return *run.Exempt
}

func rate(p result.Policy) string { return words.Count(p.Limit) + " per " + words.Seconds(p.WindowS) }

func burst(p result.Policy) string { return when(p.Burst > 0, words.Count(p.Burst)) }

// limitLabel names a limit, with its run if there are several.
func limitLabel(r *result.Result, run *result.Run, l *result.Limit) string {
	if len(r.Runs) == 1 {
		return l.Name
	}
	return run.Name + ": " + l.Name
}

// limitTable has what each limit of the rules met and rejected.
func limitTable(r *result.Result) table {
	t := table{
		title:  "Limits",
		header: []string{"Limit", "Allows", "Matched", "Rejected", "Clients limited", "Worst window"},
	}
	for _, run := range r.Runs {
		for _, l := range run.Limits {
			t.rows = append(t.rows, []string{
				limitLabel(r, &run, &l), rate(l.Policy), words.Count(l.Matched), part(l.Limited, l.Matched),
				words.Count(l.Keys.Limited) + " of " + words.Count(l.Keys.Total),
				words.Count(l.WorstWindow) + " (" + words.Ratio(l.WorstWindowRatio()) + ")",
			})
		}
	}
	return t
}

// hitByLimitTable has the few keys that each of several limits rejected most. The result has ten.
func hitByLimitTable(r *result.Result) table {
	const few = 3
	t := table{title: "Hit hardest by each limit", header: []string{"Limit", "Client", "Matched", "Rejected"}, labels: 2}
	if !hasSeveralLimits(r) && (r.Tuning == nil || r.Tuning.Limits == nil) {
		return t
	}
	for _, run := range r.Runs {
		for _, l := range run.Limits {
			for _, k := range l.MostLimited[:min(few, len(l.MostLimited))] {
				t.rows = append(t.rows, []string{limitLabel(r, &run, &l), k.Key, words.Count(k.Sent), words.Count(k.Limited)})
			}
		}
	}
	return t
}
