package httplimit_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"ratelimit/limiters"
	"ratelimit/limiters/httplimit"
)

// BenchmarkMiddleware is one policy's whole path: the key, the decision and the headers.
func BenchmarkMiddleware(b *testing.B) {
	l, err := limiters.NewMemory(limiters.Policy{Algorithm: limiters.TokenBucket, Limit: 1e9, Window: time.Minute})
	if err != nil {
		b.Fatal(err)
	}
	h := httplimit.Middleware(l)(ok)
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
	b.ReportAllocs()
	for b.Loop() {
		clear(w.Header())
		h.ServeHTTP(w, r)
	}
}
