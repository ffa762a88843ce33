package loadgen

import (
	"context"
	"crypto/tls"
	"io"
	"time"
)

// speaksHTTP2 reports whether the first node greets an HTTP/2 client. It is asked
// only once a run has failed, to tell why.
func (w *wire) speaksHTTP2(ctx context.Context) bool {
	const (
		// A greeting takes a round trip or three.
		patience = 2 * time.Second
		// The client's preface and an empty SETTINGS frame (RFC 9113, 3.4).
		preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
		// A frame starts with three bytes of length; then comes its type.
		settings = "\x04\x00\x00\x00\x00\x00"
	)
	e := w.endpoints[0]
	if e.tls != nil {
		e.tls = e.tls.Clone()
		e.tls.NextProtos = []string{"h2"}
	}
	deadline := time.Now().Add(min(w.timeout, patience))
	k, err := e.dial(ctx, w.Source.of(0), deadline)
	if err != nil {
		return false
	}
	defer k.drop()
	if secure, ok := k.conn.(*tls.Conn); ok {
		return secure.ConnectionState().NegotiatedProtocol == "h2"
	}
	if err := k.conn.SetDeadline(deadline); err != nil {
		return false
	}
	if _, err := io.WriteString(k.conn, preface); err != nil {
		return false
	}
	var frame [3 + len(settings)]byte
	_, err = io.ReadFull(k.conn, frame[:])
	return err == nil && string(frame[3:]) == settings
}
