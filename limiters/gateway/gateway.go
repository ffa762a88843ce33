// Package gateway is what "ratelimit serve" runs: a limiter before a reverse proxy.
//
// It serves the ratelimit command; to limit requests in a program of your own,
// see package limiters.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"

	"ratelimit/limiters"
	"ratelimit/limiters/httplimit"
)

// Config describes a gateway.
type Config struct {
	Listen string
	// Upstream gets the admitted requests. Without one they are answered with 200.
	Upstream       *url.URL
	TrustedProxies []netip.Prefix

	Limiter limiters.Limiter
	// Options say who is limited, and what happens when the store fails.
	Options []httplimit.Option
	// OnStoreError names the latter, for the log.
	OnStoreError string
	DryRun       bool

	// Listening and Log may be nil. Log is called from many goroutines.
	Listening func(*url.URL)
	Log       func(string)
}

// Totals counts what a gateway did. In a dry run, Limited is what it would have rejected.
type Totals struct {
	Requests, Admitted, Limited int64
	StoreErrors, UpstreamErrors int64
}

// Serve runs a gateway until ctx ends, and then finishes the requests in flight.
func Serve(ctx context.Context, c Config) (Totals, error) {
	if c.Limiter == nil {
		return Totals{}, errors.New("the gateway has no limiter")
	}
	if c.Log == nil {
		c.Log = func(string) {}
	}
	m := &monitor{config: c, lastLogged: map[string]time.Time{}}
	handler := OK()
	if c.Upstream != nil {
		proxy := NewProxy(c.Upstream)
		defer proxy.Close()
		proxy.TrustedProxies = c.TrustedProxies
		proxy.OnError = m.upstreamFailed
		handler = proxy
	}
	opts := append(slices.Clone(c.Options), httplimit.WithObserver(m.decided))
	if c.DryRun {
		opts = append(opts, httplimit.WithDryRun())
	}
	server, err := Listen(c.Listen, httplimit.Middleware(c.Limiter, opts...)(handler))
	if err != nil {
		return Totals{}, fmt.Errorf("--listen: %w; choose another address", err)
	}
	defer server.Close()
	if c.Listening != nil {
		c.Listening(server.URL)
	}
	err = server.Wait(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.totals, err
}

// monitor counts and logs what a gateway does.
type monitor struct {
	config     Config
	mu         sync.Mutex
	totals     Totals
	lastLogged map[string]time.Time
}

func (m *monitor) decided(r *http.Request, e httplimit.Event) {
	// A rejection has a wait, and a 503 for a failed store has none.
	limited := !e.Decision.Allowed && e.Decision.Wait > 0
	if limited && m.config.DryRun {
		// The path alone: a query may hold a secret.
		m.config.Log(fmt.Sprintf("would reject %s %.200q from %s (key %s), retry after %s s",
			r.Method, r.URL.Path, r.RemoteAddr, e.Key, httplimit.FormatRetryAfter(e.Decision.Wait)))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.totals.Requests++
	if e.Decision.Allowed {
		m.totals.Admitted++
	} else if limited {
		m.totals.Limited++
	}
	if e.StoreErr != nil {
		m.totals.StoreErrors++
		m.failed("the store failed, so --on-store-error "+m.config.OnStoreError+" decides", e.StoreErr)
	}
}

func (m *monitor) upstreamFailed(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.totals.UpstreamErrors++
	m.failed("the upstream failed", err)
}

// failed logs each kind of failure now and then, so that an outage cannot flood the log.
func (m *monitor) failed(what string, err error) {
	if time.Since(m.lastLogged[what]) > 10*time.Second {
		m.lastLogged[what] = time.Now()
		m.config.Log(fmt.Sprintf("%s: %v", what, err))
	}
}
