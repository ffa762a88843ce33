package scenarios

import (
	"errors"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// address reads a place to listen on, as --listen has it.
func address(field func(*Settings) *string) parser {
	return parser{parse: func(s *Settings, text string) error {
		var parsed Settings
		err := parseListen(&parsed, text)
		*field(s) = parsed.Listen
		return err
	}}
}

func parseClientIPHeader(s *Settings, text string) error {
	s.ClientIPHeader = strings.TrimSpace(text)
	switch {
	case !httpguts.ValidHeaderFieldName(s.ClientIPHeader):
		return errors.New("not a header's name; give the name alone, such as CF-Connecting-IP")
	case strings.EqualFold(s.ClientIPHeader, "Forwarded"):
		return errors.New("must hold plain addresses, which Forwarded does not; have the proxy set X-Forwarded-For")
	}
	return nil
}

func parseRejectHeader(s *Settings, text string) error {
	if s.RejectHeader == nil {
		s.RejectHeader = http.Header{}
	}
	if err := parseHeader(&Settings{Header: s.RejectHeader}, text); err != nil {
		return err
	}
	ours := []string{"Content-Length", "Content-Type", "Content-Encoding", "Transfer-Encoding", "Retry-After"}
	for _, name := range ours {
		if s.RejectHeader[name] != nil {
			return errors.New(name + " belongs to the 429 itself, and cannot be added")
		}
	}
	return nil
}

func (s *Setup) checkServing() error {
	if s.ClientIPHeader != "" && s.TrustedProxies == nil {
		return s.errorf("client-ip-header", "is believed only from trusted proxies; name yours with --trusted-proxy")
	}
	if s.ForwardAuth && s.TrustedProxies == nil {
		return s.errorf("forward-auth", "answers only trusted gateways; name yours with --trusted-proxy")
	}
	if s.ForwardAuth && s.Upstream != nil {
		return s.errorf("forward-auth", "leaves forwarding to the gateway that asks; remove --upstream")
	}
	return nil
}
