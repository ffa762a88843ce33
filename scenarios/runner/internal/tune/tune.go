// Package tune finds the limits that logged traffic tolerates.
package tune

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"ratelimit/limiters"
	"ratelimit/loadgen/accesslog"
	"ratelimit/report/result"
	"ratelimit/scenarios/runner/internal/progress"
)

// Config describes a search.
type Config struct {
	// Policies lack their limits.
	Policies []limiters.Policy
	// Share is the parts per billion that may be limited: of the clients with
	// ByClient, and otherwise of the requests.
	Share      int64
	ByClient   bool
	OnProgress progress.Func
}

// curvePoints is how many limits are tried for the chart, beyond the search's own.
const curvePoints = 16

// Run returns a curve for each policy, with the limit that stays within the
// share. Where none was found, the curve is empty and its limit 0.
func Run(ctx context.Context, c Config, log *accesslog.Log) (*result.Tuning, error) {
	var passes atomic.Int64
	var searches []*search
	for _, policy := range c.Policies {
		searches = append(searches, &search{
			policy: policy, log: log, byClient: c.ByClient, allowed: c.Share,
			limited: map[int64]int64{}, passes: &passes,
		})
	}
	// A search takes about as many passes as a curve.
	expected := float64(len(searches) * 2 * curvePoints)
	defer c.OnProgress.Watch(nil, func() float64 { return float64(passes.Load()) / expected })()
	if err := inParallel(searches, func(s *search) error { return s.find(ctx) }); err != nil {
		return nil, err
	}

	// The curves go on to a common top, half as far again as the highest limit.
	var top int64
	for _, s := range searches {
		top = max(top, min(limiters.MaxLimit, s.found+s.found/2+2))
	}
	err := inParallel(searches, func(s *search) error {
		if s.found == 0 {
			return nil
		}
		if err := s.fillCurve(ctx, top); err != nil {
			return err
		}
		return s.lookLower(ctx)
	})
	if err != nil {
		return nil, err
	}
	tuning := &result.Tuning{Of: "requests", MaxPct: float64(c.Share) / 1e7}
	if c.ByClient {
		tuning.Of = "clients"
	}
	for _, s := range searches {
		tuning.Curves = append(tuning.Curves, s.curve(top))
	}
	return tuning, nil
}

func inParallel(searches []*search, do func(*search) error) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, s := range searches {
		group.Go(func() error { return do(s) })
	}
	return group.Wait()
}

func (s *search) fillCurve(ctx context.Context, top int64) error {
	for i := range int64(curvePoints) {
		if _, err := s.holds(ctx, max(1, top*(i+1)/curvePoints)); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) curve(top int64) result.Curve {
	if s.found == 0 {
		return result.Curve{}
	}
	curve := result.Curve{Limit: s.found, Smallest: s.smallest}
	for _, limit := range slices.Sorted(maps.Keys(s.limited)) {
		if limit <= top {
			share := result.Percent(s.limited[limit], s.total())
			curve.Points = append(curve.Points, result.Point{Limit: limit, LimitedPct: share})
		}
	}
	return curve
}
