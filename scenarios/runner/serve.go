package runner

import (
	"context"
	"net/url"
	"strings"

	"ratelimit/limiters"
	"ratelimit/limiters/gateway"
	"ratelimit/limiters/httplimit"
	"ratelimit/scenarios"
	"ratelimit/scenarios/runner/internal/stores"
)

// Served counts what a server did. In a dry run, Limited is what it would have rejected.
type Served struct {
	Requests, Admitted, Limited int64
	StoreErrors, UpstreamErrors int64
}

// ServeHooks tell of a server's life. Log may be called from many goroutines.
type ServeHooks struct {
	Listening func(*url.URL)
	Log       func(string)
}

// Serve runs the plan's limiter as a server until ctx ends, and then finishes
// the requests in flight.
func (r *Runner) Serve(ctx context.Context, plan *scenarios.Plan, hooks ServeHooks) (Served, error) {
	if len(plan.Runs) == 0 {
		return Served{}, errNoRuns
	}
	s := plan.Runs[0].Settings
	memory, err := limiters.NewMemory(s.Policy)
	if err != nil {
		return Served{}, err
	}
	store := r.store(s)
	store.Prefix = s.StorePrefix
	config := gateway.Config{
		Listen: s.Listen, Upstream: s.Upstream, TrustedProxies: s.TrustedProxies,
		Limiter: memory, Options: append(store.FailureOptions(memory), httplimit.WithKey(keyFunc(s))),
		OnStoreError: s.OnStoreError, DryRun: s.DryRun, Listening: hooks.Listening, Log: hooks.Log,
	}
	if store.Redis() {
		redis, err := stores.Open(ctx, store)
		if err != nil {
			return Served{}, err
		}
		defer func() { _ = redis.Close() }() // only an experiment's clean-up can fail
		if config.Limiter, err = redis.Limiter(ctx, s.Policy, s.Region-1); err != nil {
			return Served{}, err
		}
	}
	totals, err := gateway.Serve(ctx, config)
	return Served(totals), err
}

func keyFunc(s *scenarios.Settings) httplimit.KeyFunc {
	if name, ok := strings.CutPrefix(s.Key, "header:"); ok {
		return httplimit.ByHeader(name, s.TrustedProxies...)
	}
	if s.Key == "global" {
		return httplimit.Global()
	}
	return httplimit.ByAddress(s.TrustedProxies...)
}
