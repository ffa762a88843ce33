// Package verify holds a real server's answers against a policy.
//
// A model that runs free beside the server fails: one tie decided the other way
// shifts all that follows. So this follows the real answers, and asks of each
// only whether any timing could explain it. A request was decided at some
// unknown instant between its sending and its answer, and a mismatch is
// reported only if the kindest choice of instants cannot save it.
package verify

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"ratelimit/limiters"
	"ratelimit/loadgen/metrics"
	"ratelimit/loadgen/testlimiter"
	"ratelimit/report/result"
)

// Request is one request to the server. Its times are seconds into the run.
type Request struct {
	Due, Sent, Done float64
	Key, Row        int32
	Outcome         metrics.Outcome
	HasRetryAfter   bool
}

// Check verifies a run of the given number of rows. It takes every key to have
// been idle before the run.
func Check(p limiters.Policy, requests []Request, rows int) (*result.Verification, error) {
	v := &result.Verification{Verdict: result.Pass, Expected: make([]int64, rows)}
	byKey, rejections := map[int32][]Request{}, 0
	slices.SortStableFunc(requests, func(a, b Request) int { return cmp.Compare(a.Sent, b.Sent) })
	for _, r := range requests {
		byKey[r.Key] = append(byKey[r.Key], r)
		if r.Outcome == metrics.Limited {
			rejections++
			if r.HasRetryAfter {
				v.WithRetryAfter++
			}
		}
	}

	var bursts []int64
	var rates []float64
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		h := newHistory(p, byKey[key])
		if h.burst != nil {
			bursts = append(bursts, *h.burst)
		}
		if h.rate != nil {
			rates = append(rates, *h.rate)
		}
		phase, reasons, err := h.judge()
		if err != nil {
			return nil, err
		}
		if reasons != nil && v.Reasons == nil {
			v.Verdict, v.Reasons = result.Mismatch, reasons
		}
		if err := h.addExpected(v.Expected, phase); err != nil {
			return nil, err
		}
	}
	v.Burst, v.RatePerS = median(bursts), median(rates)

	switch unseen := int64(2 * slack / p.Window.Seconds() * float64(p.Limit)); {
	case v.Verdict == result.Mismatch && rejections == 0:
		v.Reasons = append(v.Reasons, "nothing was rejected; if the server rejects with another status than 429, name it with --limited-status")
	case v.Verdict == result.Mismatch && len(byKey) > 1:
		v.Reasons = append(v.Reasons, "each key is held to a limit of its own; if the server does not tell them apart by --key-header, use --keys 1")
	case v.Verdict == result.Mismatch:
	case rejections == 0:
		v.Verdict, v.Reasons = result.Inconclusive, []string{"the load never reached the limit; raise --rps or --vus, or lengthen --duration"}
	case v.RatePerS == nil:
		mend := "lengthen --duration"
		if slices.ContainsFunc(requests, func(r Request) bool { return r.Outcome == metrics.Failed }) {
			mend += ", and raise --timeout if requests timed out in a queue"
		}
		v.Verdict, v.Reasons = result.Inconclusive, []string{"the answers fit, but the limit was not seen to refill twice, so the sustained rate is unknown; " + mend}
	case unseen > 0:
		v.Reasons = []string{fmt.Sprintf("at this rate, timing hides a difference in burst of about %d", unseen)}
	}
	return v, nil
}

func median[T int64 | float64](values []T) *T {
	if len(values) == 0 {
		return nil
	}
	slices.Sort(values)
	return &values[len(values)/2]
}

// judge returns where the server's windows seem to start, and what the policy
// cannot explain.
func (h *history) judge() (phase float64, reasons []string, err error) {
	switch {
	case h.traits.HasBurst:
		reasons = h.judgeBucket()
	case h.traits.Exact:
		reasons = h.judgeLog()
	case h.traits.Aligned:
		phase, reasons = h.judgeCounter()
	default:
		return 0, nil, fmt.Errorf("%s cannot be verified", h.policy.Algorithm)
	}
	if reason := h.judgeQueue(); reason != "" {
		reasons = append(reasons, reason)
	}
	return phase, reasons, nil
}

// addExpected adds what an exact limiter admits of the same requests. It is for
// the chart, and has no say in the verdict.
func (h *history) addExpected(rows []int64, phase float64) error {
	l, err := testlimiter.New(h.policy)
	if err != nil {
		return err
	}
	for _, r := range h.requests {
		now := time.Unix(0, int64((r.Sent-phase)*1e9))
		if d, err := l.Decide(context.Background(), now, 0, 1); err == nil && d.Allowed {
			rows[r.Row]++
		}
	}
	return nil
}
