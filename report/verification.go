package report

import (
	"fmt"

	"ratelimit/report/result"
	"ratelimit/report/words"
)

func verification(r *result.Result, run *result.Run) (title string, lines []string) {
	v := run.Verification
	if v == nil {
		return "", nil
	}
	title = "Verify: " + v.Verdict
	if len(r.Runs) > 1 {
		title += " for " + run.Name
	}
	lines = append(lines, v.Reasons...)
	if v.Burst != nil {
		lines = append(lines, "observed burst: "+words.Count(*v.Burst))
	}
	if v.RatePerS != nil {
		lines = append(lines, fmt.Sprintf("observed sustained rate: %s a second (the policy has %s)",
			words.Number(*v.RatePerS), words.Number(float64(run.Policy.Limit)/run.Policy.WindowS)))
	}
	if limited := run.Totals.Limited; limited > 0 && v.WithRetryAfter == 0 {
		lines = append(lines, "Retry-After: not sent")
	} else if limited > 0 {
		lines = append(lines, fmt.Sprintf("Retry-After: sent with %s of %s rejections",
			words.Count(v.WithRetryAfter), words.Count(limited)))
	}
	return title, lines
}
