//go:build unix

package cmd_test

import (
	"encoding/csv"
	"errors"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// gatewayVisits is how many requests each client sends.
var gatewayVisits = map[string]int{"127.0.0.1": 3, "127.0.0.2": 2, "127.0.0.3": 1}

// visitGateway sends gatewayVisits, and waits until the logs have them all.
func visitGateway(t *testing.T, address string, logs ...string) {
	sent := 0
	for source, count := range gatewayVisits {
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(source)}}
		client := http.Client{Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}}
		for range count {
			response, err := client.Get("http://" + address + "/visit?q=1")
			if errors.Is(err, syscall.EADDRNOTAVAIL) {
				t.Skipf("needs %s as a loopback address", source)
			} else if err != nil {
				t.Fatal(err)
			}
			_ = response.Body.Close()
			sent++
		}
	}
	for _, log := range logs {
		eventually(t, log, func() bool {
			text, _ := os.ReadFile(log)
			return strings.Count(string(text), "/visit") == sent
		})
	}
}

func replaysTheVisits(t *testing.T, log, flags string) {
	t.Helper()
	p := ratelimit(t, "replay "+log+" --algo token-bucket --chart none --decisions decisions.csv "+flags)
	p.exits(0, "6 logged requests from 3 clients")
	rows, err := csv.NewReader(strings.NewReader(contents(t, filepath.Join(p.Dir, "decisions.csv")))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]int{}
	for _, row := range rows[1:] {
		got[row[1]]++
	}
	if !maps.Equal(got, gatewayVisits) {
		t.Errorf("read %v from:\n%s", got, contents(t, log))
	}
}

func TestReplayReadsNginxsOwnLogs(t *testing.T) {
	t.Parallel()
	need(t, "nginx")
	const custom = `'$msec|$host|$request_time|$remote_addr|"$request"|$status'`
	dir := t.TempDir()
	config := `log_format custom ` + custom + `;
log_format escaped escape=json '$remote_addr - $remote_user [$time_local] "$request" '
  '$status $body_bytes_sent "$http_referer" "$http_user_agent"';
log_format json escape=json '{"time_iso8601":"$time_iso8601","remote_addr":"$remote_addr",'
  '"request":"$request","request_time":$request_time,"http_x_forwarded_for":"$http_x_forwarded_for"}';
`
	flags := map[string]string{"combined": "", "custom": "--log-format " + custom, "escaped": "", "json": ""}
	var logs []string
	for format := range flags {
		log := filepath.Join(dir, format)
		logs = append(logs, log)
		config += "access_log " + log + " " + format + ";\n"
	}
	address := startServer(t, `cat > nginx.conf <<END
daemon off; master_process off; pid nginx.pid; events {}
http {
  `+strings.ReplaceAll(config, "$", `\$`)+`
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server { listen 127.0.0.1:$port; return 204; }
}
END`, `nginx -p "$PWD" -c nginx.conf -e stderr`)
	visitGateway(t, address, logs...)
	for format, flag := range flags {
		t.Run(format, func(t *testing.T) { replaysTheVisits(t, filepath.Join(dir, format), flag) })
	}
}

func TestReplayReadsHAProxysOwnLog(t *testing.T) {
	t.Parallel()
	need(t, "haproxy")
	for _, format := range []string{"raw", "local", "rfc3164", "rfc5424"} {
		t.Run(format, func(t *testing.T) {
			log := filepath.Join(t.TempDir(), "access.log")
			// Without dontlognull, the connection that finds the server listening would be logged.
			address := startServer(t, `cat > haproxy.cfg <<END
global
  maxconn 100
  nbthread 1
frontend web
  mode http
  bind 127.0.0.1:$port
  log stdout format `+format+` local0
  option httplog
  option dontlognull
  timeout client 1m
  http-request return status 200
END`, "haproxy -db -f haproxy.cfg >"+log)
			visitGateway(t, address, log)
			replaysTheVisits(t, log, "")
		})
	}
}

func TestReplayReadsCaddysOwnLog(t *testing.T) {
	t.Parallel()
	need(t, "caddy")
	log := filepath.Join(t.TempDir(), "access.log")
	address := startServer(t, `export XDG_CONFIG_HOME="$PWD" XDG_DATA_HOME="$PWD"
cat > Caddyfile <<END
{
  admin off
  auto_https off
}
:$port {
  bind 127.0.0.1
  log {
    output file `+log+`
    format json
  }
  respond 204
}
END`, "caddy run --config Caddyfile --adapter caddyfile")
	visitGateway(t, address, log)
	replaysTheVisits(t, log, "")
}
