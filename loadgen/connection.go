package loadgen

import (
	"errors"
	"net"
	"os"
	"time"
)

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
