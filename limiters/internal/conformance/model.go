package conformance

import (
	"math/big"
	"slices"

	"ratelimit/limiters"
)

// model is the definition of each algorithm for one key: the whole history of
// admissions, read again with exact fractions for every question.
type model struct {
	policy  limiters.Policy
	history []admission
	// rejections matter only to the models of other programs.
	rejections []admission
}

type admission struct{ at, cost int64 }

func whole(n int64) *big.Rat { return big.NewRat(n, 1) }

func (m *model) window() int64 { return m.policy.Window.Microseconds() }

// costIn sums the admissions in [from, to).
func (m *model) costIn(from, to int64) *big.Rat {
	sum := new(big.Rat)
	for _, a := range m.history {
		if from <= a.at && a.at < to {
			sum.Add(sum, whole(a.cost))
		}
	}
	return sum
}

// missingTokens is how far from full the bucket is, and so the queue's length.
func (m *model) missingTokens(now int64) *big.Rat {
	missing, last := new(big.Rat), now
	refill := func(until int64) {
		gain := big.NewRat(m.policy.Limit, m.window())
		if missing.Sub(missing, gain.Mul(gain, whole(max(0, until-last)))).Sign() < 0 {
			missing.SetInt64(0)
		}
		last = until
	}
	for _, a := range m.history {
		refill(a.at)
		missing.Add(missing, whole(a.cost))
	}
	refill(now)
	return missing
}

// load is what the algorithm counts against its capacity.
func (m *model) load(now int64) *big.Rat {
	w := m.window()
	into := (now%w + w) % w
	start := now - into
	current, previous := m.costIn(start, now+1), m.costIn(start-w, start)
	previous.Mul(previous, big.NewRat(w-into, w))
	switch m.policy.Algorithm {
	case limiters.FixedWindow:
		return current
	case limiters.SlidingWindowLog:
		return m.costIn(now-w+1, now+1)
	case limiters.SlidingWindowCounter:
		return current.Add(current, previous)
	case limiters.SlidingWindowAverage:
		return current.Add(current.Mul(current, big.NewRat(into, w)), previous)
	case limiters.TokenBucket, limiters.LeakyBucket:
		return m.missingTokens(now)
	case limiters.AnchoredWindow:
		return m.anchoredCount(now)
	case limiters.Traefik:
		return m.remembered(now).missingTokens(now)
	case limiters.HAProxyReqRate, limiters.HAProxyGPCRate: // only to tell whether the key is fresh
		before, count, _ := m.stickTable(now)
		return whole(before + count)
	}
	panic("no model for " + m.policy.Algorithm)
}

func (m *model) admits(now, cost int64) bool {
	room := whole(m.policy.Capacity() - cost)
	switch m.policy.Algorithm {
	case limiters.HAProxyReqRate, limiters.HAProxyGPCRate:
		return m.haproxyAdmits(now, cost)
	case limiters.Traefik:
		room.Add(room, m.lent())
	}
	return m.load(now).Cmp(room) <= 0
}

// admitsInARow reports whether n requests of cost 1 would all pass at now.
func (m *model) admitsInARow(now, n int64) bool {
	if n == 0 {
		return true
	}
	trial := *m
	if n > 1 {
		trial.history = append(slices.Clone(m.history), admission{now, n - 1})
	}
	return m.admits(now, 1) && trial.admits(now, 1)
}

// freshAt reports whether the history has stopped mattering by t. The second
// reading is for the average, whose current count has no weight at a window's start.
func (m *model) freshAt(t int64) bool {
	return m.load(t).Sign() == 0 && m.load(t+1).Sign() == 0
}

// hold is the time that the queue ahead takes to drain, or a lent token to come, rounded up.
func (m *model) hold(now, cost int64) int64 {
	t := new(big.Rat)
	switch traits := m.policy.Algorithm.Traits(); {
	case traits.Queues:
		t = m.missingTokens(now)
	case traits.Forgets:
		t.Sub(m.load(now), whole(m.policy.Capacity()-cost))
	}
	if t.Sign() <= 0 {
		return 0
	}
	t.Mul(t, big.NewRat(m.window(), m.policy.Limit))
	q, r := new(big.Int).QuoRem(t.Num(), t.Denom(), new(big.Int))
	return q.Int64() + int64(r.Sign())
}
