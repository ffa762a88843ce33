package verify

import (
	"fmt"
	"math"
)

func (h *history) judgeLog() (reasons []string) {
	for _, s := range h.admitted.list {
		if n := h.admitted.surely(s.to-h.window*(1-drift), s.to); n > h.limit {
			reasons = append(reasons, fmt.Sprintf("admitted %.0f within one window, by %.2f s; the policy allows %.0f", n, s.to, h.limit))
			break
		}
	}
	for _, r := range h.rejected {
		if n := h.charged.possibly(r.from-h.window*(1+drift), r.to); n < h.limit {
			return append(reasons, fmt.Sprintf("rejected a request at %.2f s, with %.0f admitted in the last window; the policy allows %.0f%s", r.from+slack, n, h.limit, wasIdle))
		}
	}
	return reasons
}

// judgeCounter tries every start of the server's windows, until one explains
// all the answers.
func (h *history) judgeCounter() (phase float64, reasons []string) {
	step := max(0.002, h.window/30_000)
	c := counterCheck{history: h, margin: step/2 + drift*h.requests[len(h.requests)-1].Done}
	for ; phase < h.window; phase += step {
		if c.fits(phase) {
			// The middle of the starts that fit is the best guess for the chart.
			last := phase
			for last < phase+16*step && c.fits(last+step) {
				last += step
			}
			return (phase + last) / 2, nil
		}
	}
	phase, c.suspect = h.requests[0].Sent-2*slack-c.margin, 0
	c.fits(phase)
	what := "rejected a request at %.2f s that the policy admits"
	if c.suspect < len(h.admitted.list) {
		what = "admitted a request at %.2f s beyond the limit"
	}
	return phase, []string{"no start of the windows explains the answers; with one that starts at the first request, it " + fmt.Sprintf(what, c.span().from+slack)}
}

type counterCheck struct {
	*history
	// margin widens every span, for the starts between those tried and for drift.
	margin float64
	// suspect numbers the request that failed last, among the admitted and then
	// the rejected. The next start nearly always fails on it too, so it goes first.
	suspect int
}

func (c *counterCheck) span() span {
	if n := len(c.admitted.list); c.suspect >= n {
		return c.rejected[c.suspect-n]
	}
	return c.admitted.list[c.suspect]
}

func (c *counterCheck) fits(phase float64) bool {
	n := len(c.admitted.list) + len(c.rejected)
	for range n {
		if !c.explains(phase, c.span(), c.suspect < len(c.admitted.list)) {
			return false
		}
		c.suspect = (c.suspect + 1) % n
	}
	return true
}

// explains reports whether some instant in s gives the answer that the server gave.
func (c *counterCheck) explains(phase float64, s span, admitted bool) bool {
	w, b := c.window, c.margin
	startOf := func(t float64) float64 { return phase + math.Floor((t-phase)/w)*w }
	if admitted && !c.traits.WeighsCurrent {
		// These two never pass the limit, so ask when the request has surely counted.
		start := startOf(s.to + b)
		return c.load(c.admitted.surely(start-w+b, start-b), c.admitted.surely(start+b, s.to), s.to+b-start) <= c.limit
	}
	if s.to-s.from > 3*w {
		return true
	}
	// Within a window the load moves in a line, so its ends are enough.
	for start := startOf(s.from - b); start <= s.to+b; start += w {
		for _, t := range []float64{max(start, s.from-b), min(start+w, s.to+b)} {
			if admitted {
				if c.load(c.admitted.surely(start-w+b, start-b), c.admitted.surely(start+b, s.from), t-start)+1 <= c.limit {
					return true
				}
			} else if c.load(c.charged.possibly(start-w-b, start+b), c.charged.possibly(start-b, min(s.to, start+w+b)), t-start)+1 > c.limit {
				return true
			}
		}
	}
	return false
}

func (c *counterCheck) load(previous, current, into float64) float64 {
	share := into / c.window
	if c.traits.WeighsCurrent {
		current *= share
	}
	if c.traits.Estimate {
		return previous*(1-share) + current
	}
	return current
}
