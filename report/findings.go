package report

import (
	"cmp"
	"fmt"
	"slices"

	"ratelimit/report/result"
	"ratelimit/report/words"
)

// findings returns the two or three things in a comparison that most deserve a sentence.
func findings(r *result.Result) (found []string) {
	if len(r.Runs) < 2 {
		return nil
	}
	for _, find := range []func(*result.Result) string{
		worstWindow, wrongDecisions, operations, overshoot, decisionTime, groupShares, clientsLimited, lockout, queueing, successes,
	} {
		if sentence := find(r); sentence != "" && len(found) < 3 {
			found = append(found, sentence)
		}
	}
	return found
}

// name quotes a name of the user's, which may be any word: "none", "allow".
func name(run *result.Run) string {
	if run.Name == run.Algorithm {
		return run.Name
	}
	return "“" + run.Name + "”"
}

// extremes returns the runs with the least and the most of a figure, among
// those that have it. Both are nil if none has.
func extremes(r *result.Result, figure string) (least, most *result.Run) {
	var low, high float64
	for i := range r.Runs {
		if value, ok := r.Runs[i].Figures()[figure]; ok {
			if least == nil || value < low {
				least, low = &r.Runs[i], value
			}
			if most == nil || value > high {
				most, high = &r.Runs[i], value
			}
		}
	}
	return least, most
}

// tied names the runs that have the same figures as run.
func tied(r *result.Result, run *result.Run, figures ...string) string {
	var names []string
	for i := range r.Runs {
		if !slices.ContainsFunc(figures, func(f string) bool { return r.Runs[i].Figures()[f] != run.Figures()[f] }) {
			names = append(names, name(&r.Runs[i]))
		}
	}
	return words.List(names)
}

func worstWindow(r *result.Result) string {
	_, most := extremes(r, "worst_window_ratio")
	// The limiter is not what such runs compare.
	if most == nil || aboutRetries(r) || hasSeveralLimits(r) {
		return ""
	}
	span := words.Seconds(most.Policy.WindowS)
	if most.WorstWindowRatio() <= 1 {
		return fmt.Sprintf("No run let more than its limit through in any one window; the most was %s in %s.",
			words.Count(most.WorstWindow), span)
	}
	sentence := fmt.Sprintf("%s let %s through in one %s span, %s the limit", tied(r, most, "worst_window", "worst_window_ratio"), words.Count(most.WorstWindow), span, words.Ratio(most.WorstWindowRatio()))
	var kept []string
	for _, run := range r.Runs {
		if run.Policy.Limit > 0 && run.WorstWindowRatio() <= 1 {
			kept = append(kept, name(&run))
		}
	}
	if kept != nil {
		sentence += "; " + words.List(kept) + " never passed it"
	}
	return sentence + "."
}

// aboutRetries reports whether the runs compare ways to retry against one policy.
func aboutRetries(r *result.Result) bool {
	least, most := extremes(r, "operations.completed")
	return least != most && !slices.ContainsFunc(r.Runs, func(run result.Run) bool {
		return run.Algorithm != most.Algorithm || run.Policy != most.Policy
	})
}

func wrongDecisions(r *result.Result) string {
	if !aboutAccuracy(r) {
		return ""
	}
	var parts []string
	for _, run := range r.Runs {
		if run.Accuracy.WrongPct > 0 {
			parts = append(parts, words.Number(run.Accuracy.WrongPct)+"% for "+name(&run))
		}
	}
	if parts == nil {
		return ""
	}
	return "The share of requests decided wrongly was " + words.List(parts) + "."
}

func operations(r *result.Result) string {
	least, most := extremes(r, "operations.completed")
	if most == least {
		return ""
	}
	return fmt.Sprintf("%s completed %s of %s operations, at %s attempts a success; %s completed %s, at %s.",
		name(most), words.Count(most.Operations.Completed), words.Count(most.Operations.Begun),
		words.Number(most.Operations.AttemptsPerSuccess),
		name(least), words.Count(least.Operations.Completed), words.Number(least.Operations.AttemptsPerSuccess))
}

func overshoot(r *result.Result) string {
	var parts []string
	for _, run := range r.Runs {
		if run.Overshoot != nil && run.Overshoot.Pct > 0 {
			parts = append(parts, name(&run)+" admitted "+words.Number(run.Overshoot.Pct)+"% more")
		}
	}
	if parts == nil {
		return ""
	}
	return "Beside one exact limiter, " + words.List(parts) + "."
}

func decisionTime(r *result.Result) string {
	least, most := extremes(r, "store.decision_ms.p99")
	if most == nil || most.Store.Decision.P99 < 1.5*least.Store.Decision.P99 {
		return ""
	}
	return fmt.Sprintf("At p99 a decision took %s with %s, and %s with %s.",
		words.Millis(most.Store.Decision.P99), name(most), words.Millis(least.Store.Decision.P99), name(least))
}

// groupShares finds the client group to which the choice of run matters most.
func groupShares(r *result.Result) (sentence string) {
	widest := 5.0 // percentage points
	for g := range r.Runs[0].Groups {
		if slices.ContainsFunc(r.Runs, func(run result.Run) bool { return len(run.Groups) <= g }) {
			break
		}
		share := func(run result.Run) float64 { return run.Groups[g].Totals.LimitedPct() }
		byShare := func(a, b result.Run) int { return cmp.Compare(share(a), share(b)) }
		least, most := slices.MinFunc(r.Runs, byShare), slices.MaxFunc(r.Runs, byShare)
		if gap := share(most) - share(least); gap > widest {
			widest, sentence = gap, fmt.Sprintf("The %s clients had %s of their requests rejected under %s, and %s under %s.",
				most.Groups[g].Name, words.Percent(share(most)), name(&most), words.Percent(share(least)), name(&least))
		}
	}
	return sentence
}

func clientsLimited(r *result.Result) string {
	least, most := extremes(r, "keys.limited")
	if r.Log == nil || least == most {
		return ""
	}
	return fmt.Sprintf("%s limited %s of %s clients; %s limited %s.", tied(r, most, "keys.limited"),
		words.Count(most.Keys.Limited), words.Count(most.Keys.Total), tied(r, least, "keys.limited"),
		words.Count(least.Keys.Limited))
}

func lockout(r *result.Result) string {
	least, most := extremes(r, "lockout_s")
	if most.LockoutS < max(1, 2*least.LockoutS) {
		return ""
	}
	other := "for " + words.Seconds(least.LockoutS) + " at most"
	if least.LockoutS == 0 {
		other = "no key was locked out"
	}
	return fmt.Sprintf("Under %s a key kept trying for %s with no success; under %s, %s.",
		name(most), words.Seconds(most.LockoutS), name(least), other)
}

func queueing(r *result.Result) string {
	_, most := extremes(r, "latency_ms.p99")
	_, spikiest := extremes(r, "peak_served")
	if most == nil || !most.Queues() || most.PeakServed == spikiest.PeakServed {
		return ""
	}
	return fmt.Sprintf("%s served at most %s a second, against %s for %s, by holding requests for up to %s.",
		name(most), words.Count(most.PeakServed), words.Count(spikiest.PeakServed), name(spikiest),
		words.Millis(most.Latency.Max))
}

func successes(r *result.Result) string {
	least, most := extremes(r, "ok")
	if least == most {
		return fmt.Sprintf("Every run admitted the same number of requests, %s.", words.Count(most.Totals.OK))
	}
	return fmt.Sprintf("%s admitted the most requests, %s; %s the fewest, %s.",
		tied(r, most, "ok"), words.Count(most.Totals.OK), tied(r, least, "ok"), words.Count(least.Totals.OK))
}
