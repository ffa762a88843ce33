package heading

import (
	"fmt"

	"ratelimit/report/result"
	"ratelimit/report/words"
)

// Headline says in a few words what a result's chart shows, or is "" if nothing was found.
func Headline(r *result.Result) string {
	most := &r.Runs[0]
	for i := range r.Runs {
		if r.Runs[i].WorstWindowRatio() > most.WorstWindowRatio() {
			most = &r.Runs[i]
		}
	}
	return RunHeadline(r, most)
}

// RunHeadline is Headline for the chart of one run.
func RunHeadline(_ *result.Result, run *result.Run) string {
	if run.WorstWindowRatio() <= 1 {
		return ""
	}
	return fmt.Sprintf("%s let through %s the limit", run.Name, words.Ratio(run.WorstWindowRatio()))
}
