package gateway

import (
	"errors"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// boundUploads gives up on a request's body when none of it comes for a while.
func boundUploads(next http.Handler, patience time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Body == http.NoBody {
			next.ServeHTTP(w, r)
			return
		}
		u := &upload{ReadCloser: r.Body, conn: r.Context().Value(connectionKey{}).(net.Conn), patience: patience}
		u.extend() // for net/http, which reads on in a body that the handler leaves
		defer func() {
			// It breaks off a read that outlasts the handler, and then reads on with no deadline.
			if u.reading.Load() {
				time.AfterFunc(patience, func() { _ = u.conn.Close() })
			}
		}()
		r = r.WithContext(r.Context())
		r.Body = u
		next.ServeHTTP(w, r)
	})
}

type upload struct {
	io.ReadCloser
	conn     net.Conn
	patience time.Duration
	reading  atomic.Bool
	ended    bool
}

func (u *upload) extend() { _ = u.conn.SetReadDeadline(time.Now().Add(u.patience)) }

func (u *upload) Read(into []byte) (int, error) {
	// From the body's end on, net/http is watching the connection, and must meet no deadline.
	if u.ended {
		return 0, io.EOF
	}
	u.extend()
	u.reading.Store(true)
	defer u.reading.Store(false)
	n, err := u.ReadCloser.Read(into)
	u.ended = errors.Is(err, io.EOF)
	return n, err
}
