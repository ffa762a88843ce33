package algorithm

// WindowState is the cost admitted in the window of the last admission, and in
// the window before it.
type WindowState struct {
	Last, Current, Previous int64
}

// Start returns the start of the window that holds t.
func (p Policy) Start(t int64) int64 {
	into := t % p.Length
	if into < 0 {
		into += p.Length
	}
	return t - into
}

// advance returns s as it stands at now, and the start of its window. A key's
// time never runs back, so Last may end up later than now.
func (p Policy) advance(s WindowState, now int64) (WindowState, int64) {
	if s.Current == 0 && s.Previous == 0 {
		return WindowState{Last: now}, p.Start(now)
	}
	now = max(now, s.Last)
	start := p.Start(now)
	switch {
	case s.Last >= start:
		return WindowState{now, s.Current, s.Previous}, start
	case s.Last >= start-p.Length:
		return WindowState{now, 0, s.Current}, start
	}
	return WindowState{Last: now}, start
}

// slidingReset is the time until neither count has any weight.
func (p Policy) slidingReset(s WindowState, start, now int64) int64 {
	switch {
	case s.Current > 0:
		return start + 2*p.Length - now
	case s.Previous > 0:
		return start + p.Length - now
	}
	return 0
}

// fadedAt is the first time in the next window at which the current count, by
// then the previous one, weighs no more than room.
func (p Policy) fadedAt(s WindowState, start, room int64) int64 {
	next := start + p.Length
	if s.Current <= room {
		return next
	}
	return next + ceilMulDiv(s.Current-room, p.Length, s.Current)
}
