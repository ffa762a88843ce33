package redisstore

import (
	"context"
	"fmt"
	"strconv"

	"github.com/redis/rueidis"

	"ratelimit/limiters/internal/algorithm"
)

// maxSwaps bounds a CAS decision's tries.
const maxSwaps = 32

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

// swap is CAS. It runs apart from its caller because rueidis ignores the
// context while it finds or opens a connection for a transaction.
func (c *counter) swap(ctx context.Context, clock clock, key string, cost int64) (verdict, error) {
	var v verdict
	done := make(chan error, 1)
	go func() {
		done <- c.client.Dedicated(func(conn rueidis.DedicatedClient) (err error) {
			for range maxSwaps {
				if v, err = c.trySwap(ctx, clock, conn, c.keyPrefix+key, cost); !rueidis.IsRedisNil(err) {
					return err
				}
				c.conflicts.Add(1)
			}
			return ErrTooManyConflicts
		})
	}()
	select {
	case err := <-done:
		return v, err
	case <-ctx.Done():
		return verdict{}, ctx.Err()
	}
}

// trySwap returns rueidis.Nil if another caller wrote the key first.
func (c *counter) trySwap(
	ctx context.Context, clock clock, conn rueidis.DedicatedClient, key string, cost int64,
) (verdict, error) {
	// UNWATCH first: a rejection leaves its watch on the pooled connection.
	read := conn.DoMulti(ctx,
		conn.B().Unwatch().Build(), conn.B().Watch().Key(key).Build(), conn.B().Get().Key(key).Build())
	if err := read[1].Error(); err != nil {
		return verdict{}, err
	}
	s, err := windowState(read[2].ToString())
	if err != nil {
		return verdict{}, err
	}
	now := clock.nowMicros()
	v := verdict{c.rule.Step(&s, now, cost, algorithm.Charge), now}
	if !v.Allowed || cost == 0 {
		return v, nil
	}
	set := conn.B().Set().Key(key).Value(fmt.Sprint(s.Last, s.Current, s.Previous)).PxMilliseconds(clock.ttl(v.Reset))
	for _, reply := range conn.DoMulti(ctx, conn.B().Multi().Build(), set.Build(), conn.B().Exec().Build()) {
		if err := reply.Error(); err != nil {
			return verdict{}, err
		}
	}
	return v, nil
}
