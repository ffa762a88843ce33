// Package heading names a result and its runs, and says what they have in common.
package heading

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ratelimit/report/result"
	"ratelimit/report/words"
)

// Title names a run, and its algorithm if the name does not.
func Title(run *result.Run) string {
	if run.URL != "" && run.Name == "url" {
		return run.URL
	}
	if strings.Contains(run.Name, run.Algorithm) {
		return run.Name
	}
	return run.Name + " (" + run.Algorithm + ")"
}

// TitleWithin is Title, less an algorithm that the result's own title has.
func TitleWithin(r *result.Result, run *result.Run) string {
	if len(r.Runs) > 1 && countAlgorithms(r) == 1 && r.Runs[0].URL == "" {
		return run.Name
	}
	return Title(run)
}

// ResultTitle names a whole result.
func ResultTitle(r *result.Result) string {
	first := &r.Runs[0]
	switch {
	case len(r.Runs) == 1 && r.Name == first.Name:
		return Title(first)
	case countAlgorithms(r) == 1:
		return r.Name + ": " + cmp.Or(first.URL, first.Algorithm)
	}
	return fmt.Sprintf("%s: %d algorithms", r.Name, countAlgorithms(r))
}

func countAlgorithms(r *result.Result) int {
	algorithms := map[string]bool{}
	for i := range r.Runs {
		algorithms[r.Runs[i].Algorithm] = true
	}
	return len(algorithms)
}

// facts describes a run in a fixed number of parts, of which some may be empty.
func facts(r *result.Result, run *result.Run) []string {
	var limit, burst string
	if p := run.Policy; p.Limit > 0 && r.Tuning == nil { // there the limits are the result
		limit = words.Count(p.Limit)
		if r.Log != nil && r.Log.CostField != "" {
			limit += " " + r.Log.CostField
		}
		limit += " per " + words.Duration(p.Window())
		if run.URL != "" && run.Algorithm != "" {
			limit = "expected: " + run.Algorithm + ", " + limit
		}
	}
	if run.Policy.Burst > 0 && (r.Tuning == nil || run.Policy.Burst != run.Policy.Limit) {
		burst = "burst " + words.Count(run.Policy.Burst)
	}
	return []string{limit, burst, run.Setup, cmp.Or(run.Senders, run.Load), run.Habits, "for " + words.Seconds(run.DurationS)}
}

// Setting returns in words the policy and load that the runs have in common,
// and for each run what is its own.
func Setting(r *result.Result, runs []result.Run) (common string, own []string) {
	const burstPart, loadPart = 1, 3
	var all [][]string
	for i := range runs {
		all = append(all, facts(r, &runs[i]))
	}
	shared := slices.Clone(all[0])
	for _, f := range all {
		// An algorithm without a burst does not differ in it.
		shared[burstPart] = cmp.Or(shared[burstPart], f[burstPart])
	}
	for part := range shared {
		differs := func(f []string) bool { return f[part] != shared[part] && (part != burstPart || f[part] != "") }
		if slices.ContainsFunc(all, differs) {
			shared[part] = ""
			continue
		}
		for _, f := range all {
			f[part] = ""
		}
	}
	for _, f := range all {
		own = append(own, join(", ", f...))
	}

	clock := map[string]string{result.Live: "live", result.Virtual: "simulated"}[r.Clock]
	if r.Log != nil {
		clock = "from " + r.Log.Start.UTC().Format("2006-01-02 15:04 UTC")
	}
	if r.Partial {
		clock += ", interrupted"
	}
	return join(" · ", join(", ", shared[:loadPart]...), join(", ", shared[loadPart:]...), clock), own
}

func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), separator)
}
