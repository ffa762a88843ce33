package redisstore

import (
	"context"
	"strconv"

	"ratelimit/limiters/internal/algorithm"
)

// counter decides a window counter in Go, on state that it reads from Redis.
type counter struct {
	*Limiter
	rule algorithm.Rule[algorithm.WindowState]
}

func newCounter(l *Limiter) *counter { return &counter{l, l.row.NewCounter(l.bound)} }

// readThenIncrement is Relaxed. Its state is a hash of window start to count,
// and of "last" to the time of the last admission.
func (c *counter) readThenIncrement(ctx context.Context, clock clock, key string, cost int64) (verdict, error) {
	key = c.keyPrefix + key
	counts, err := c.client.Do(ctx, c.client.B().Hgetall().Key(key).Build()).AsIntMap()
	if err != nil {
		return verdict{}, err
	}
	var s algorithm.WindowState
	if last, known := counts["last"]; known {
		start := c.bound.Start(last)
		s.Last = last
		s.Current = counts[decimal(start)]
		s.Previous = counts[decimal(start-c.bound.Length)]
	}
	now := clock.nowMicros()
	v := verdict{c.rule.Step(&s, now, cost, algorithm.Charge), now}
	if !v.Allowed || cost == 0 {
		return v, nil
	}
	start := c.bound.Start(s.Last)
	args := []string{decimal(start), decimal(cost), decimal(s.Last), decimal(clock.ttl(v.Reset))}
	for field := range counts {
		if old, err := strconv.ParseInt(field, 10, 64); err == nil && old < start-c.bound.Length {
			args = append(args, field)
		}
	}
	return v, incrementScript.Exec(ctx, c.client, []string{key}, args).Error()
}
