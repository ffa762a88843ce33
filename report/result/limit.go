package result

import "ratelimit/limiters"

// Limit is what one limit of a run's rules did.
type Limit struct {
	Name      string  `json:"name"`
	Algorithm string  `json:"algorithm"`
	Traits    *Traits `json:"traits,omitempty"`
	Policy    Policy  `json:"policy"`
	// Key is "ip", "global" or "header:NAME".
	Key string `json:"key"`
	// Cost is what a request is charged, if not 1: a number, or "header:NAME".
	Cost string `json:"cost,omitempty"`

	// Matched counts the requests that met it, and Limited the rejections put down to it.
	Matched int64 `json:"matched"`
	Limited int64 `json:"limited"`
	Keys    Keys  `json:"keys"`
	// WorstWindow is the most cost served to one key in any span of one window.
	WorstWindow int64       `json:"worst_window"`
	MostLimited []KeyCounts `json:"most_limited,omitempty"`
	// LimitedByRow is Limited for each row of the run's series, up to the last that has any.
	LimitedByRow []int64 `json:"limited_by_row,omitempty"`
}

// WorstWindowRatio is the worst window over the limit.
func (l *Limit) WorstWindowRatio() float64 {
	return float64(l.WorstWindow) / float64(max(1, l.Policy.Limit))
}

// NewPolicy returns a policy as a result has it.
func NewPolicy(p limiters.Policy) Policy {
	saved := Policy{Limit: p.Limit, WindowS: p.Window.Seconds()}
	if p.Algorithm.HasBurst() {
		saved.Burst = p.Capacity()
	}
	return saved
}
