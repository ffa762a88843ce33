package loadgen

import (
	"context"
	"sync"
	"time"
)

// pool lends senders to clients that have none of their own. It reuses the
// latest first and opens more only on demand, so a quick server needs few.
type pool struct {
	wire    *wire
	permits chan struct{}
	mu      sync.Mutex
	idle    []*sender
}

func newPool(w *wire, open []*sender, size int) *pool {
	return &pool{wire: w, permits: make(chan struct{}, size), idle: open}
}

// take returns a sender, or nil if none is free within patience.
func (p *pool) take(ctx context.Context, timer *time.Timer, patience time.Duration) *sender {
	if patience <= 0 {
		return nil
	}
	select {
	case p.permits <- struct{}{}:
	default:
		timer.Reset(patience)
		select {
		case p.permits <- struct{}{}:
		case <-timer.C:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return p.wire.newSender()
	}
	l := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return l
}

func (p *pool) put(l *sender) {
	p.mu.Lock()
	p.idle = append(p.idle, l)
	p.mu.Unlock()
	<-p.permits
}
