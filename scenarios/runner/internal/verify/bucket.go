package verify

import (
	"fmt"
	"math"
	"slices"

	"ratelimit/loadgen/metrics"
)

const wasIdle = " (if the key was in use just before the run, wait and repeat)"

func (h *history) judgeBucket() (reasons []string) {
	for _, reason := range []string{h.overdrawn(), h.rejectedWithTokens()} {
		if reason != "" {
			reasons = append(reasons, reason)
		}
	}
	return reasons
}

// overdrawn charges each success as early as it can have been, and looks for a
// debt that the bucket could not hold even by the latest of their answers.
func (h *history) overdrawn() string {
	token, burst := h.window/h.limit*(1-drift), float64(h.policy.Capacity())
	fullAt, latest := math.Inf(-1), math.Inf(-1)
	var since, count float64
	for _, s := range h.admitted.list {
		if s.from >= fullAt {
			fullAt, since, count = s.from, s.from, 0
		}
		fullAt, latest, count = fullAt+token, max(latest, s.to), count+1
		if fullAt-latest <= burst*token {
			continue
		}
		if h.burst != nil && float64(*h.burst) > burst && latest <= h.rejected[0].to+h.window {
			return fmt.Sprintf("admitted %d at once; the policy allows %.0f", *h.burst, burst)
		}
		return fmt.Sprintf("admitted %.0f within %.2f s; the policy allows %.0f", count, latest-since, math.Floor(burst+(latest-since)/token))
	}
	return ""
}

// grain is the share of a request that nginx counts in. It rounds down both its
// rate per second, so that 10r/m is 9.96, and the refill at each admission.
const grain = 0.001

// slowestToken is the longest that a true server may take to regain a token.
func (h *history) slowestToken() float64 {
	rate := h.limit / h.window
	if nginxCanSay := rate >= 1.0/60; nginxCanSay {
		rate = math.Floor(rate/grain+1e-6) * grain
	}
	return (1 + drift) / rate
}

// rejectedWithTokens charges each success as late as it can have been, and
// looks for a rejection that a token was left for even so.
func (h *history) rejectedWithTokens() string {
	token, burst := h.slowestToken(), float64(h.policy.Capacity())
	fullAt, settled := math.Inf(-1), 0
	for i, r := range h.rejected {
		for ; settled < len(h.charged.tos) && h.charged.tos[settled] <= r.from; settled++ {
			fullAt = max(fullAt, h.charged.tos[settled]) + token*(1+grain)
		}
		left := burst - max(0, fullAt-r.from)/token - h.charged.possibly(r.from, r.to)
		if left < 1 {
			continue
		}
		if i == 0 && h.burst != nil && float64(*h.burst) < burst {
			return fmt.Sprintf("admitted only %d at once; the policy allows %.0f%s", *h.burst, burst, wasIdle)
		}
		return fmt.Sprintf("rejected a request at %.2f s, when the policy had room for %.0f more", r.from+slack, math.Floor(left))
	}
	return ""
}

// judgeQueue checks that successes were held back if, and only if, the policy
// is a leaky bucket. No answer of one can come before its turn.
func (h *history) judgeQueue() string {
	var answers []float64
	quickest := math.Inf(1)
	for _, r := range h.requests {
		if r.Outcome == metrics.OK {
			answers, quickest = append(answers, r.Done), min(quickest, r.Done-r.Sent)
		}
	}
	slices.Sort(answers)
	gap, leaky := h.window/h.limit, h.traits.Queues
	turn, longestHold := math.Inf(-1), 0.0
	for i, s := range h.admitted.list {
		turn = max(turn+gap*(1-drift), s.from)
		longestHold = max(longestHold, turn-s.from)
		if early := turn - slack - answers[i]; early > 0 && leaky {
			return fmt.Sprintf("answered a request at %.2f s, before its turn at %.2f s; a leaky bucket holds requests, and a token bucket does not", answers[i], turn+slack)
		} else if early > 0 {
			return ""
		}
	}
	if !leaky && longestHold > max(2*gap, 10*slack, 4*quickest) {
		return fmt.Sprintf("held requests for up to %.2f s to space them evenly, as only a leaky bucket does", longestHold)
	}
	return ""
}
