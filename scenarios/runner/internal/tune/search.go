package tune

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"ratelimit/limiters"
	"ratelimit/loadgen/accesslog"
	"ratelimit/loadgen/testlimiter"
)

// lookEvery is how many requests are decided between looks at the context.
const lookEvery = 1 << 15

// search looks for one algorithm's limit.
type search struct {
	policy   limiters.Policy
	log      *accesslog.Log
	byClient bool
	allowed  int64           // parts per billion
	limited  map[int64]int64 // by the limits tried
	found    int64
	passes   *atomic.Int64
}

func (s *search) total() int64 {
	if s.byClient {
		return int64(len(s.log.Keys))
	}
	return int64(len(s.log.Requests))
}

// find raises the limit until it holds, and then halves the gap. It ends on a
// limit that holds where one less does not.
func (s *search) find(ctx context.Context) error {
	for fails, limit := int64(0), int64(1); ; {
		ok, err := s.holds(ctx, limit)
		switch {
		case err != nil:
			return err
		case ok:
			s.found = limit
		case limit == limiters.MaxLimit:
			return fmt.Errorf("no limit keeps %s within that share: bunched or costly requests exceed any; "+
				"raise --burst or the share, try --spread, or leave it out of --algo", s.policy.Algorithm)
		default:
			fails = limit
		}
		if s.found == fails+1 {
			return nil
		}
		limit = min(4*limit, limiters.MaxLimit)
		if s.found > 0 {
			limit = (fails + s.found) / 2
		}
	}
}

func (s *search) holds(ctx context.Context, limit int64) (bool, error) {
	p := s.policy
	p.Limit = limit
	if enforceable := p.Validate() == nil; !enforceable {
		return false, nil // too slow to refill the given burst
	}
	if _, known := s.limited[limit]; !known {
		n, err := s.count(ctx, p)
		if err != nil {
			return false, err
		}
		s.limited[limit] = n
		s.passes.Add(1)
	}
	return s.limited[limit]*1e9 <= s.allowed*s.total(), nil
}

// count returns how many clients or requests a policy limits.
func (s *search) count(ctx context.Context, p limiters.Policy) (n int64, err error) {
	l, err := testlimiter.New(p)
	if err != nil {
		return 0, err
	}
	counted := make([]bool, len(s.log.Keys))
	for i, request := range s.log.Requests {
		if i%lookEvery == 0 && ctx.Err() != nil {
			return 0, ctx.Err()
		}
		if counted[request.Key] {
			continue
		}
		d, err := l.Decide(ctx, time.UnixMicro(request.At), int(request.Key), s.log.Cost(request))
		if err != nil {
			return 0, err
		}
		if !d.Allowed {
			n++
			counted[request.Key] = s.byClient
		}
	}
	return n, nil
}
