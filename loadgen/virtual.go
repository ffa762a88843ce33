package loadgen

import (
	"context"
	"time"

	"ratelimit/limiters"
	"ratelimit/limiters/httplimit"
	"ratelimit/loadgen/metrics"
	"ratelimit/loadgen/testlimiter"
	"ratelimit/report/result"
)

// Model is the server side of a virtual run.
type Model struct {
	Policy limiters.Policy
	// Limiters is how many separate limiters the requests are dealt to.
	Limiters int
	// SharedKey charges all clients to one key.
	SharedKey bool
	// Latency is the round trip. The limiter decides at its start.
	Latency time.Duration
}

type simulation struct {
	*clients
	model    Model
	timeout  time.Duration
	limiters []*testlimiter.Limiter
	pending  backlog
}

// Simulate runs a load in virtual time, on a clock that starts on a window
// boundary. If ctx ends first, it stops there and returns ctx's error.
func Simulate(ctx context.Context, load Load, model Model, recorder *metrics.Recorder) error {
	c, err := newClients(load, model.Limiters, recorder)
	if err != nil {
		return err
	}
	s := &simulation{clients: c, model: model, timeout: load.Timeout, pending: newBacklog(c.groups)}
	for range model.Limiters {
		l, err := testlimiter.New(model.Policy)
		if err != nil {
			return err
		}
		s.limiters = append(s.limiters, l)
	}
	for _, g := range c.groups {
		for user := range g.Users {
			s.schedule(g.first(user))
		}
		if g.arrivals != nil {
			s.schedule(g.arrive())
		}
	}
	for n := 0; s.pending.size > 0; n++ {
		if n%4096 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if s.pending.overfull() {
			return errBacklog
		}
		if err := s.step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *simulation) schedule(a attempt, ok bool) {
	if ok {
		s.pending.add(a)
	}
}

func (s *simulation) step(ctx context.Context) error {
	a := s.pending.pop()
	now := a.due
	if a.arrival {
		a.arrival = false
		s.schedule(a.group.arrive())
	}
	if ok := s.pace(&a); !ok || a.due > now {
		s.schedule(a, ok)
		return nil
	}

	key := a.key
	if s.model.SharedKey {
		key = 0
	}
	d, err := s.limiters[s.node(&a)].Decide(ctx, time.Unix(0, int64(now)), key, 1)
	if err != nil {
		return err
	}
	var got answer
	var hold time.Duration
	if d.Allowed {
		hold = d.Wait
	} else {
		got = answer{outcome: metrics.Limited, retryAfter: httplimit.FormatRetryAfter(d.Wait)}
	}
	took := s.model.Latency + hold
	if took >= s.timeout {
		got = answer{outcome: metrics.Failed, cause: result.TimeoutCause}
		took = s.timeout
	}
	s.recorder.Decisions(metrics.Decision{
		At: now, Hold: hold, Key: key, Cost: 1, Allowed: d.Allowed, Abandoned: hold >= s.timeout,
	})

	var sample metrics.Sample
	again := a.finish(now, now+took, &got, &sample)
	s.recorder.Requests(sample)
	s.schedule(a, again)
	return nil
}
