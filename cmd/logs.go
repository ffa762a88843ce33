package cmd

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"ratelimit/loadgen/accesslog"
	"ratelimit/report"
	"ratelimit/report/result"
	"ratelimit/scenarios"
	"ratelimit/scenarios/runner"
)

const logFormats = `
A log is the access log of a server, gateway or CDN, JSON lines, or CSV or TSV
with a header. It may be gzipped, and in any order; - is standard input.`

var someLogs = takes(1, -1, "a log file, or - for standard input")

func (a *app) replayCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "replay LOG...",
		Short: "Send logged traffic through the algorithms",
		Long:  "Replay shows what a limit would have done to real traffic.\n" + logFormats,
		Example: `  ratelimit replay access.log --limit 10 --window 60s
  ratelimit replay usage.csv --limit 90000 --key-field user --cost-field tokens
  ratelimit replay access.log.*.gz --algo gcra --decisions verdicts.csv
  ratelimit replay access.log --rules old.yaml --rules new.yaml`,
		Args: someLogs,
	}
	flags := addSettings(c, scenarios.Replay)
	a.output.addFlags(c)
	decisions := new(string)
	a.output.addText(c, decisions, "decisions", "", "`FILE` write every verdict to it, as CSV")
	c.RunE = func(c *cobra.Command, args []string) error {
		if err := checkDecisionsPath(*decisions, args); err != nil {
			return err
		}
		plan, err := a.begin(c.Context(), flags, scenarios.New(scenarios.Replay, args...), args)
		if err != nil {
			return err
		}
		var res *result.Result
		if *decisions == "" {
			res, err = a.replay(c.Context(), plan, args, nil)
		} else {
			if overwrites(*decisions, rulesPaths(plan)) {
				return scenarios.Errorf("--decisions: %s is a rules file; name a new .csv file", *decisions)
			}
			err = writeFile(*decisions, func(w io.Writer) (err error) {
				res, err = a.replayWithDecisions(c.Context(), plan, args, w)
				return err
			})
			a.output.written = append(a.output.written, *decisions)
		}
		if err != nil {
			return err
		}
		return a.conclude(res, plan)
	}
	return c
}

func checkDecisionsPath(path string, logs []string) error {
	_, err := os.Stat(path)
	// `--decisions *.log` would take the first log for the file to write.
	if overwrites(path, logs) || (err == nil && slices.Contains([]string{".log", ".gz"}, filepath.Ext(path))) {
		return scenarios.Errorf("--decisions: %s is a log, and would be overwritten; name a new .csv file", path)
	}
	if path == "-" {
		return scenarios.Errorf("--decisions: standard output has the report; name a file")
	}
	return nil
}

func (a *app) replay(
	ctx context.Context, plan *scenarios.Plan, paths []string, each func(*runner.Verdict) error,
) (*result.Result, error) {
	log, err := a.readLogs(ctx, plan, paths)
	if err != nil {
		return nil, err
	}
	defer a.startProgress("replaying").clear()
	return a.runner.Replay(ctx, plan, log, each)
}

func (a *app) replayWithDecisions(
	ctx context.Context, plan *scenarios.Plan, paths []string, w io.Writer,
) (*result.Result, error) {
	newDecisions, hasFiles := report.NewDecisions, plan.Runs[0].RulesFile != nil
	if hasFiles {
		newDecisions = report.NewRuleDecisions
	}
	verdicts, err := newDecisions(w)
	if err != nil {
		return nil, err
	}
	res, err := a.replay(ctx, plan, paths, func(v *runner.Verdict) error {
		row := report.Verdict{
			At: v.At, Key: v.Key, Cost: v.Cost, Decider: string(v.Algorithm), Limit: v.Limit,
			Unlimited: v.Unlimited, Decision: v.Decision,
		}
		if hasFiles {
			row.Decider = v.Run
		}
		return verdicts.WriteVerdict(&row)
	})
	if err != nil {
		return nil, err
	}
	return res, verdicts.Flush()
}

func rulesPaths(plan *scenarios.Plan) (paths []string) {
	for _, setup := range plan.Runs {
		if setup.RulesFile != nil {
			paths = append(paths, setup.RulesFile.Path)
		}
	}
	return paths
}

// saveTunedRules writes the rules file with the limits that were found.
func (a *app) saveTunedRules(path string, setup *scenarios.Setup, tuning *result.Tuning) error {
	tuned, err := setup.WithAutoLimits(tuning.FoundLimits())
	if err != nil {
		return err
	}
	err = writeFile(path, func(w io.Writer) error {
		_, err := w.Write(tuned.RulesFile.Text)
		return err
	})
	if err == nil {
		tuning.Serve = scenarios.ServeRulesCommand(path)
		tuning.Export = scenarios.ExportRulesCommand(path)
		a.output.written = append(a.output.written, path)
	}
	return err
}

func (a *app) tuneCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "tune LOG...",
		Short: "Find the tightest limit that logged traffic tolerates",
		Long: "Tune finds, for each algorithm, a limit that would have limited no more than a\n" +
			"given share of the clients or requests, and says whether it is the smallest.\n" + logFormats,
		Example: `  ratelimit tune access.log --window 60s --max-clients 1%
  ratelimit tune access.log --window 1s --burst 20 --max-requests 0.1% --spread
  ratelimit tune access.log --rules api.yaml --max-clients 1% --headroom 20%`,
		Args: someLogs,
	}
	flags := addSettings(c, scenarios.Tune)
	c.Flags().Lookup("burst").Value.(*setting).field.Help = "most that a bucket admits at once (default each limit tried)"
	a.output.addFlags(c)
	c.RunE = func(c *cobra.Command, args []string) error {
		plan, err := a.begin(c.Context(), flags, scenarios.New(scenarios.Tune, args...), args)
		if err != nil {
			return err
		}
		tunedRules, hasFile := a.output.path("rules", "yaml"), plan.Runs[0].RulesFile != nil
		if hasFile && overwrites(tunedRules, append(rulesPaths(plan), args...)) {
			return scenarios.Errorf("--out: the tuned rules would overwrite their input, %s; name another folder", tunedRules)
		}
		log, err := a.readLogs(c.Context(), plan, args)
		if err != nil {
			return err
		}
		bar := a.startProgress("tuning")
		res, err := a.runner.Tune(c.Context(), plan, log)
		bar.clear()
		if err != nil {
			return err
		}
		if hasFile {
			err = a.saveTunedRules(tunedRules, plan.Runs[0], res.Tuning)
		}
		return cmp.Or(a.conclude(res, plan), err)
	}
	return c
}

func (a *app) readLogs(ctx context.Context, plan *scenarios.Plan, paths []string) (*accesslog.Log, error) {
	bar := a.startProgress("reading")
	defer bar.clear()
	var sources []accesslog.Source
	for _, path := range paths {
		source := accesslog.Source{Name: "standard input", Open: func() (io.ReadCloser, error) {
			return bar.count(io.NopCloser(a.stdin)), nil
		}}
		if path != "-" {
			info, err := os.Stat(path) // so that a missing last file fails before the first is read
			if err != nil {
				return nil, fileError(path, err)
			}
			bar.size += info.Size()
			source = accesslog.Source{Name: path, Size: info.Size(), Open: func() (io.ReadCloser, error) {
				file, err := os.Open(path)
				return bar.count(file), err
			}}
		} else if in, ok := a.stdin.(io.Writer); ok && isTerminal(in) {
			return nil, scenarios.Errorf("- reads standard input, which is a terminal; pipe a log in, or name its file")
		}
		sources = append(sources, source)
	}
	log, err := interruptibly(ctx, func() (*accesslog.Log, error) { return runner.ReadLogs(ctx, plan, sources) })
	if err != nil {
		return nil, err
	}
	keepHeapNear(log)
	for _, note := range log.Notes {
		a.note(note)
	}
	return log, nil
}
