package cmd

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// echoTime is how long further signals count as the first one. timeout(1) signals
// the process and then its group, and a wrapper passes on the terminal's Ctrl-C.
// A person's second press comes later than this.
const echoTime = 100 * time.Millisecond

// catchSignals returns a context that the first interrupt ends. The second ends the process.
func (a *app) catchSignals() (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	interrupts, brokenPipes := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// Caught, it makes the write fail, where it would end the process before it has tidied up.
	signal.Notify(brokenPipes, syscall.SIGPIPE)

	finished := make(chan struct{})
	interrupted := func() bool {
		select {
		case <-interrupts:
			return true
		case <-finished:
			return false
		}
	}
	var watcher sync.WaitGroup
	watcher.Go(func() {
		if !interrupted() {
			return
		}
		cancel()
		time.Sleep(echoTime)
		if len(interrupts) > 0 {
			<-interrupts
		}
		select {
		case <-finished:
			return
		default:
			a.note("stopping once the requests in flight are done; interrupt again to quit now")
		}
		if interrupted() {
			a.runner.Close()
			removeDrafts()
			os.Exit(exitInterrupted)
		}
	})
	return ctx, func() {
		close(finished)
		watcher.Wait() // or an echo would find no handler, and kill the process
		signal.Stop(interrupts)
		signal.Stop(brokenPipes)
		cancel()
	}
}

// readerLeft reports whether err is from a write to a pipe that was closed, as by `| head`.
func readerLeft(err error) bool {
	return errors.Is(err, syscall.EPIPE) && !errors.As(err, new(*net.OpError))
}

// interruptibly gives up on read when ctx ends. Opening or reading a pipe may
// wait for ever, and cannot be called off, so read is left to end with the process.
func interruptibly[T any](ctx context.Context, read func() (*T, error)) (*T, error) {
	var value *T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		// Ctrl-C ends the pipe's writer too, so what was read may be cut short.
		return value, cmp.Or(ctx.Err(), err)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
