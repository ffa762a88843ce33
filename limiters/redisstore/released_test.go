package redisstore_test

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/redis/rueidis"

	"ratelimit/limiters"
	"ratelimit/limiters/redisstore"
)

// storedKey is a key as the first release left it, and that release's next decision on it.
type storedKey struct {
	Mode      redisstore.Sync
	Algorithm limiters.Algorithm
	// Command writes the key again.
	Command []string
	Next    limiters.Decision
}

// dump returns the command that would write a key as it is.
func dump(client rueidis.Client, key string) []string {
	switch kind, _ := command(client, "TYPE", key).ToString(); kind {
	case "list":
		items, _ := command(client, "LRANGE", key, "0", "-1").AsStrSlice()
		return append([]string{"RPUSH", key}, items...)
	case "hash":
		fields, _ := command(client, "HGETALL", key).AsStrMap()
		words := []string{"HSET", key}
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			words = append(words, name, fields[name])
		}
		return words
	}
	text, _ := command(client, "GET", key).ToString()
	return []string{"SET", key, text}
}

// Nodes of two releases share one Redis during an upgrade, so each must read
// what the other writes.
func TestVersion1KeysAreReadAndWrittenAsReleased(t *testing.T) {
	var keys []storedKey
	text, err := os.ReadFile("../../testdata/released/redis-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(text, &keys); err != nil || len(keys) == 0 {
		t.Fatal(err)
	}
	client := connect(t, anyRedis(t))
	for _, stored := range keys {
		ask := func(seconds, cost int64) limiters.Decision {
			clock := redisstore.WithClock(func() time.Time { return time.Unix(1_798_218_000+seconds, 123_456_000) })
			policy := limiters.Policy{Algorithm: stored.Algorithm, Limit: 7, Window: time.Minute, Burst: 9}
			opts := append(inMode(stored.Mode), redisstore.WithPrefix("ratelimit"), clock)
			d, err := open(t, client, policy, opts...).Allow(t.Context(), "alice", cost)
			if err != nil {
				t.Fatal(err)
			}
			return d
		}
		ask(50, 2)
		ask(58, 1)
		ask(65, 3)
		if difference := cmp.Diff(stored.Command, dump(client, stored.Command[1])); difference != "" {
			t.Errorf("%s %s is written otherwise: %s", stored.Mode, stored.Algorithm, difference)
		}

		command(client, "FLUSHALL")
		command(client, stored.Command...)
		if got := ask(70, 2); got != stored.Next {
			t.Errorf("%s %s: got %+v, want %+v", stored.Mode, stored.Algorithm, got, stored.Next)
		}
	}
}
