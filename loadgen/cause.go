package loadgen

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"syscall"

	"ratelimit/report/result"
)

var (
	errOpenFiles = errors.New("this process reached its open-file limit; raise it (ulimit -n) or send less at once")
	errHandshake = errors.New("TLS handshake")
	// errNotHTTP stands in for the parser's errors, which quote the answer,
	// and so any secret that a server echoes.
	errNotHTTP = errors.New("the answer is not HTTP/1")
	errHungUp  = errors.New("the server hung up; if that is how it rejects, add --limited-status 444")
	errHTTP2   = errors.New("the server speaks HTTP/2 and gave no answer in HTTP/1.1, which is all that " +
		"ratelimit sends; use a port that takes HTTP/1.1")

	// These are answers, but ones that never end.
	errUpgrade = errors.New("the server switched protocols (status 101), as for a WebSocket, " +
		"which ratelimit cannot follow; use a URL with a plain answer")
	errEventStream = errors.New("the answer is an event stream that did not end within --timeout; " +
		"use a URL whose answer ends, or raise --timeout")
	errEndlessBody = errors.New("the answer began, but its body did not end within --timeout; " +
		"use a URL with a shorter answer, or raise --timeout")
)

func neverEnds(err error) bool {
	return errors.Is(err, errUpgrade) || errors.Is(err, errEventStream) || errors.Is(err, errEndlessBody)
}

func closedByPeer(err error) bool {
	const windowsAborted, windowsReset = syscall.Errno(10053), syscall.Errno(10054)
	closings := []error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE, windowsAborted, windowsReset}
	return slices.ContainsFunc(closings, func(closing error) bool { return errors.Is(err, closing) })
}

// causeOf sorts a failed request under a short name.
func causeOf(err error) string {
	const windowsRefused = syscall.Errno(10061)
	var dns *net.DNSError
	var op *net.OpError
	switch {
	case errors.Is(err, errUpgrade):
		return result.StatusCause(http.StatusSwitchingProtocols)
	case errors.Is(err, errEventStream):
		return "event stream"
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded),
		errors.Is(err, errEndlessBody):
		return result.TimeoutCause
	case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, windowsRefused):
		return "refused"
	case errors.Is(err, errHandshake), errors.As(err, new(tls.RecordHeaderError)),
		errors.As(err, &op) && op.Op == "remote error": // an alert after the handshake
		return "tls"
	case errors.As(err, &dns):
		return "dns"
	case errors.Is(err, errNotHTTP):
		return "protocol"
	}
	return result.ConnectionCause
}
