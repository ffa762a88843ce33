package runner

import (
	"context"
	"errors"
	"slices"
	"time"

	"ratelimit/limiters"
	"ratelimit/loadgen/accesslog"
	"ratelimit/report/result"
	"ratelimit/scenarios"
	"ratelimit/scenarios/runner/internal/replay"
)

// Verdict is one algorithm's decision on one logged request.
type Verdict struct {
	At        time.Time
	Key       string
	Cost      int64
	Algorithm limiters.Algorithm
	// Decision has no Wait for a cost that can never fit.
	limiters.Decision

	// Run is the run's name, and Limit that of the limit that rejected the request, under rules.
	Run, Limit string
	// Unlimited is whether it met no limit, and so has no Remaining.
	Unlimited bool
}

// ReadLogs reads the sources as the plan says, for Replay or Tune.
func ReadLogs(ctx context.Context, plan *scenarios.Plan, sources []accesslog.Source) (*accesslog.Log, error) {
	if len(plan.Runs) == 0 {
		return nil, errNoRuns
	}
	s := plan.Runs[0]
	return accesslog.Read(ctx, sources, accesslog.Options{
		Format: s.LogFormat, TimeField: s.TimeField, KeyField: s.KeyField, CostField: s.CostField, Spread: s.Spread,
		TimeUnit: s.TimeUnit, Keep: keepFor(plan),
	})
}

// asPlanned returns the log as ReadLogs would have, and leaves the caller's as it is.
func asPlanned(log *accesslog.Log, plan *scenarios.Plan) (*accesslog.Log, error) {
	switch {
	case len(plan.Runs) == 0:
		return nil, errNoRuns
	case len(log.Requests) == 0:
		return nil, errors.New("the log has no requests")
	case plan.Runs[0].Spread && log.Bunched():
		log = new(*log)
		log.Requests = slices.Clone(log.Requests)
		log.Spread()
	}
	return log, nil
}

// isSecret goes by every file's field, since a key does not know its file.
func isSecret(log *accesslog.Log, key string) bool {
	return slices.ContainsFunc(log.Fields, func(f accesslog.Fields) bool { return scenarios.SecretKey(f.Key, key) })
}

// Replay sends a log through the plan's limiters, on the log's own dates. If
// each is not nil, it is given every verdict, in time order.
func (r *Runner) Replay(
	ctx context.Context, plan *scenarios.Plan, log *accesslog.Log, each func(*Verdict) error,
) (*result.Result, error) {
	log, err := asPlanned(log, plan)
	if err != nil {
		return nil, err
	}
	traffic, warnings, err := trafficFor(plan, log)
	if err != nil {
		return nil, err
	}
	s := plan.Runs[0].Settings
	config := replay.Config{
		Traffic: traffic, Store: r.store(s), CostField: s.CostField, OnProgress: r.progress(),
		IsSecret:       func(key string) bool { return isSecret(log, key) },
		IsSecretHeader: func(header, value string) bool { return isSecretHeader(plan, header, value) },
	}
	for _, setup := range plan.Runs {
		config.Runs = append(config.Runs, replay.Limiter{Policy: setup.Policy, Rules: setup.Rules})
	}
	if each != nil {
		var v Verdict // one for all calls, since there may be millions
		config.Each = func(run int, request accesslog.Request, d limiters.Decision, ruling replay.Ruling) error {
			setup := plan.Runs[run]
			v = Verdict{
				At: time.UnixMicro(request.At), Key: log.Keys[request.Key], Cost: log.Cost(request),
				Algorithm: setup.Policy.Algorithm, Decision: d, Run: setup.Name, Unlimited: ruling.Unlimited,
			}
			if setup.RulesFile != nil {
				v.Cost = ruling.Cost
			}
			if ruling.Cause != nil {
				v.Limit = ruling.Cause.Name
			}
			return each(&v)
		}
	}
	res := newResult(plan)
	res.Warnings = append(res.Warnings, warnings...)
	if err := replay.Run(ctx, config, log, res); err != nil {
		return nil, err
	}
	conclude(res, plan)
	return res, nil
}
