package runner

import (
	"slices"

	"ratelimit/limiters"
	"ratelimit/limiters/redisstore"
	"ratelimit/report/result"
	"ratelimit/scenarios"
)

// addWorstCases gives a described run and its limits their worst cases, where those are known to hold.
func addWorstCases(run *result.Run, s *scenarios.Setup) {
	if !actsAsOneLimiter(run, s) {
		return
	}
	if run.Limits == nil {
		run.WorstCase = worstCase(run.Algorithm, run.Policy, s.CostField != "")
		return
	}
	var queues int
	for _, l := range run.Limits {
		if limiters.Algorithm(l.Algorithm).Traits().Queues {
			queues++
		}
	}
	for i := range run.Limits {
		l := &run.Limits[i]
		// Another limit's queue may let go together what this one admitted far apart.
		if queues == 0 || (queues == 1 && limiters.Algorithm(l.Algorithm).Traits().Queues) {
			l.WorstCase = worstCase(l.Algorithm, l.Policy, l.Cost != "" || s.CostField != "")
		}
	}
	if len(run.Limits) == 1 {
		run.WorstCase = run.Limits[0].WorstCase
	}
}

func worstCase(algorithm string, saved result.Policy, hasCosts bool) int64 {
	p := saved.For(algorithm)
	// A queue lets all of a request's cost go at once, which can pass the figure for cost 1.
	if hasCosts && p.Algorithm.Traits().Queues {
		return 0
	}
	most, _ := p.WorstCase()
	return most
}

// actsAsOneLimiter reports whether every request was decided on one whole count.
func actsAsOneLimiter(run *result.Run, s *scenarios.Setup) bool {
	switch {
	case s.URL != nil:
		return run.Verification != nil && run.Verification.Verdict == result.Pass
	case !s.Redis():
		return s.Gateway || s.Nodes == 1
	case s.Sync != redisstore.Atomic && s.Sync != redisstore.CAS:
		return false
	case slices.ContainsFunc(s.Faults, func(f scenarios.Fault) bool { return f.Kind == result.LoseCounters }):
		return false
	}
	storeFailed := len(s.Faults) > 0 || (run.Store != nil && run.Store.Errors > 0)
	return !storeFailed || s.OnStoreError == scenarios.DenyOnError
}
