package loadgen

import (
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// idleBrief is too short for any idle timeout, and idleLong is long enough for one.
const idleBrief, idleLong = time.Millisecond, 500 * time.Millisecond

// connection is a keep-alive connection to one node. The zero value is closed.
type connection struct {
	conn      net.Conn // the socket, or TLS over it
	socket    *socket
	idleSince time.Time
	used      bool // whether it has carried a request
}

func (k *connection) drop() {
	if k.conn != nil {
		_ = k.conn.Close()
	}
	*k = connection{}
}

// quiet reports whether the server has neither closed the connection nor said
// anything unasked. It reads through TLS, whose session tickets are neither.
func (k *connection) quiet(scratch []byte) bool {
	k.socket.polling = true
	n, err := k.conn.Read(scratch)
	k.socket.polling = false
	return n == 0 && errors.Is(err, os.ErrDeadlineExceeded)
}

// habits are what a run has seen its server do with connections.
type habits struct {
	hangsUp     atomic.Bool // on a request
	closesEarly atomic.Bool // straight after an answer, without saying that it would
	keepsAlive  atomic.Bool // for a second request
}

// trust reports whether a request may go on an open connection.
func (h *habits) trust(k *connection, idle time.Duration, scratch []byte) bool {
	justUsed := k.used && idle < idleLong/10 // a busy server's close can trail its answer by this much
	switch {
	case justUsed && h.closesEarly.Load() && !h.keepsAlive.Load():
		return false // its close may still be on the way
	case justUsed && idle <= idleBrief && !h.hangsUp.Load():
		return true // which spares a busy connection a system call
	case k.quiet(scratch):
		return true
	case justUsed:
		h.closesEarly.Store(true)
	}
	return false
}

// socket is a TCP connection that can be read without waiting.
type socket struct {
	*net.TCPConn
	// polling makes a Read with nothing to return time out at once.
	polling bool
}

func (s *socket) Read(p []byte) (int, error) {
	if s.polling {
		return s.poll(p)
	}
	return s.TCPConn.Read(p)
}
