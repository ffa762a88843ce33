package metrics

import (
	"cmp"
	"slices"

	"ratelimit/report/result"
)

// rankedKeys is as many as a chart can name.
const rankedKeys = 15

// demand ranks keys by the most that they asked for in one window.
type demand struct {
	result.Demand
	limit int64
}

// add asks for the key's name only if it may be among the top.
func (d *demand) add(most, limited int64, name func() string) {
	if most > d.limit {
		d.Over++
	}
	if most == 0 || (len(d.Top) == rankedKeys && most < d.Top[rankedKeys-1].Window) {
		return
	}
	key := result.KeyDemand{Key: name(), Window: most, Limited: limited}
	place, _ := slices.BinarySearchFunc(d.Top, key, func(a, b result.KeyDemand) int {
		return cmp.Or(cmp.Compare(b.Window, a.Window), cmp.Compare(a.Key, b.Key))
	})
	d.Top = slices.Insert(d.Top, place, key)
	d.Top = d.Top[:min(rankedKeys, len(d.Top))]
}

// Demand ranks the keys of a run with NameKeys and without rules, which names has by their numbers.
func (r *Recorder) Demand(names []string) *result.Demand {
	ranking := demand{limit: r.config.Policy.Limit}
	for key, name := range names {
		if slot := r.decisions.slots.get(key); slot > 0 {
			_, limited := r.KeyCounts(key)
			ranking.add(r.decisions.windows.slots[slot-1].mostAsked, limited, func() string { return name })
		}
	}
	return &ranking.Demand
}
