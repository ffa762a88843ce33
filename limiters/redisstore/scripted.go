package redisstore

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/rueidis"

	"ratelimit/limiters/internal/algorithm"
)

// scripted decides in Lua, for Atomic and Regional.
type scripted struct {
	*Limiter
	script *rueidis.Lua
	// head is the arguments that every call starts with; the first two are for its clock.
	head []string
	// addCosts appends the rest, and read turns the reply, less its time, into verdicts.
	addCosts func(args []string, costs []int64) []string
	read     func(key string, reply []rueidis.RedisMessage, costs []int64, into []verdict) error
}

var errBadReply = errors.New("the script's reply, or the key's state, is malformed")

func newScripted(l *Limiter) *scripted {
	row, p := l.row, l.bound
	s := &scripted{Limiter: l, head: []string{"", "", decimal(p.Limit)}, addCosts: appendDecimals}
	var storage []string
	switch {
	case row.NewBucket != nil:
		s.useBucket(row.NewBucket(p))
	case row.NewLog != nil:
		s.head = append(s.head, decimal(p.Length))
		s.read = readLog
	case row.NewCounter != nil:
		s.head = append(s.head, decimal(p.Length), l.region)
		s.read = newCounter(l).readReply
		storage = []string{"admit", "counter"}
		if l.sync == Regional {
			storage = []string{"admit", "regional"}
		}
	}
	s.script = decisionScript(row.Script, storage...)
	return s
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

func appendDecimals(args []string, numbers []int64) []string {
	for _, n := range numbers {
		args = append(args, decimal(n))
	}
	return args
}

func (s *scripted) newBatcher() *batcher {
	return newBatcher(func(ctx context.Context, key string, costs []int64) ([]verdict, error) {
		return s.run(ctx, s.clock, key, costs)
	})
}

func (s *scripted) runOne(ctx context.Context, clock clock, key string, cost int64) (verdict, error) {
	verdicts, err := s.run(ctx, clock, key, []int64{cost})
	if err != nil {
		return verdict{}, err
	}
	return verdicts[0], nil
}

// run decides one key's requests, in order, in one script call.
func (s *scripted) run(ctx context.Context, clock clock, key string, costs []int64) ([]verdict, error) {
	args := s.addCosts(append(make([]string, 0, len(s.head)+3), s.head...), costs)
	args[1] = decimal(clock.linger())
	if clock != nil {
		t, p := clock(), s.policy
		// A script looks ahead by a full bucket's refill, or by two windows and one to spare.
		reach := p.Window.Seconds() * (3 + float64(s.bound.Capacity)/float64(p.Limit))
		if seconds := float64(t.Unix()); (max(seconds, -seconds)+reach)*1e6 >= 1<<53 {
			return nil, fmt.Errorf("the time %v is beyond what Lua holds exactly", t)
		}
		args[0] = decimal(t.UnixMicro())
	}
	reply, err := s.script.Exec(ctx, s.client, []string{s.keyPrefix + key}, args).ToArray()
	if err != nil {
		return nil, err
	}
	if len(reply) < 2 {
		return nil, errBadReply
	}
	now, err := reply[0].ToInt64()
	if err != nil {
		return nil, err
	}
	verdicts := make([]verdict, len(costs))
	for i := range verdicts {
		verdicts[i].at = now
	}
	return verdicts, s.read(key, reply[1:], costs, verdicts)
}

func (s *scripted) useBucket(rule algorithm.Rule[algorithm.BucketState]) {
	whole, parts := s.bound.Refill(s.bound.Capacity)
	s.head = append(s.head, decimal(whole), decimal(parts))
	s.addCosts = func(args []string, costs []int64) []string {
		for len(costs) > 0 {
			cost, n := costs[0], 1
			for n < len(costs) && costs[n] == cost {
				n++
			}
			costs = costs[n:]
			if cost > 0 {
				whole, parts := s.bound.Refill(cost)
				args = append(args, strconv.Itoa(n), decimal(whole), decimal(parts))
			}
		}
		return args
	}
	s.read = func(_ string, reply []rueidis.RedisMessage, costs []int64, into []verdict) error {
		var state algorithm.BucketState
		text, err := reply[0].ToString()
		if text != "" {
			var whole, parts int64
			err = scan(text, &whole, &parts)
			state = algorithm.FullAt(whole, parts)
		}
		for i, cost := range costs {
			into[i].Verdict = rule.Step(&state, into[i].at, cost, algorithm.Charge)
		}
		return err
	}
}

// readReply repeats a window counter's script on the state that it found.
func (c *counter) readReply(key string, reply []rueidis.RedisMessage, costs []int64, into []verdict) error {
	state, err := windowState(reply[0].ToString())
	if err != nil {
		return err
	}
	for i, cost := range costs {
		into[i].Verdict = c.rule.Step(&state, into[i].at, cost, algorithm.Charge)
	}
	if len(reply) > 1 {
		own, err := reply[1].ToInt64()
		c.exchange.note(key, c.bound.Start(state.Last), own, into[0].at)
		return err
	}
	return nil
}

// windowState reads a window counter's stored text, which is empty for a fresh key.
func windowState(text string, err error) (s algorithm.WindowState, _ error) {
	if rueidis.IsRedisNil(err) || (err == nil && text == "") {
		return s, nil
	}
	if err != nil {
		return s, err
	}
	err = scan(text, &s.Last, &s.Current, &s.Previous)
	return s, err
}

func readLog(_ string, reply []rueidis.RedisMessage, _ []int64, into []verdict) error {
	if len(reply) != 3*len(into) {
		return errBadReply
	}
	for i := range into {
		v := &into[i]
		for j, field := range []*int64{&v.Remaining, &v.Wait, &v.Reset} {
			var err error
			if *field, err = reply[3*i+j].ToInt64(); err != nil {
				return err
			}
		}
		v.Allowed = v.Wait == 0
	}
	return nil
}

// scan reads numbers between spaces. It is on the hot path, where fmt.Sscan is too slow.
func scan(text string, into ...*int64) (err error) {
	for _, n := range into {
		var word string
		word, text, _ = strings.Cut(text, " ")
		if *n, err = strconv.ParseInt(word, 10, 64); err != nil {
			return errBadReply
		}
	}
	return nil
}
