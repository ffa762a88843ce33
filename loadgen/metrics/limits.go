package metrics

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"ratelimit/limiters/rules"
	"ratelimit/loadgen/internal/agenda"
	"ratelimit/report/result"
)

// Ruling records what a run's rules decided at a time, in place of Decisions.
// abandoned is whether the client timed out while it was held.
func (r *Recorder) Ruling(at time.Duration, o *rules.Outcome, abandoned bool) {
	d := Decision{At: at, Cost: 1, Allowed: o.Allowed, Abandoned: abandoned}
	if o.Allowed {
		d.Hold = o.Wait
	}
	r.Decisions(d)
	r.limits.record(d, o)
}

// limitTallies works out each limit's figures.
type limitTallies struct {
	config *Config
	mu     sync.Mutex
	exempt int64
	limits []limitTally // by rules.Named.Index
	// pending has what is served later, or may be overtaken by an earlier request.
	pending agenda.Agenda[serving]
	now     time.Duration
}

type limitTally struct {
	figures result.Limit
	window  time.Duration
	keys    map[string]*limitKey
}

type limitKey struct {
	source        string
	sent, limited int64
	window        lastWindow
}

type serving struct {
	limit *limitTally
	key   *limitKey
	cost  int64
}

func (t *limitTallies) init(c *Config) {
	t.config = c
	t.now = math.MinInt64
	for _, l := range c.Rules.Limits() {
		figures := result.Limit{
			Name: l.Name, Algorithm: string(l.Policy.Algorithm), Traits: new(result.Traits(l.Policy.Algorithm.Traits())),
			Policy: result.NewPolicy(l.Policy), Key: string(l.Key),
		}
		if l.CostHeader != "" {
			figures.Cost = string(rules.ByHeader(l.CostHeader))
		} else if l.Cost > 1 {
			figures.Cost = strconv.FormatInt(l.Cost, 10)
		}
		t.limits = append(t.limits, limitTally{figures: figures, window: l.Policy.Window, keys: map[string]*limitKey{}})
	}
}

func (t *limitTallies) record(d Decision, o *rules.Outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if o.Exempt {
		t.exempt++
	}
	for t.pending.Due(d.At - t.config.Disorder) {
		t.serve(t.pending.Next(), t.pending.Pop())
	}
	for i := range o.Limits {
		a := &o.Limits[i]
		limit := &t.limits[a.Limit.Index]
		key := limit.keys[a.Key]
		if key == nil {
			key = &limitKey{source: a.Source}
			limit.keys[a.Key] = key
		}
		limit.figures.Matched++
		key.sent++
		switch s := (serving{limit, key, a.Cost}); {
		case a == o.Cause:
			key.limited++
			limit.reject(int(max(0, min(d.At, t.config.Duration-1)) / t.config.step()))
		case !d.Allowed || d.Abandoned:
		case d.Hold > 0 || t.config.Disorder > 0:
			t.pending.Add(d.At+d.Hold, s)
		default:
			t.serve(d.At, s)
		}
	}
}

func (l *limitTally) reject(row int) {
	l.figures.Limited++
	l.figures.LimitedByRow = grown(l.figures.LimitedByRow, row+1)
	l.figures.LimitedByRow[row]++
}

func (t *limitTallies) serve(at time.Duration, s serving) {
	t.now = max(t.now, at)
	cost := s.key.window.costAt(t.now.Microseconds(), s.limit.window.Microseconds()) + s.cost
	s.key.window.add(t.now.Microseconds(), s.cost, t.now <= t.config.Horizon-s.limit.window)
	s.limit.figures.WorstWindow = max(s.limit.figures.WorstWindow, cost)
}

func (t *limitTallies) finish(run *result.Run) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.pending.Len() > 0 {
		t.serve(t.pending.Next(), t.pending.Pop())
	}
	run.Exempt = new(t.exempt)
	for _, l := range t.limits {
		var hit []result.KeyCounts
		for _, key := range l.keys {
			if key.limited > 0 {
				hit = append(hit, result.KeyCounts{Key: key.source, Sent: key.sent, Limited: key.limited})
			}
		}
		l.figures.Keys = result.Keys{Total: int64(len(l.keys)), Limited: int64(len(hit))}
		if t.config.NameKeys {
			l.figures.MostLimited = HitHardest(hit)
		}
		run.Limits = append(run.Limits, l.figures)
	}
	run.WorstWindow = 0
	if len(run.Limits) == 1 {
		run.WorstWindow = run.Limits[0].WorstWindow
	}
}

// HitHardest sorts keys, and returns the ten that were rejected most often.
func HitHardest(keys []result.KeyCounts) []result.KeyCounts {
	slices.SortFunc(keys, func(a, b result.KeyCounts) int {
		return cmp.Or(cmp.Compare(b.Limited, a.Limited), cmp.Compare(b.Sent, a.Sent), cmp.Compare(a.Key, b.Key))
	})
	return slices.Clone(keys[:min(10, len(keys))])
}
