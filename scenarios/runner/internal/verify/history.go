package verify

import (
	"math"
	"slices"
	"sort"

	"ratelimit/limiters"
	"ratelimit/loadgen/metrics"
)

const (
	// slack, in seconds, allows for a server's coarse or cached clock.
	slack = 0.005
	// drift allows for two machines' clocks running apart, as a share of the time.
	drift = 2e-4
)

// span is when a request can have been decided.
type span struct{ from, to float64 }

// spans counts requests by where their spans lie.
type spans struct {
	list       []span    // by from
	froms, tos []float64 // each sorted
}

func newSpans(list []span) spans {
	s := spans{list: list}
	for _, one := range list {
		s.froms, s.tos = append(s.froms, one.from), append(s.tos, one.to)
	}
	slices.Sort(s.tos)
	return s
}

func atMost(sorted []float64, t float64) float64 {
	return float64(sort.Search(len(sorted), func(i int) bool { return sorted[i] > t }))
}

// surely is a lower bound on the requests decided between two times.
func (s spans) surely(from, to float64) float64 {
	return max(0, atMost(s.tos, to)-atMost(s.froms, from))
}

// possibly is an upper bound on them.
func (s spans) possibly(from, to float64) float64 {
	return atMost(s.froms, to) - atMost(s.tos, from)
}

// history is one key's requests.
type history struct {
	policy   limiters.Policy
	traits   limiters.Traits
	requests []Request // by Sent
	// charged is the admitted and the failed, which may have been admitted too.
	admitted, charged spans
	rejected          []span
	limit, window     float64

	burst *int64
	rate  *float64
}

func newHistory(p limiters.Policy, requests []Request) *history {
	h := &history{policy: p, requests: requests, limit: float64(p.Limit), window: p.Window.Seconds()}
	h.traits = p.Algorithm.Traits()
	latest := h.latestDecisions()
	var admitted, charged []span
	for i, r := range requests {
		s := span{r.Sent - slack, latest[i] + slack}
		switch r.Outcome {
		case metrics.Limited:
			h.rejected = append(h.rejected, s)
		case metrics.OK:
			admitted = append(admitted, s)
			fallthrough
		default:
			charged = append(charged, s)
		}
	}
	h.admitted, h.charged = newSpans(admitted), newSpans(charged)
	h.observe()
	return h
}

// latestDecisions returns the last instant at which each request can have been
// decided. For a success that may be long before its answer.
func (h *history) latestDecisions() []float64 {
	quickest := map[metrics.Outcome]float64{metrics.OK: math.Inf(1), metrics.Limited: math.Inf(1)}
	stalls := map[int]float64{} // by second, the slowest rejection
	for _, r := range h.requests {
		quickest[r.Outcome] = min(quickest[r.Outcome], r.Done-r.Sent)
		if r.Outcome == metrics.Limited {
			stalls[int(r.Sent)] = max(stalls[int(r.Sent)], r.Done-r.Due)
		}
	}
	// What even the quickest success takes beyond a rejection is spent behind the limiter.
	behind := max(0, quickest[metrics.OK]-quickest[metrics.Limited]-slack)

	latest, nextRejection := make([]float64, len(h.requests)), math.Inf(1)
	for i, r := range slices.Backward(h.requests) {
		latest[i] = r.Done
		switch second := int(r.Sent); {
		case r.Outcome == metrics.Limited:
			nextRejection = min(nextRejection, r.Done)
		case r.Outcome == metrics.OK && h.traits.Queues:
			// A held request's answer says little. But it joined the queue before
			// a later request was turned away, give or take a stall.
			stall := max(stalls[second-1], stalls[second], stalls[second+1])
			latest[i] = min(r.Done, nextRejection+4*slack+2*stall)
		case r.Outcome == metrics.OK:
			latest[i] -= behind
		}
	}
	return latest
}

// observe estimates the server's own burst and rate, whatever the policy says.
func (h *history) observe() {
	// A recovery is a success sent after a rejection was answered: a sure sign
	// of a refill. From one to another, a loaded server admits its rate exactly.
	type recovery struct{ at, before float64 }
	var recoveries []recovery
	var firstRejection *Request
	var admitted, atOnce, lastAtOnce float64
	rejectedBy, unsure := math.Inf(1), false
	for _, r := range h.requests {
		inBurst := firstRejection == nil || r.Sent < firstRejection.Done
		if inBurst && r.Outcome == metrics.Failed {
			unsure = true // it may have been admitted, and timed out in a queue
		}
		if r.Outcome == metrics.Limited {
			if rejectedBy = min(rejectedBy, r.Done); firstRejection == nil {
				firstRejection = &r
			}
		}
		if r.Outcome != metrics.OK {
			continue
		}
		if r.Sent >= rejectedBy {
			recoveries = append(recoveries, recovery{r.Sent, admitted})
		}
		admitted, rejectedBy = admitted+1, math.Inf(1)
		if inBurst {
			atOnce, lastAtOnce = admitted, r.Sent
		}
	}
	if firstRejection == nil {
		return
	}
	rate := h.limit / h.window
	if n := len(recoveries); n > 1 && recoveries[n-1].at-recoveries[0].at > h.shortestCycle() {
		rate = (recoveries[n-1].before - recoveries[0].before) / (recoveries[n-1].at - recoveries[0].at)
		h.rate = &rate
	}
	if unsure {
		return
	}
	if h.traits.HasBurst && atOnce > 0 {
		// Less what was refilled on the way to the first rejection.
		refilled := rate * ((lastAtOnce+firstRejection.Sent)/2 - h.requests[0].Sent)
		// That rejection found less than a token, so on average half of one. Just
		// under a half keeps a burst that met no refill from being rounded up.
		const leftOver = 0.48
		atOnce = max(1, math.Round(atOnce+leftOver-refilled))
	}
	h.burst = new(int64(atOnce))
}

// shortestCycle is the least time over which a rate means anything.
func (h *history) shortestCycle() float64 {
	if h.traits.HasBurst {
		return 2 * slack
	}
	return 0.9 * h.window
}
