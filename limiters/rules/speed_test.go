package rules_test

import (
	"fmt"
	"testing"
	"time"

	"ratelimit/limiters"
	"ratelimit/limiters/rules"
)

// BenchmarkDecide sets a request under 100 path rules, two limits each, beside
// one policy's decision. Both are given the client's key, and both admit.
func BenchmarkDecide(b *testing.B) {
	r := requestOf("GET h /api/r50/x 192.0.2.1")
	r.Client = "192.0.2.1"
	b.Run("plain", func(b *testing.B) {
		var l limiters.Limiter
		l, err := limiters.NewMemory(limiters.Policy{Algorithm: limiters.TokenBucket, Limit: 1e9, Window: time.Minute})
		if err != nil {
			b.Fatal(err)
		}
		for ctx := b.Context(); b.Loop(); {
			if d, err := l.Allow(ctx, r.Client, 1); err != nil || !d.Allowed {
				b.Fatal(d, err)
			}
		}
	})
	b.Run("rules", func(b *testing.B) {
		set := setOf(b, manyRules(100, shapes[0].match, "limits: [{limit: 1e9, window: 1m}, {limit: 1e9, window: 1h}]"))
		l, err := rules.NewLimiter(set, new(rules.Memory))
		if err != nil {
			b.Fatal(err)
		}
		var o rules.Outcome
		b.ReportAllocs()
		for ctx := b.Context(); b.Loop(); {
			if err := l.Decide(ctx, r, &o); err != nil || !o.Allowed || len(o.Limits) != 2 {
				b.Fatal(o, err)
			}
		}
	})
}

func BenchmarkMatch(b *testing.B) {
	for _, shape := range shapes {
		for _, n := range []int{10, rules.MaxRules} {
			b.Run(fmt.Sprint(shape.name, "/", n), func(b *testing.B) {
				set, r := setOf(b, manyRules(n, shape.match, perMinute)), requestOf(fmt.Sprintf(shape.request, n/2))
				r.Client = "192.0.2.1"
				var o rules.Outcome
				for b.Loop() {
					set.Match(r, &o)
				}
			})
		}
	}
}
