package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"ratelimit/report"
	"ratelimit/report/chart"
	"ratelimit/report/result"
	"ratelimit/report/words"
	"ratelimit/scenarios"
)

var (
	formats      = []string{"table", "markdown", "csv", "json"}
	chartFormats = []string{"png", "svg", "none"}
)

// output is where and how results go.
type output struct {
	format, folder, chartList string
	quiet                     atomic.Bool // the interrupt handler reads it

	flags   []*textFlag
	charts  []string
	written []string
}

func (o *output) addFlags(c *cobra.Command) {
	o.addText(c, &o.format, "format", "table", "`NAME` table, markdown, csv or json")
	o.addText(c, &o.folder, "out", "ratelimit-out", "`FOLDER` for the result and its charts")
	o.addText(c, &o.chartList, "chart", "png", "`LIST` of png and svg, or none")
	completeWith(c, "format", formats...)
	completeWith(c, "chart", chartFormats...)
	o.addQuiet(c)
}

func (o *output) addText(c *cobra.Command, text *string, name, standard, help string) {
	*text = standard
	flag := &textFlag{name: name, text: text}
	o.flags = append(o.flags, flag)
	c.Flags().Var(flag, name, help)
	inSection(c, "Output", name)
}

// warnings are about this invocation alone, and so are in no result.
func (o *output) warnings() (warnings []string) {
	for _, f := range o.flags {
		if f.times > 1 {
			warnings = append(warnings, repeatWarning(f.name, f.times))
		}
	}
	return warnings
}

func (o *output) addQuiet(c *cobra.Command) {
	quiet := c.Flags().Bool("quiet", false, "no progress, notes or warnings")
	inSection(c, "Output", "quiet")
	c.PreRun = func(*cobra.Command, []string) { o.quiet.Store(*quiet) }
}

func (o *output) check() error {
	if o.format = strings.ToLower(o.format); o.format == "md" {
		o.format = "markdown"
	}
	if !slices.Contains(formats, o.format) {
		return scenarios.Errorf("--format: unknown value %.40q; %s", o.format, words.Advice(o.format, formats))
	}
	if o.folder == "" {
		return scenarios.Errorf("--out: is empty; name a folder, or . for this one")
	}
	for name := range strings.SplitSeq(strings.ToLower(o.chartList), ",") {
		switch name = strings.TrimSpace(name); {
		case !slices.Contains(chartFormats, name):
			return scenarios.Errorf("--chart: unknown value %.40q; %s", name, words.Advice(name, chartFormats))
		case name == "none" && strings.Contains(o.chartList, ","):
			return scenarios.Errorf("--chart: none contradicts the rest of the list; keep one of them")
		case name != "none" && !slices.Contains(o.charts, name):
			o.charts = append(o.charts, name)
		}
	}
	return nil
}

func (o *output) path(name, extension string) string {
	return filepath.Join(o.folder, fileName(name)+"."+extension)
}

// prepare finds out before a run whether its files can be written.
func (o *output) prepare(name string, extensions []string) error {
	if err := os.MkdirAll(o.folder, 0o777); err != nil {
		return fmt.Errorf("--out: %w; name another folder", fileError(o.folder, err))
	}
	for _, extension := range extensions {
		if err := checkWritable(o.path(name, extension)); err != nil {
			return fmt.Errorf("--out: %w; name another folder", err)
		}
	}
	return nil
}

// begin does all that can fail before a run: the flags, the plan and the folder.
func (a *app) begin(
	ctx context.Context, flags settings, sc *scenarios.Scenario, inputs []string,
) (*scenarios.Plan, error) {
	plan, err := interruptibly(ctx, func() (*scenarios.Plan, error) { return flags.plan(sc) }) // it reads --body
	if err = cmp.Or(err, a.output.check()); err != nil {
		return nil, err
	}
	if path := a.output.path(plan.Name, "json"); overwrites(path, append(rulesPaths(plan), inputs...)) {
		return nil, scenarios.Errorf("--out: the result would overwrite its input, %s; name another folder", path)
	}
	if err := a.output.prepare(plan.Name, append([]string{"json"}, a.output.charts...)); err != nil {
		return nil, err
	}
	a.warn(plan.Warnings)
	a.warn(a.output.warnings())
	return plan, nil
}

// conclude saves and shows a new result, and turns it into an exit status.
func (a *app) conclude(res *result.Result, plan *scenarios.Plan) error {
	a.warn(res.Warnings[len(plan.Warnings):])
	path := a.output.path(res.Name, "json")
	saveErr := writeFile(path, res.Write)
	if saveErr == nil {
		a.output.written = append(a.output.written, path)
	}
	// The tables are shown even if the disk has failed, so that the run is not lost.
	if err := cmp.Or(saveErr, a.present(res)); err != nil {
		return err
	}
	if res.Partial {
		return context.Canceled
	}
	var failures []string
	for _, check := range res.Checks {
		if !check.Held {
			failures = append(failures, "--expect "+report.CheckLine(check))
		}
	}
	for _, run := range res.Runs {
		if v := run.Verification; v != nil && v.Verdict != result.Pass {
			verdict := v.Verdict
			if len(res.Runs) > 1 {
				verdict += " for " + run.Name
			}
			failures = append(failures, "--verify: "+verdict+": "+v.Reasons[0])
		}
	}
	if failures == nil {
		return nil
	}
	for _, failure := range failures[:len(failures)-1] {
		a.say("ratelimit: " + failure)
	}
	return notHeld{errors.New(failures[len(failures)-1])}
}

// present writes a result's charts, and prints it.
func (a *app) present(res *result.Result) error {
	links, chartErr := a.output.writeCharts(res)
	var err error
	switch a.output.format {
	case "json":
		err = res.Write(a.stdout)
	case "csv":
		err = report.WriteCSV(a.stdout, res)
	case "markdown":
		err = report.WriteMarkdown(a.stdout, res, links)
	default:
		err = report.WriteText(a.stdout, res)
	}
	if written := a.output.written; a.output.format != "table" {
		for _, path := range written {
			a.note("wrote " + path)
		}
	} else if err == nil && written != nil {
		written = a.fewForScreen(written)
		text := "\nWrote"
		for _, path := range written {
			text += " " + report.Plain(path) + "\n     "
		}
		_, err = io.WriteString(a.stdout, strings.TrimRight(text, " "))
	}
	return cmp.Or(chartErr, err)
}

// writeCharts returns links to the charts in the first format.
func (o *output) writeCharts(res *result.Result) (links []report.Link, err error) {
	if len(o.charts) == 0 {
		return nil, nil
	}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	var paths []string
	taken := map[string]bool{}
	for _, c := range chart.All(res) {
		name := fileName(res.Name)
		if c.Run != "" {
			name += "-" + fileName(c.Run)
		}
		// Names that differ only in symbols or letter case must not share a file.
		for base, n := name, 2; taken[strings.ToLower(name)]; n++ {
			name = fmt.Sprintf("%s-%d", base, n)
		}
		taken[strings.ToLower(name)] = true
		for i, format := range o.charts {
			path := filepath.Join(o.folder, name+"."+format)
			if paths = append(paths, path); i == 0 {
				links = append(links, report.Link{Title: c.Title, Path: path})
			}
			group.Go(func() error { return writeFile(path, func(w io.Writer) error { return c.Write(w, format) }) })
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	o.written = append(o.written, paths...)
	return links, nil
}
