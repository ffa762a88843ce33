package conformance

import (
	"testing"
	"time"

	"ratelimit/limiters"
)

// timeline is a way in which limiters are known to break, with the right answer.
type timeline struct {
	name   string
	policy limiters.Policy
	steps  []tries
}

// tries is n requests from a time on, a gap apart, of which want are admitted.
type tries struct {
	from, gap time.Duration
	n         int
	cost      int64
	want      int
}

func policy(a limiters.Algorithm, limit int64, window time.Duration, burst int64) limiters.Policy {
	return limiters.Policy{Algorithm: a, Limit: limit, Window: window, Burst: burst}
}

const (
	us      = time.Microsecond
	ms      = time.Millisecond
	century = 36525 * 24 * time.Hour
	today   = 1798218000123456 * us
)

var timelines = []timeline{
	{"no drift", policy(limiters.TokenBucket, 10, 13*time.Second, 1),
		[]tries{{0, 0, 1, 1, 1}, {1300*ms - us, 0, 1, 1, 0}, {1300 * ms, 0, 1, 1, 1}}},
	{"parts of a token add up", policy(limiters.TokenBucket, 1, time.Second, 5),
		[]tries{{0, 0, 5, 1, 5}, {700 * ms, 700 * ms, 100, 1, 70}}},
	{"no credit for idleness", policy(limiters.TokenBucket, 5, time.Second, 5),
		[]tries{{0, 0, 5, 1, 5}, {2 * time.Second, 0, 100, 1, 5}}},
	{"no overflow after a century", policy(limiters.TokenBucket, 1e6, time.Second, 10),
		[]tries{{today, 0, 10, 1, 10}, {today + century, 0, 100, 1, 10}}},
	{"tokens under a microsecond apart", policy(limiters.TokenBucket, 3e6, time.Second, 10_000),
		[]tries{{0, 0, 1, 10_000, 1}, {ms, 0, 1, 2990, 1}, {ms, 0, 20, 1, 10}}},
	{"numbers past 2^53", policy(limiters.TokenBucket, 1e9, limiters.MaxWindow, 0),
		[]tries{{today, 0, 12, 1e8, 10}, {today + limiters.MaxWindow/10 - us, us, 3, 1e8, 1}}},
	{"a wait of part of a second", policy(limiters.LeakyBucket, 1, 1500*ms, 1),
		[]tries{{0, 1200 * ms, 2, 1, 1}}},
	{"equal times each count", policy(limiters.SlidingWindowLog, 10, time.Second, 0),
		[]tries{{today, 0, 100, 1, 10}}},
	{"rejections are free", policy(limiters.SlidingWindowLog, 5, 10*time.Second, 0),
		[]tries{{0, 100 * ms, 600, 1, 30}}},
	{"a long log wraps and expires", policy(limiters.SlidingWindowLog, 100, time.Second, 0),
		[]tries{{0, 5 * ms, 400, 1, 200}, {2395 * ms, 0, 1, 81, 0}, {2395 * ms, 0, 1, 80, 1}}},
	{"twice the limit at an edge", policy(limiters.FixedWindow, 60, time.Minute, 0),
		[]tries{{57 * time.Second, 50 * ms, 120, 1, 120}}},
	{"little more than the limit at an edge", policy(limiters.SlidingWindowCounter, 60, time.Minute, 0),
		[]tries{{57 * time.Second, 50 * ms, 120, 1, 62}}},
	{"far more than the limit at an edge", policy(limiters.SlidingWindowAverage, 60, time.Minute, 0),
		[]tries{{57 * time.Second, 50 * ms, 120, 1, 100}}},
	{"a window opens at the first request", policy(limiters.AnchoredWindow, 5, time.Minute, 0),
		[]tries{{57 * time.Second, 0, 9, 1, 5}, {117*time.Second - us, 0, 1, 1, 0}, {117 * time.Second, 0, 9, 1, 5}}},
	{"a client over the limit is locked out", policy(limiters.HAProxyReqRate, 10, 2*time.Second, 0),
		[]tries{{today, time.Second / 6, 120, 1, 10}}},
	{"a client over the limit gets the limit", policy(limiters.HAProxyGPCRate, 10, 2*time.Second, 0),
		[]tries{{today, time.Second / 6, 120, 1, 100}}},
	{"a short pause brings a new burst", policy(limiters.Traefik, 60, time.Minute, 20),
		[]tries{{950 * ms, 0, 30, 1, 20}, {2 * time.Second, 0, 30, 1, 20}}},
}

func (tl timeline) run(t *testing.T, open Factory) {
	k := newKey(t, open, tl.policy)
	for _, s := range tl.steps {
		if got := k.admitted(s.from.Microseconds(), s.gap.Microseconds(), s.n, s.cost); got != s.want {
			t.Errorf("%d tries from %v: admitted %d, want %d", s.n, s.from, got, s.want)
		}
	}
}
