package rules_test

import (
	"errors"
	"testing"
	"time"

	"ratelimit/limiters"
	"ratelimit/limiters/internal/conformance"
	"ratelimit/limiters/rules"
)

func emptyMemory() rules.Store { return new(rules.Memory) }

func TestMemoryAgreesWithTheModel(t *testing.T) { conformance.RunRules(t, emptyMemory) }

func TestMemoryIsExactUnderRaces(t *testing.T) { conformance.RunRulesConcurrent(t, emptyMemory, true) }

func TestAFullMemoryChargesNoLimit(t *testing.T) {
	now := time.Unix(0, 0)
	store := &rules.Memory{MaxKeys: 1, Clock: func() time.Time { return now }}
	limiter, err := rules.NewLimiter(conformance.CompileRules(t, `rules:
  - {name: all, key: global, limits: [{algo: fixed-window, limit: 10, window: 1h}]}
  - {name: each, limits: [{limit: 5, window: 1s}]}`), store)
	if err != nil {
		t.Fatal(err)
	}
	var o rules.Outcome
	decide := func(client string) error { return limiter.Decide(t.Context(), &rules.Request{Client: client}, &o) }
	if err := decide("first"); err != nil {
		t.Fatal(err)
	}
	if err := decide("second"); !errors.Is(err, limiters.ErrTooManyKeys) || o.Allowed {
		t.Errorf("a key too many: %+v, %v", o, err)
	}
	now = now.Add(time.Minute)
	if err := decide("second"); err != nil || o.Limits[0].Remaining != 8 || store.Len() != 2 {
		t.Errorf("once the first is idle: %+v, %v, with %d keys", o, err, store.Len())
	}
}
