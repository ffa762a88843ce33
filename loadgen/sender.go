package loadgen

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"slices"
	"time"

	"github.com/valyala/fasthttp"

	"ratelimit/loadgen/metrics"
	"ratelimit/report/result"
)

const (
	// An answer's header must fit the reader, which starts small and grows.
	smallHeader, largeHeader = 4 << 10, 256 << 10
	// idleLong is how long a connection must have lain unused for a server's
	// closing it to be taken as an idle timeout.
	idleLong = 500 * time.Millisecond
)

// sender makes one request at a time, on keep-alive connections, one to each node.
type sender struct {
	wire        *wire
	connections []connection
	request     []byte
	reader      *bufio.Reader
	header      fasthttp.ResponseHeader
}

type connection struct {
	conn     net.Conn
	lastUsed time.Time
	proven   bool // whether it has carried an answer
}

func (w *wire) newSender() *sender {
	return &sender{wire: w, connections: make([]connection, len(w.endpoints)), reader: bufio.NewReaderSize(nil, smallHeader)}
}

func (l *sender) connect(ctx context.Context) error {
	for node := range l.connections {
		conn, err := l.wire.dial(ctx, node, time.Now().Add(l.wire.timeout))
		if err != nil {
			return err
		}
		l.connections[node] = connection{conn: conn, lastUsed: time.Now()}
	}
	return nil
}

func (l *sender) close() {
	for i := range l.connections {
		l.connections[i].drop()
	}
}

func (k *connection) drop() {
	if k.conn != nil {
		_ = k.conn.Close()
	}
	*k = connection{}
}

// exchange sends one request and reads all of its answer.
func (l *sender) exchange(node int, key string, now time.Time) (answer, error) {
	w, k, deadline := l.wire, &l.connections[node], now.Add(l.wire.timeout)
	request := w.endpoints[node].head
	if w.sendsKey {
		l.request = append(append(append(l.request[:0], request...), key...), w.endpoints[node].tail...)
		request = l.request
	}

	// A server may close a kept connection at any time. That is no failure, so
	// the request goes again on a new one, unless it might then be acted on twice.
	safe := w.Method == http.MethodGet || w.Method == http.MethodHead
	mayBeStale := k.conn != nil && ((k.proven && safe) || now.Sub(k.lastUsed) > idleLong)
	err := l.ask(node, request, deadline)
	if err != nil && mayBeStale && causeOf(err) != result.TimeoutCause {
		k.drop()
		err = l.ask(node, request, deadline)
	}
	var got answer
	var reusable bool
	if err == nil {
		got, reusable, err = l.read()
	}
	k.lastUsed, k.proven = now, true
	if !reusable || err != nil || l.reader.Buffered() > 0 {
		k.drop()
	}
	return got, err
}

// ask writes a request and waits for the first byte of its answer.
func (l *sender) ask(node int, request []byte, deadline time.Time) (err error) {
	k := &l.connections[node]
	if k.conn == nil {
		if k.conn, err = l.wire.dial(context.Background(), node, deadline); err != nil {
			return err
		}
	}
	if err := k.conn.SetDeadline(deadline); err != nil {
		return err
	}
	// A limiter may answer and close before it has read a large body, so a
	// failed write still leaves an answer to look for.
	_, writeErr := k.conn.Write(request)
	l.reader.Reset(k.conn)
	if _, err = l.reader.Peek(1); err != nil && writeErr != nil {
		return writeErr
	}
	return err
}

func (l *sender) read() (got answer, reusable bool, err error) {
	h := &l.header
	for status := 0; status < http.StatusOK; status = h.StatusCode() { // 1xx comes before the answer
		if err := l.readHeader(); err != nil {
			return got, false, err
		}
	}
	status := h.StatusCode()
	switch {
	case slices.Contains(l.wire.LimitedStatus, status):
		got.outcome, got.retryAfter = metrics.Limited, string(h.Peek("Retry-After"))
		if len(got.retryAfter) > len("4294967295") { // a date, which is on the server's clock
			if got.date, err = http.ParseTime(string(h.Peek("Date"))); err != nil {
				got.date = time.Now()
			}
		}
	case status >= http.StatusMultipleChoices:
		got.outcome, got.cause = metrics.Failed, result.StatusCause(status)
	}
	if l.wire.Method == http.MethodHead || status == http.StatusNoContent || status == http.StatusNotModified {
		return got, !h.ConnectionClose(), nil
	}
	return got, !h.ConnectionClose(), l.skipBody()
}

func (l *sender) readHeader() error {
	err := l.header.Read(l.reader)
	if err == nil {
		return nil
	}
	if errors.As(err, new(*fasthttp.ErrSmallBuffer)) && l.reader.Size() < largeHeader {
		l.reader = bufio.NewReaderSize(l.reader, largeHeader) // reads on from the small one
		return l.readHeader()
	}
	if errors.Is(err, fasthttp.ErrTimeout) || errors.Is(err, os.ErrDeadlineExceeded) {
		return os.ErrDeadlineExceeded
	}
	return errNotHTTP
}

func (l *sender) skipBody() (err error) {
	const chunked, untilClose = -1, -2 // fasthttp's lengths
	switch length := l.header.ContentLength(); length {
	case chunked:
		_, err = io.Copy(io.Discard, httputil.NewChunkedReader(l.reader))
		for trailer := []byte("..."); err == nil && len(trailer) > len("\r\n"); {
			trailer, err = l.reader.ReadSlice('\n')
		}
	case untilClose:
		_, err = io.Copy(io.Discard, l.reader)
	default:
		_, err = l.reader.Discard(length)
	}
	return err
}
