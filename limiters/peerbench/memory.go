//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"

	"ratelimit/limiters"
)

// keys returns n keys shaped like addresses, in an order that no cache can foresee.
func keys(n int) []string {
	all := make([]string, n)
	for i := range all {
		all[i] = fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255)
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(n, func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}

type workload struct {
	name        string
	keys, cores int
	limit       int
	window      time.Duration
}

// nanoseconds measures one decision on known keys, in wall time.
func (w workload) nanoseconds(c contestant) func() float64 {
	names := keys(w.keys)
	return func() float64 {
		const calls = 500_000
		decide, done := c.open(w.limit, w.window)
		defer done()
		for _, key := range names {
			decide(key)
		}
		// Another order than they were added in, or peers would walk their heap in a line.
		rand.New(rand.NewPCG(2, 2)).Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		runtime.GC()
		var callers sync.WaitGroup
		began := time.Now()
		for core := range w.cores {
			callers.Go(func() {
				for n, i := 0, core*len(names)/w.cores; n < calls/w.cores; n, i = n+1, i+1 {
					if i == len(names) {
						i = 0
					}
					decide(names[i])
				}
			})
		}
		callers.Wait()
		return float64(time.Since(began)) / calls
	}
}

func heap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// bytesPerKey is the heap that a million keys take, less their text. The peers
// keep the caller's strings, and we keep a copy.
func bytesPerKey(c contestant, copiesKeys bool) float64 {
	names, text := keys(1_000_000), 0
	before := heap()
	decide, done := c.open(1, limiters.MaxWindow)
	defer done()
	for _, key := range names {
		if decide(key); copiesKeys {
			text += len(key)
		}
	}
	used := heap() - before - float64(text)
	decide(names[0])
	return used / float64(len(names))
}

var (
	admitting = workload{"one key, admitting", 1, 1, 1e9, time.Hour}
	rejecting = workload{"one key, rejecting", 1, 1, 100, time.Hour}
	manyKeys  = workload{"100,000 keys, one core", 100_000, 1, 100, time.Hour}
	twoCores  = workload{"100,000 keys, two cores", 100_000, 2, 100, time.Hour}
)

func memory(*bench) {
	all := append([]contestant{ours(limiters.TokenBucket)}, peers...)
	columns := []string{"Token bucket in memory", "ours"}
	for _, c := range peers {
		columns = append(columns, c.name)
	}
	header(append(columns, "ours against the best")...)
	for _, w := range []workload{admitting, rejecting, manyKeys, twoCores} {
		var contestants []func() float64
		for _, c := range all {
			contestants = append(contestants, w.nanoseconds(c))
		}
		ns := interleave(11, contestants...)
		row(w.name, "%.0f ns", ns, times(slices.Min(ns[1:])/ns[0])+" the speed")
	}
	var sizes []float64
	for i, c := range all {
		sizes = append(sizes, bytesPerKey(c, i == 0))
	}
	row("heap per key at a million keys", "%.0f B", sizes, times(sizes[0]/slices.Min(sizes[1:]))+" the size")
}

func algorithms(*bench) {
	header("Algorithm", admitting.name, rejecting.name, "100,000 keys", "worst against the token bucket", "heap per key")
	var columns [][]float64
	// A limit that the log can hold, and that one core cannot reach.
	sliding := workload{admitting.name, 1, 1, 1e6, 10 * time.Millisecond}
	for _, w := range []workload{sliding, rejecting, manyKeys} {
		var contestants []func() float64
		for _, a := range limiters.Algorithms() {
			contestants = append(contestants, w.nanoseconds(ours(a)))
		}
		columns = append(columns, interleave(11, contestants...))
	}
	for i, a := range limiters.Algorithms() {
		var ns []float64
		worst := 0.0
		for _, column := range columns {
			ns, worst = append(ns, column[i]), max(worst, column[i]/column[0])
		}
		row(string(a), "%.0f ns", ns, times(worst), fmt.Sprintf("%.0f B", bytesPerKey(ours(a), true)))
	}

	header("Also in memory", "measured")
	for _, limit := range []int{100, 1e6} {
		row(fmt.Sprintf("a full log of %d, admitting", limit), "%.0f ns", interleave(5, fullLog(limit)))
	}
	row("longest call while half of a million keys are freed", "%.2f ms", interleave(3, sweepPause(1_000_000)))
	row("the same at ten million", "%.2f ms", interleave(3, sweepPause(10_000_000)))
}

// onClock returns a limiter whose time the caller sets.
func onClock(p limiters.Policy, now *time.Duration) *limiters.Memory {
	return must(limiters.NewMemory(p, limiters.WithClock(func() time.Time { return time.Unix(0, int64(*now)) })))
}

// fullLog measures a log in which each request takes the place of the oldest.
func fullLog(limit int) func() float64 {
	return func() float64 {
		var now time.Duration
		l := onClock(
			limiters.Policy{
				Algorithm: limiters.SlidingWindowLog,
				Limit:     int64(limit),
				Window:    time.Duration(limit) * time.Millisecond,
			},
			&now,
		)
		const calls = 4_000_000
		began := time.Now()
		for range calls {
			now += time.Millisecond
			must(l.Allow(background, "key", 1))
		}
		return float64(time.Since(began)) / calls
	}
}

// sweepPause measures the calls that catch up on a whole round of sweeps, at a
// time when every other key has gone idle.
func sweepPause(n int) func() float64 {
	names := keys(n - 1)
	return func() float64 {
		var now, longest time.Duration
		l := onClock(limiters.Policy{Algorithm: limiters.TokenBucket, Limit: 1, Burst: 4, Window: time.Minute}, &now)
		for i, key := range names {
			must(l.Allow(background, key, int64(1+i%2*3)))
		}
		runtime.GC()
		now = 2 * time.Minute
		for range 1000 {
			began := time.Now()
			must(l.Allow(background, "quiet", 1))
			longest = max(longest, time.Since(began))
		}
		if l.Len() > n/2+1 {
			panic(fmt.Sprint(l.Len(), " of ", n, " keys are still held"))
		}
		return longest.Seconds() * 1000
	}
}
