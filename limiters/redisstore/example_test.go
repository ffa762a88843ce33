package redisstore_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/rueidis"

	"ratelimit/limiters"
	"ratelimit/limiters/redisstore"
	"ratelimit/limiters/rules"
)

func ExampleNew() {
	server, err := miniredis.Run() // stands in for your Redis
	if err != nil {
		log.Fatal(err)
	}
	address := server.Addr()

	// Pings find a dead connection, and these times bound how long that takes.
	dialer := net.Dialer{Timeout: 2 * time.Second, KeepAlive: time.Second}
	client, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: []string{address}, DisableCache: true,
		Dialer: dialer, ConnWriteTimeout: 2 * time.Second,
		// With Sentinel, add MasterSet.
		Sentinel: rueidis.SentinelOption{Dialer: dialer, TopologyRefreshInterval: 5 * time.Second},
		// Only where a failover keeps the address, as in managed services.
		ConnLifetime: 5 * time.Second,
	})
	if err != nil {
		log.Fatal(err)
	}
	limiter, err := redisstore.New(client, limiters.Policy{
		Algorithm: limiters.TokenBucket, Limit: 60, Window: time.Hour, Burst: 2,
	})
	if err != nil {
		log.Fatal(err)
	}

	for range 3 {
		d, err := limiter.Allow(context.Background(), "alice", 1)
		fmt.Println(d.Allowed, err)
	}
	client.Close()
	server.Close()
	// Output:
	// true <nil>
	// true <nil>
	// false <nil>
}

func ExampleNewRules() {
	server, err := miniredis.Run() // stands in for your Redis
	if err != nil {
		log.Fatal(err)
	}
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{server.Addr()}, DisableCache: true})
	if err != nil {
		log.Fatal(err)
	}
	set, err := rules.New(rules.Config{Rules: []rules.Rule{{Name: "api", Limits: []rules.Limit{
		{Name: "burst", Policy: limiters.Policy{Limit: 2, Window: time.Minute}},
		{Name: "quota", Policy: limiters.Policy{Limit: 100, Window: 24 * time.Hour}},
	}}}}) // or rules.Load("rules.yaml")
	if err != nil {
		log.Fatal(err)
	}

	store, err := redisstore.NewRules(client)
	if err != nil {
		log.Fatal(err)
	}
	limiter, err := rules.NewLimiter(set, store)
	if err != nil {
		log.Fatal(err)
	}

	var o rules.Outcome
	for range 3 {
		err := limiter.Decide(context.Background(), &rules.Request{Client: "alice"}, &o)
		fmt.Println(o.Allowed, o.Limits[1].Remaining, err)
	}
	fmt.Println("rejected by", o.Cause.Limit.Name)
	store.Close()
	client.Close()
	server.Close()
	// Output:
	// true 99 <nil>
	// true 98 <nil>
	// false 98 <nil>
	// rejected by api/burst
}
