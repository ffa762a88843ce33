package gateway

import (
	"context"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Proxy is a reverse proxy that takes its upstreams in turn. It passes streamed
// answers on as they come, and answers 502 when an upstream fails.
type Proxy struct {
	// TrustedProxies are the peers whose X-Forwarded headers are passed on.
	TrustedProxies []netip.Prefix
	// OnError, if set, hears of each 502.
	OnError func(error)

	upstreams []*url.URL
	turn      atomic.Uint64
	transport *http.Transport
	proxy     httputil.ReverseProxy
}

type ownHeadersKey struct{}

// NewProxy returns a Proxy before the given upstreams.
func NewProxy(upstreams ...*url.URL) *Proxy {
	p := &Proxy{upstreams: upstreams, transport: http.DefaultTransport.(*http.Transport).Clone()}
	// The default of two idle connections would open one for most requests.
	p.transport.MaxIdleConns, p.transport.MaxIdleConnsPerHost = 0, 4096
	p.transport.Proxy, p.transport.DisableCompression = nil, true
	p.proxy = httputil.ReverseProxy{
		Rewrite: p.rewrite, Transport: p.transport, BufferPool: new(buffers),
		FlushInterval: 20 * time.Millisecond, ErrorLog: log.New(io.Discard, "", 0),
		ModifyResponse: func(resp *http.Response) error {
			maps.Copy(resp.Header, ownHeaders(resp.Request))
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if p.OnError != nil && r.Context().Err() == nil {
				p.OnError(err)
			}
			maps.Copy(w.Header(), ownHeaders(r))
			http.Error(w, http.StatusText(http.StatusBadGateway), http.StatusBadGateway)
		},
	}
	return p
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if len(p.upstreams) == 0 {
		http.Error(w, "the proxy has no upstream", http.StatusBadGateway)
		return
	}
	// The limiter's headers are put aside until the final answer. Left here,
	// they would be doubled by the upstream's own, or lost after a 100 Continue.
	ctx := context.WithValue(r.Context(), ownHeadersKey{}, maps.Clone(w.Header()))
	clear(w.Header())
	p.proxy.ServeHTTP(w, r.WithContext(ctx))
}

func ownHeaders(r *http.Request) http.Header {
	h, _ := r.Context().Value(ownHeadersKey{}).(http.Header)
	return h
}

func (p *Proxy) rewrite(r *httputil.ProxyRequest) {
	upstream := p.upstreams[(p.turn.Add(1)-1)%uint64(len(p.upstreams))]
	r.SetURL(upstream)
	if upstream.User != nil {
		password, _ := upstream.User.Password()
		r.Out.SetBasicAuth(upstream.User.Username(), password)
	}
	peer, _ := netip.ParseAddrPort(r.In.RemoteAddr)
	if !slices.ContainsFunc(p.TrustedProxies, func(t netip.Prefix) bool { return t.Contains(peer.Addr().Unmap()) }) {
		r.SetXForwarded()
		return
	}
	r.Out.Header["X-Forwarded-For"] = r.In.Header["X-Forwarded-For"]
	r.SetXForwarded()
	for _, name := range []string{"X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values := r.In.Header[name]; values != nil {
			r.Out.Header[name] = values
		}
	}
}

// Close closes the idle connections to the upstreams.
func (p *Proxy) Close() { p.transport.CloseIdleConnections() }

// buffers spares the proxy 32 KiB of garbage for each answer.
type buffers struct{ pool sync.Pool }

type buffer [32 << 10]byte

func (b *buffers) Get() []byte {
	if used, ok := b.pool.Get().(*buffer); ok {
		return used[:]
	}
	return new(buffer)[:]
}

func (b *buffers) Put(used []byte) { b.pool.Put((*buffer)(used)) }
