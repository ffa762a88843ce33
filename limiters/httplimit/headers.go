package httplimit

import (
	"time"

	"ratelimit/limiters/internal/quota"
)

// FormatRetryAfter returns the Retry-After value for a wait: whole seconds,
// rounded up so that a client which obeys it is never early.
func FormatRetryAfter(wait time.Duration) string { return quota.Seconds(wait) }
