package redisstore_test

import (
	"context"
	"testing"
	"time"
)

// Or else any client could turn the limit off by hanging up.
func TestCallersWhoLeaveStopNobodyElse(t *testing.T) {
	t.Parallel()
	client := connect(t, anyRedis(t))
	for _, mode := range modes {
		l := open(t, client, fiveCounted, append(inMode(mode), frozen)...)
		for i := range 50 {
			ctx, leave := context.WithCancel(t.Context())
			time.AfterFunc(time.Duration(i)*time.Microsecond, leave)
			_, _ = l.Allow(ctx, "impatient", 1)
		}
		if got := admitted(t, l, "key", 10); got != 5 {
			t.Errorf("%s admitted %d", mode, got)
		}
	}
}
