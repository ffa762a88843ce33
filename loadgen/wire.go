package loadgen

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// Target is the server side of a live run.
type Target struct {
	// URLs are the nodes, which take each key's requests in turn.
	URLs   []*url.URL
	Method string
	Header http.Header
	Body   []byte
	// KeyHeader carries each request's key, unless Header has that header.
	KeyHeader string
	// LimitedStatus lists the statuses that are rejections.
	LimitedStatus []int
	// Insecure accepts any TLS certificate.
	Insecure bool
}

// wire is what all of a run's connections share. Requests are written out once,
// since building each anew would make the generator slower than its servers.
type wire struct {
	Target
	timeout   time.Duration
	endpoints []endpoint
	sendsKey  bool
}

type endpoint struct {
	address string
	tls     *tls.Config
	// A request is head, the key if one is sent, and tail.
	head, tail []byte
}

func newWire(t Target, timeout time.Duration) (*wire, error) {
	w := &wire{Target: t, timeout: timeout, sendsKey: t.Header.Values(t.KeyHeader) == nil}
	for _, u := range t.URLs {
		request, err := t.render(u)
		if err != nil {
			return nil, err
		}
		e := endpoint{address: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "80")), head: request}
		if u.Scheme == "https" {
			e.address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "443"))
			e.tls = &tls.Config{ServerName: u.Hostname(), InsecureSkipVerify: t.Insecure, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
		}
		if w.sendsKey {
			end := bytes.Index(request, []byte("\r\n\r\n"))
			e.head, e.tail = fmt.Appendf(nil, "%s\r\n%s: ", request[:end], t.KeyHeader), request[end:]
		}
		w.endpoints = append(w.endpoints, e)
	}
	return w, nil
}

func (t Target) render(u *url.URL) ([]byte, error) {
	bare := *u
	bare.User = nil
	req, err := http.NewRequest(t.Method, bare.String(), bytes.NewReader(t.Body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", "ratelimit")
	if u.User != nil {
		password, _ := u.User.Password()
		req.SetBasicAuth(u.User.Username(), password)
	}
	for name, values := range t.Header {
		req.Header[name] = values
	}
	req.Host = cmp.Or(t.Header.Get("Host"), req.Host)
	var request bytes.Buffer
	err = req.Write(&request)
	return request.Bytes(), err
}

func (w *wire) host() string { return w.endpoints[0].address }

// open returns n senders. The first must connect; if a later one cannot, that is
// the server's limit, and its requests will count as errors.
func (w *wire) open(ctx context.Context, n int) ([]*sender, error) {
	senders := make([]*sender, n)
	for i := range senders {
		senders[i] = w.newSender()
	}
	err := senders[0].connect(ctx)
	if err == nil {
		dials, ctx := errgroup.WithContext(ctx)
		dials.SetLimit(64)
		for _, l := range senders[1:] {
			dials.Go(func() error { return l.connect(ctx) })
		}
		if err = dials.Wait(); !errors.Is(err, errOpenFiles) {
			return senders, nil
		}
	}
	for _, l := range senders {
		l.close()
	}
	return nil, fmt.Errorf("cannot connect to %s (%s): %w", w.host(), causeOf(err), err)
}

func (w *wire) dial(ctx context.Context, node int, deadline time.Time) (net.Conn, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	e := &w.endpoints[node]
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", e.address)
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		return nil, errOpenFiles
	}
	if err != nil || e.tls == nil {
		return conn, err
	}
	secure := tls.Client(conn, e.tls)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("%w: %w", errHandshake, err)
	}
	return secure, nil
}
