package redisstore

import (
	"context"

	"ratelimit/limiters"
)

// Ask is one caller of AllowTogether.
type Ask struct {
	Key  string
	Cost int64
}

// AllowTogether decides as if the callers had met behind a call in flight.
// It returns each one's decision and error.
func (l *Limiter) AllowTogether(ctx context.Context, asks []Ask) (decisions []limiters.Decision, errs []error) {
	var met batch
	for _, ask := range asks {
		met.add(ctx, ask.Key, ask.Cost)
	}
	met.err = newScripted(l).run(ctx, l.clock, met.byKey())
	for place := range asks {
		v, err := met.result(place)
		decisions, errs = append(decisions, v.decision()), append(errs, err)
	}
	return decisions, errs
}
