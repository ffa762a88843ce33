package cmd

import (
	"fmt"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"ratelimit/report/words"
	"ratelimit/scenarios"
	"ratelimit/scenarios/runner"
)

func (a *app) serveCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "serve",
		Short: "Run a limiter as a server, or as a gateway before yours",
		Long: `Serve answers 200 or 429 for other tools to hit. With --upstream it is a reverse
proxy. On Ctrl-C or SIGTERM it finishes what is in flight and prints its totals.`,
		Example: `  ratelimit serve --algo sliding-window-log --limit 5 --window 10s
  ratelimit serve --upstream http://localhost:3000 --key header:X-User --dry-run
  ratelimit serve --listen :8080 --upstream http://app --store redis://cache`,
		Args: noArguments, ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := addSettings(c, scenarios.Serve)
	a.output.addQuiet(c)
	c.RunE = func(c *cobra.Command, _ []string) error {
		plan, err := flags.plan(scenarios.New(scenarios.Serve))
		if err != nil {
			return err
		}
		a.warn(plan.Warnings)
		s := plan.Runs[0]
		served, err := a.runner.Serve(c.Context(), plan, runner.ServeHooks{
			Listening: func(u *url.URL) {
				line := fmt.Sprintf("listening on %s with %s", u, s.PolicyWords())
				if s.Upstream != nil {
					line += ", before " + s.TargetWords()
				}
				a.note(line)
			},
			Log: func(line string) { a.say(time.Now().UTC().Format(time.RFC3339) + " " + line) },
		})
		if err != nil {
			return err
		}
		rejected := "rejected"
		if s.DryRun {
			rejected = "would have been rejected"
		}
		_, err = fmt.Fprintf(a.stdout, "%s: %s admitted, %s %s, %s, %s\n",
			words.Plural(served.Requests, "request"), words.Count(served.Admitted), words.Count(served.Limited), rejected,
			words.Plural(served.StoreErrors, "store error"), words.Plural(served.UpstreamErrors, "upstream error"))
		return err
	}
	return c
}
