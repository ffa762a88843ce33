package gateway

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"time"
)

// Server is a running HTTP server.
type Server struct {
	URL    *url.URL
	server *http.Server
	done   chan struct{}
	err    error
}

// Listen serves handler at address. Port 0 picks a free one.
func Listen(address string, handler http.Handler) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	s := &Server{
		URL: &url.URL{Scheme: "http", Host: listener.Addr().String(), Path: "/"},
		// No read or write timeout: bodies may stream, and a queue may hold long.
		server: &http.Server{
			Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
			MaxHeaderBytes: 64 << 10, ErrorLog: log.New(io.Discard, "", 0),
		},
		done: make(chan struct{}),
	}
	go func() {
		defer close(s.done)
		if err := s.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.err = err
		}
	}()
	return s, nil
}

// Wait serves until ctx ends, and then finishes the requests in flight.
func (s *Server) Wait(ctx context.Context) error {
	select {
	case <-s.done:
		return s.err
	case <-ctx.Done():
		return s.server.Shutdown(context.WithoutCancel(ctx))
	}
}

// Close stops the server at once.
func (s *Server) Close() {
	_ = s.server.Close()
	<-s.done
}

// OK answers 200 to everything: the service behind a limiter under test.
func OK() http.Handler {
	contentType, body := []string{"text/plain; charset=utf-8"}, []byte("ok\n")
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = contentType
		_, _ = w.Write(body)
	})
}
