// Package replay sends a log through limiters, on the log's own dates.
package replay

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"ratelimit/limiters"
	"ratelimit/loadgen/accesslog"
	"ratelimit/loadgen/metrics"
	"ratelimit/report/result"
	"ratelimit/scenarios/runner/internal/progress"
	"ratelimit/scenarios/runner/internal/stores"
)

// Config describes a replay: a run for each policy.
type Config struct {
	Policies []limiters.Policy
	Store    stores.Config
	// CostField names what requests are charged by, if anything.
	CostField string
	// IsSecret tells the keys that the result must mask.
	IsSecret func(key string) bool
	// Each, if set, is given every run's decision on every request, in time order.
	Each       func(run int, r accesslog.Request, d limiters.Decision) error
	OnProgress progress.Func
}

// The runs take this many requests side by side, between one look at the context
// and the next. Each takes a round trip on Redis.
const blockSize, redisBlockSize = 1 << 15, 64

// Run adds a replay's figures to res. If ctx ends first, the result is partial.
func Run(ctx context.Context, c Config, log *accesslog.Log, res *result.Result) error {
	res.Warnings = append(res.Warnings, log.Warnings...)
	t := newTimeline(log)
	var runs []*run
	var recorders []*metrics.Recorder
	for _, policy := range c.Policies {
		r := &run{policy: policy, timeline: t}
		defer func() {
			if err := r.close(); err != nil {
				res.Warnings = append(res.Warnings, err.Error())
			}
		}()
		if err := r.prepare(ctx, c.Store); err != nil {
			return err
		}
		runs = append(runs, r)
		recorders = append(recorders, r.recorder)
	}

	var done atomic.Int64
	defer c.OnProgress.Watch(recorders, func() float64 { return float64(done.Load()) / float64(len(log.Requests)) })()
	size := blockSize
	if c.Store.Redis() {
		size = redisBlockSize
	}
	for block := range slices.Chunk(log.Requests, size) {
		if ctx.Err() != nil {
			res.Partial = true
			t.duration = max(0, min(t.duration, t.offset(block[0].At)))
			break
		}
		if err := c.replayBlock(context.WithoutCancel(ctx), runs, block); err != nil {
			return err
		}
		done.Add(int64(len(block)))
	}

	res.Log = &result.Log{
		Start: time.UnixMicro(t.origin).UTC(), Requests: int64(len(log.Requests)),
		Skipped: log.Skipped, CostField: c.CostField,
	}
	secondsMatter := false
	for _, r := range runs {
		figures := r.finish(c.IsSecret)
		res.Runs = append(res.Runs, figures)
		secondsMatter = secondsMatter || (figures.Totals.Limited > 0 && isQuick(r.policy))
		if warning := r.costWarning(); warning != "" && !slices.Contains(res.Warnings, warning) {
			res.Warnings = append(res.Warnings, warning)
		}
	}
	if secondsMatter && log.Bunched() {
		res.Warnings = append(res.Warnings, "the log has whole-second stamps, which bunch requests "+
			"and so overstate rejections under a limit this quick; compare with --spread")
	}
	return nil
}

// isQuick reports whether a second is long enough to matter to the policy: a
// tenth of its window, or half a token of a bucket that is smaller than its limit.
func isQuick(p limiters.Policy) bool {
	perSecond := float64(p.Limit) / p.Window.Seconds()
	return p.Window <= 10*time.Second || (p.Capacity() < p.Limit && perSecond >= 0.5)
}

func (c *Config) replayBlock(ctx context.Context, runs []*run, block []accesslog.Request) error {
	var group errgroup.Group
	for _, r := range runs {
		// The last block is recorded while this one is decided, so that even
		// one algorithm keeps two cores busy.
		spare := r.last.decisions[:0]
		r.last = r.next
		r.next = decided{block, spare}
		group.Go(func() error { return r.decide(ctx) })
		group.Go(func() error { r.record(r.last); return nil })
	}
	if err := group.Wait(); err != nil || c.Each == nil {
		return err
	}
	for i, request := range block {
		for number, r := range runs {
			if err := c.Each(number, request, r.next.decisions[i]); err != nil {
				return err
			}
		}
	}
	return nil
}
