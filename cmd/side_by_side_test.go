package cmd

import (
	"slices"
	"testing"
	"time"

	"ratelimit/report/result"
)

func TestResultsAreLabelledByWhatTellsThemApart(t *testing.T) {
	noon := time.Date(2025, 1, 6, 12, 0, 0, 0, time.UTC)
	paths := []string{"a/out/compare.json", "b/out/compare.json"}
	for later, want := range map[time.Duration][]string{
		24 * time.Hour: {"2025-01-06", "2025-01-07"},
		time.Minute:    {"2025-01-06 12:00:00", "2025-01-06 12:01:00"},
		0:              {"file 1", "file 2"},
	} {
		got := labelsOf(paths, []*result.Result{{StartedAt: noon}, {StartedAt: noon.Add(later)}})
		if !slices.Equal(got, want) {
			t.Errorf("%v later: %q, want %q", later, got, want)
		}
	}
}
