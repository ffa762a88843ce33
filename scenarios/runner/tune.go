package runner

import (
	"context"
	"fmt"
	"slices"

	"ratelimit/loadgen/accesslog"
	"ratelimit/report/result"
	"ratelimit/scenarios"
	"ratelimit/scenarios/runner/internal/tune"
)

// Tune finds each algorithm's smallest limit that stays within the plan's
// share, and replays the log at it. If ctx ends first there is no result.
func (r *Runner) Tune(ctx context.Context, plan *scenarios.Plan, log *accesslog.Log) (*result.Result, error) {
	log, err := asPlanned(log, plan)
	if err != nil {
		return nil, err
	}
	s := plan.Runs[0]
	config := tune.Config{Policies: policies(plan), Share: s.MaxRequests, OnProgress: r.progress()}
	if s.Given("max-clients") {
		config.Share = s.MaxClients
		config.ByClient = true
	}
	tuning, err := tune.Run(ctx, config, log)
	if err != nil {
		return nil, err
	}

	keyFlag, keyWarning := serveKey(log)
	tuned := *plan
	tuned.Runs = nil
	for i, setup := range plan.Runs {
		curve := &tuning.Curves[i]
		setup = withLimit(setup, curve.Limit)
		tuned.Runs = append(tuned.Runs, setup)
		curve.Run = setup.Name
		curve.Serve = setup.ServeCommand() + keyFlag
	}
	res, err := r.Replay(ctx, &tuned, log, nil)
	if err != nil {
		return nil, err
	}
	res.Tuning = tuning
	if keyWarning != "" {
		res.Warnings = append(res.Warnings, keyWarning)
	}
	if s.CostField != "" {
		res.Warnings = append(res.Warnings,
			"`serve` charges 1 a request; to charge by "+s.CostField+", use the library's httplimit.WithCost")
	}
	return res, nil
}

func withLimit(setup *scenarios.Setup, limit int64) *scenarios.Setup {
	changed := *setup
	changed.Settings = new(*setup.Settings)
	changed.Policy.Limit = limit
	return &changed
}

// serveKey returns the flag that makes `serve` limit whom the log's keys stand
// for, or a warning where only the user can say how.
func serveKey(log *accesslog.Log) (flag, warning string) {
	if !slices.ContainsFunc(log.Fields, func(f accesslog.Fields) bool { return f.Key != "" }) {
		return " --key global", ""
	}
	for _, f := range log.Fields {
		if f.Key != "" && !f.KeyIsAddress {
			return "", fmt.Sprintf("`serve` limits each address; "+
				"to limit each %.40q, add --key header:NAME with the header that carries it", f.Key)
		}
	}
	return "", ""
}
