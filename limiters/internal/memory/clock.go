package memory

import "time"

// clock tells the time in microseconds since the Unix epoch.
type clock struct {
	custom      func() time.Time // nil for the system's
	started     time.Time
	startedUnix int64 // in nanoseconds
}

func newClock(custom func() time.Time) clock {
	started := time.Now()
	return clock{custom, started, started.UnixNano()}
}

func (c *clock) now() int64 {
	if c.custom != nil {
		return c.custom().UnixMicro()
	}
	// Monotonic time alone is cheaper to read than time.Now, and never steps.
	return (c.startedUnix + int64(time.Since(c.started))) / 1000
}
