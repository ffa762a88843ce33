package loadgen

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"syscall"

	"ratelimit/report/result"
)

var (
	errOpenFiles = errors.New("this process reached its open-file limit; raise it (ulimit -n) or send less at once")
	errHandshake = errors.New("TLS handshake")
	// errNotHTTP stands in for the parser's errors, which quote the answer,
	// and so any secret that a server echoes.
	errNotHTTP = errors.New("the answer is not HTTP/1")
)

// causeOf sorts a failed request under a short name.
func causeOf(err error) string {
	const windowsRefused = syscall.Errno(10061)
	var dns *net.DNSError
	var op *net.OpError
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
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
	return "connection"
}
