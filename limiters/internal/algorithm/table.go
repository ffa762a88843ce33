package algorithm

import "slices"

// Row is all that the program knows of one algorithm.
type Row struct {
	Name string
	// Alias is another name that users may type.
	Alias string
	Traits
	Words

	// An algorithm has one constructor: that of the state which it keeps.
	NewBucket  func(Policy) Rule[BucketState]
	NewCounter func(Policy) Rule[WindowState]
	NewLog     func(Policy) Rule[LogState]

	// WorstCase is the most that any timing gets served in one window, or Unbounded.
	WorstCase func(Policy) int64

	// Script lists the files in redisstore/lua that hold its arithmetic.
	Script []string
}

// Traits is limiters.Traits, where its fields are explained.
type Traits struct {
	HasBurst, Queues, Aligned, Exact, Estimate, WeighsCurrent, Deployable, Default bool
}

// Words is limiters.Description, where its fields are explained.
type Words struct {
	How, State, For, Against, WorstCase string
}

// Table has every algorithm, in the order in which they are shown.
var Table = []Row{
	{
		Name: "token-bucket", Alias: "gcra",
		Traits:    Traits{HasBurst: true, Deployable: true, Default: true},
		NewBucket: newTokenBucket,
		WorstCase: tokenBucketWorstCase,
		Script:    []string{"bucket"},
		Words: Words{
			How:       "Starts with --burst tokens and regains --limit per --window. Also called gcra.",
			State:     "one instant",
			For:       "Passes a burst at once, then an even rate. Short waits.",
			Against:   "One window can hold more than the limit.",
			WorstCase: "The limit plus nearly the burst",
		},
	},
	{
		Name:      "leaky-bucket",
		Traits:    Traits{HasBurst: true, Queues: true, Deployable: true, Default: true},
		NewBucket: newLeakyBucket,
		WorstCase: leakyBucketWorstCase,
		Script:    []string{"bucket"},
		Words: Words{
			How:       "A queue of --burst places, drained evenly. Admits what the token bucket admits.",
			State:     "one instant",
			For:       "The service behind it never sees a burst.",
			Against:   "Requests wait in the queue, each on an open connection.",
			WorstCase: "The limit",
		},
	},
	{
		Name:       "fixed-window",
		Traits:     Traits{Aligned: true, Deployable: true, Default: true},
		NewCounter: newFixedWindow,
		WorstCase:  fixedWindowWorstCase,
		Script:     []string{"fixed_window"},
		Words: Words{
			How:       "Counts in windows aligned to the clock.",
			State:     "a count",
			For:       "The simplest to explain, and to share between servers.",
			Against:   "Twice the limit can pass at a window's edge. Long lockouts.",
			WorstCase: "Twice the limit",
		},
	},
	{
		Name:      "sliding-window-log",
		Traits:    Traits{Exact: true, Deployable: true, Default: true},
		NewLog:    newSlidingLog,
		WorstCase: slidingLogWorstCase,
		Script:    []string{"sliding_log"},
		Words: Words{
			How:       "Remembers when each request of the last window came.",
			State:     "up to --limit times",
			For:       "Exact: no span of one window ever holds more than the limit.",
			Against:   "Memory grows with the limit. Long lockouts.",
			WorstCase: "The limit",
		},
	},
	{
		Name:       "sliding-window-counter",
		Traits:     Traits{Aligned: true, Estimate: true, Deployable: true, Default: true},
		NewCounter: newSlidingCounter,
		WorstCase:  slidingCounterWorstCase,
		Script:     []string{"weight", "sliding_counter"},
		Words: Words{
			How:       "This window's count, plus the share of the last one that is still in view.",
			State:     "two counts",
			For:       "Fixed memory, and smooth under steady overload.",
			Against:   "An estimate: it errs both ways when traffic is uneven, and is no hard bound.",
			WorstCase: "Nearly twice the limit",
		},
	},
	{
		Name:       "sliding-window-average",
		Traits:     Traits{Aligned: true, Estimate: true, WeighsCurrent: true},
		NewCounter: newSlidingAverage,
		WorstCase:  slidingAverageWorstCase,
		Script:     []string{"weight", "sliding_average"},
		Words: Words{
			How:       "A common misreading of the counter, which weights this window's count too. It runs only when named.",
			State:     "two counts",
			For:       "Shows what that mistake does.",
			Against:   "Admits far more than the limit. Do not deploy it.",
			WorstCase: "No bound: any number passes at a window's first instant",
		},
	},
}

// Find returns an algorithm's row. An unknown name gets an empty one, and false.
func Find(name string) (Row, bool) {
	i := slices.IndexFunc(Table, func(r Row) bool { return r.Name == name })
	if i < 0 {
		return Row{}, false
	}
	return Table[i], true
}
