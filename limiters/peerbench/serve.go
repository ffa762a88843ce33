//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"
)

// write puts a file in the scratch folder, and returns its path.
func (b *bench) write(name, text string) string {
	path := filepath.Join(b.dir, name)
	check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// nginx starts one with the given directives around and inside its only location.
func (b *bench) nginx(workers, around, inside string) string {
	port := freePort()
	config := b.write("nginx-"+port+".conf", fmt.Sprintf(`
daemon off; pid nginx-%[1]s.pid; worker_processes %[2]s; events {}
http {
  access_log off; keepalive_requests 1000000000; %[3]s
  server { listen 127.0.0.1:%[1]s; location / { %[4]s } }
}`, port, workers, around, inside))
	return b.serve(port, "nginx", "-p", b.dir, "-c", config, "-e", "stderr")
}

// gate is a limit for each client address, in terms that every proxy has.
type gate struct {
	name             string
	perMinute, burst int
	status           int
}

func (b *bench) ourProxy(backEnd string, g gate) string {
	port := freePort()
	return b.serve(port, b.program(), "serve", "--quiet", "--listen", "127.0.0.1:"+port, "--upstream", "http://"+backEnd,
		"--admin", "127.0.0.1:"+freePort(),
		"--limit", strconv.Itoa(g.perMinute), "--window", "1m", "--burst", strconv.Itoa(g.burst))
}

func (b *bench) nginxProxy(backEnd string, g gate) string {
	// Like the others, it uses every core, keeps its connections to the back end, and logs no rejection.
	return b.nginx("auto", fmt.Sprintf(`
  upstream back { server %s; keepalive 64; keepalive_requests 1000000000; }
  limit_req_zone $binary_remote_addr zone=clients:1m rate=%dr/m;
  limit_req_status 429; limit_req_log_level info;`, backEnd, g.perMinute), fmt.Sprintf(`
  limit_req zone=clients burst=%d nodelay;
  proxy_pass http://back; proxy_http_version 1.1; proxy_set_header Connection "";`, g.burst))
}

func (b *bench) traefikProxy(backEnd string, g gate) string {
	port := freePort()
	routes := b.write("traefik-"+port+".yml", fmt.Sprintf(`
http:
  routers:
    all: {rule: 'PathPrefix("/")', service: back, middlewares: [limit]}
  middlewares:
    limit: {rateLimit: {average: %d, period: 1m, burst: %d}}
  services:
    back: {loadBalancer: {servers: [{url: "http://%s"}]}}
`, g.perMinute, g.burst, backEnd))
	return b.serve(port, "traefik", "--global.checkNewVersion=false", "--global.sendAnonymousUsage=false",
		"--entryPoints.web.address=127.0.0.1:"+port, "--providers.file.filename="+routes)
}

// answers says whether a request gets the gate's status and, if admitted, the back end's image.
func (g gate) answers(url string) bool {
	response, err := http.Get(url)
	check(err)
	must(io.Copy(io.Discard, response.Body))
	check(response.Body.Close())
	fromBackEnd := response.Header.Get("Content-Type") == "image/gif"
	return response.StatusCode == g.status && fromBackEnd == (g.status == http.StatusOK)
}

// await waits until a proxy has read its routes and, if it is to reject, the burst is spent.
func (g gate) await(url string) {
	for deadline := time.Now().Add(10 * time.Second); !g.answers(url); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			panic(fmt.Sprint(url, " is not ", g.name))
		}
	}
}

// figure finds a number in wrk's report, which leaves out the counts that are 0.
func figure(report []byte, pattern string) float64 {
	if found := regexp.MustCompile(pattern).FindSubmatch(report); found != nil {
		return must(strconv.ParseFloat(string(found[1]), 64))
	}
	return 0
}

// drive measures thousands of answers a second, which must be of the gate's kind.
func (b *bench) drive(url string, g gate) func() float64 {
	return func() float64 {
		g.await(url)
		report := b.execute("wrk", "-t", "1", "-c", "64", "-d", "1s", url).stdout
		sent, refused := figure(report, `(\d+) requests in`), figure(report, `Non-2xx or 3xx responses: (\d+)`)
		asMeant := refused == 0
		if g.status != http.StatusOK {
			asMeant = sent-refused <= float64(g.burst) // a token may come due
		}
		if sent == 0 || !asMeant || figure(report, `Socket errors:.*?([1-9]\d*)`) > 0 {
			panic(fmt.Sprintf("%s was not %s throughout:\n%s", url, g.name, report))
		}
		return figure(report, `Requests/sec:\s*([\d.]+)`) / 1000
	}
}

func proxies(b *bench) {
	backEnd := b.nginx("1", "", "empty_gif;")
	header("As a proxy, requests a second", "ours", "nginx", "Traefik", "against nginx", "against Traefik")
	for _, g := range []gate{
		{"admitting", 600_000_000, 1_000_000, http.StatusOK},
		{"rejecting", 1, 1, http.StatusTooManyRequests},
	} {
		var contestants []func() float64
		for _, start := range []func(string, gate) string{b.ourProxy, b.nginxProxy, b.traefikProxy} {
			contestants = append(contestants, b.drive("http://"+start(backEnd, g)+"/", g))
		}
		rates := interleave(7, contestants...)
		row(g.name, "%.1fk", rates, times(rates[0]/rates[1]), times(rates[0]/rates[2]))
	}
}
