package runner_test

import (
	"io"
	"testing"

	"ratelimit/limiters"
	"ratelimit/limiters/redisstore"
	"ratelimit/loadgen"
	"ratelimit/loadgen/accesslog"
	"ratelimit/loadgen/metrics"
	"ratelimit/report"
	"ratelimit/report/chart"
	"ratelimit/report/result"
	"ratelimit/scenarios"
	"ratelimit/scenarios/runner"
)

func errorOf[T any](_ T, err error) error { return err }

func TestZeroValuesWorkOrFailWithAnError(t *testing.T) {
	ctx := t.Context()
	var r runner.Runner
	keyless := loadgen.Load{Groups: []loadgen.Group{{Users: 1}}}
	replay := planOf(t, scenarios.New(scenarios.Replay), "")
	for name, err := range map[string]error{
		"Memory":     errorOf(new(limiters.Memory).Allow(ctx, "key", 0)),
		"Limiter":    errorOf(new(redisstore.Limiter).Allow(ctx, "key", 0)),
		"Simulate":   loadgen.Simulate(ctx, keyless, loadgen.Model{}, new(metrics.Recorder)),
		"Connect":    errorOf(loadgen.Connect(ctx, loadgen.Load{}, loadgen.Target{}, 1, new(metrics.Recorder))),
		"Read":       errorOf(accesslog.Read(ctx, nil, accesslog.Options{})),
		"Plan":       errorOf(new(scenarios.Scenario).Plan()),
		"Experiment": errorOf(r.Experiment(ctx, new(scenarios.Plan))),
		"Replay":     errorOf(r.Replay(ctx, replay, new(accesslog.Log), nil)),
		"Tune":       errorOf(r.Tune(ctx, new(scenarios.Plan), new(accesslog.Log))),
		"Serve":      errorOf(r.Serve(ctx, new(scenarios.Plan), runner.ServeHooks{})),
		"WriteText":  report.WriteText(io.Discard, new(result.Result)),
		"Chart":      chart.Chart{}.Write(io.Discard, "png"),
	} {
		if err == nil {
			t.Errorf("%s: no error", name)
		}
	}

	var recorder metrics.Recorder
	recorder.Requests(metrics.Sample{Outcome: metrics.Failed})
	if (loadgen.Group{}).Waits() || new(scenarios.Settings).Redis() || recorder.Finish(0).Totals.Errors != 1 {
		t.Error("a zero Group waits, zero Settings have Redis, or a zero Recorder does not count")
	}
}
