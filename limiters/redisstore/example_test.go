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
