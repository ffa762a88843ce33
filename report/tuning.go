package report

import (
	"fmt"

	"ratelimit/report/result"
	"ratelimit/report/words"
)

// composeTunedLimits writes what a search found, and claims no more than it showed.
func composeTunedLimits(d document, r *result.Result) {
	target := fmt.Sprintf("at most %s%% of %s", words.Number(r.Tuning.MaxPct), r.Tuning.Of)
	t := table{
		title:  "The smallest limit that limits " + target,
		header: []string{"Run", "Limit", "Clients limited", "Requests limited", "Worst window"},
	}
	var commands, unproven, doubts []string
	for i, run := range r.Runs {
		t.rows = append(t.rows, []string{
			run.Name, words.Count(run.Policy.Limit) + " per " + words.Seconds(run.Policy.WindowS),
			part(run.Keys.Limited, run.Keys.Total), part(run.Totals.Limited, run.Totals.Sent),
			words.Count(run.WorstWindow),
		})
		curve := r.Tuning.Curves[i]
		commands = append(commands, curve.Serve)
		// Older files lack Smallest, but a search by clients or for 0% always finds it.
		if !curve.Smallest && r.Tuning.Of != "clients" && r.Tuning.MaxPct > 0 {
			unproven = append(unproven, run.Name)
		}
	}
	for _, name := range r.Tuning.Unsolved {
		doubts = append(doubts, name+": none of the limits tried limits "+target+".")
	}
	if unproven != nil {
		t.title = "A limit that limits " + target + ", where one less does not"
		doubts = append(doubts, "Not every lower limit was tried, and one may hold too for "+words.Either(unproven)+".")
	}
	d.table(t)
	d.list("Caveats", doubts)
	d.table(mostLimitedTable(r))
	d.commands("To apply one", commands)
	d.list("Checks", checks(r))
}
