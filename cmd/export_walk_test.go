//go:build linux

package cmd_test

import (
	"path/filepath"
	"regexp"
	"testing"
)

// exportedGateways have the shell that runs each on exported.conf.
var exportedGateways = map[string]struct{ setUp, command string }{
	"nginx": {`cat > nginx.conf <<END
daemon off; master_process off; pid nginx.pid; error_log error.log; events {}
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  include exported.conf;
}
END`, `nginx -p "$PWD" -c nginx.conf -e stderr`},
	"haproxy": {`printf 'global\n  maxconn 500\n' > haproxy.cfg`, "haproxy -db -f haproxy.cfg -f exported.conf"},
}

// The walk of docs/export.md, and then the same with one of the gateway's numbers changed.
func TestFromALogToAVerifiedGateway(t *testing.T) {
	t.Parallel()
	log, err := filepath.Abs("../testdata/api.csv")
	if err != nil {
		t.Fatal(err)
	}
	shop := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(contents(t, "../docs/export.md"))[1]
	tune := ratelimit(t, "tune "+log+" --rules "+newRules(t, shop)+" --max-clients 2% --headroom 50% --chart none")
	tune.exits(0, "ratelimit export --to nginx --rules")
	tuned := filepath.Join(tune.Dir, "ratelimit-out", "rules.yaml")

	for name, gateway := range exportedGateways {
		for _, c := range []struct{ edit, verdict, text string }{
			{"", "pass", "pro: pass"},
			{"s/limit: 8,/limit: 10,/", "mismatch", "pro: mismatch"},
			{"s/window: 10s/window: 5s/", "mismatch", "search: mismatch"},
		} {
			t.Run(name+"/"+c.text, func(t *testing.T) {
				need(t, name)
				address := startServer(t, "sed '"+c.edit+"' "+tuned+" > rules.yaml\n"+
					"ratelimit export --to "+name+" --rules rules.yaml --listen 127.0.0.1:$port > exported.conf\n"+
					gateway.setUp, gateway.command)
				verifies(t, "--url http://"+address+" --source 127.0.0.0/8 --rules "+tuned, c.verdict, c.text)
			})
		}
	}
}
