//go:build linux

package cmd_test

import (
	"strings"
	"testing"
)

func TestVerifyHoldsServeAgainstRules(t *testing.T) {
	t.Parallel()
	const file = `rules: [{name: all, limits: [{algo: sliding-window-log, limit: 5, window: 1h}]}]`
	address := startServer(t, "", "ratelimit serve --listen 127.0.0.1:$port --rules "+newRules(t, file))
	verify := "bench --verify --source 127.0.0.0/8 --duration 2s --url http://" + address + " --rules "
	ratelimit(t, verify+newRules(t, file)).exits(0, "")
	ratelimit(t, verify+newRules(t, strings.Replace(file, "5", "4", 1))).exits(3, "all: admitted more than it allows")
}
