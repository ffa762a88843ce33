package redisstore

import (
	"context"

	"ratelimit/limiters"
)

// AllowTogether decides the costs in one script call, as if their callers had met.
func (l *Limiter) AllowTogether(ctx context.Context, key string, costs []int64) (decisions []limiters.Decision, err error) {
	verdicts, err := newScripted(l).run(ctx, l.clock, key, costs)
	for _, v := range verdicts {
		decisions = append(decisions, v.decision())
	}
	return decisions, err
}
