// Package stores gives a run its Redis: the user's or a private one, with the
// distance and the faults that its scenario asks for.
package stores

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"ratelimit/limiters"
	"ratelimit/limiters/redisstore"
)

// Redis is one run's store.
type Redis struct {
	// Outage, if set before the first Limiter is made, returns for how much
	// longer the store is cut off.
	Outage func() time.Duration

	config Config
	urls   []string // one, or one for each region
	prefix string
	// borrowed is whether the keys are an experiment's, on a server of the user's.
	borrowed bool
	clients  []rueidis.Client
	opened   []*redisstore.Limiter
}

// Open returns the Redis that c names.
func Open(ctx context.Context, c Config) (r *Redis, err error) {
	r = &Redis{config: c, urls: c.URLs, prefix: c.Prefix}
	if c.Prefix == "" {
		r.prefix = "ratelimit-experiment:" + rand.Text()
		r.borrowed = c.Kind == UsersRedis
	}
	if c.Kind == PrivateRedis {
		servers := 1
		if c.Sync == redisstore.Regional {
			servers = c.Regions
		}
		r.urls, err = c.Private.urls(ctx, servers)
	}
	return r, err
}

// Limiter returns a limiter for a node in a region, counted from 0. It has
// connections of its own, as a real node would.
func (r *Redis) Limiter(
	ctx context.Context, p limiters.Policy, region int, opts ...redisstore.Option,
) (*redisstore.Limiter, error) {
	c, home := r.config, 0
	opts = append(opts,
		redisstore.WithPrefix(r.prefix), redisstore.WithSync(c.Sync), redisstore.WithSyncEvery(c.SyncEvery))
	if c.Sync == redisstore.Regional {
		home = region
		peers := map[string]rueidis.Client{}
		for other := range c.Regions {
			if other != region {
				peer, err := r.connect(ctx, region, other)
				if err != nil {
					return nil, err
				}
				peers[strconv.Itoa(other+1)] = peer
			}
		}
		opts = append(opts, redisstore.WithRegion(strconv.Itoa(region+1), peers))
	}
	client, err := r.connect(ctx, region, home)
	if err != nil {
		return nil, err
	}
	l, err := redisstore.New(client, p, opts...)
	if err != nil {
		return nil, err
	}
	r.opened = append(r.opened, l)
	// A free question loads the script, and finds a user who may not run it.
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _, err := l.Allow(ctx, "", 0); err != nil {
		return nil, fmt.Errorf("--store: %w", err)
	}
	return l, nil
}

// patience bounds a step of setting up or cleaning up.
const patience = 10 * time.Second

func (r *Redis) connect(ctx context.Context, from, to int) (rueidis.Client, error) {
	client, err := dial(ctx, r.urls[to%len(r.urls)])
	if err != nil {
		return nil, err
	}
	r.clients = append(r.clients, client)
	l := &distantClient{Client: client, outage: r.Outage}
	if from != to {
		l.latency = r.config.Latency
	}
	if l.outage == nil {
		if l.latency == 0 {
			return client, nil
		}
		l.outage = func() time.Duration { return 0 }
	}
	return l, nil
}

func dial(ctx context.Context, address string) (rueidis.Client, error) {
	option, err := rueidis.ParseURL(address)
	if err != nil {
		return nil, err
	}
	u, _ := url.Parse(address) // it has just been parsed
	option.Sentinel.Username, option.Sentinel.Password = u.Query().Get("sentinel_username"), u.Query().Get("sentinel_password")
	option.Sentinel.TLSConfig = option.TLSConfig
	// One connection pipelines best, and CAS holds a connection for each caller,
	// so theirs must be small.
	option.PipelineMultiplex, option.DisableCache, option.DisableRetry = -1, true, true
	option.ReadBufferEachConn, option.WriteBufferEachConn = 32<<10, 32<<10
	client, err := rueidis.NewClient(option)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if err = client.Do(ctx, client.B().Ping().Build()).Error(); err == nil {
			return client, nil
		}
		client.Close()
	}
	return nil, fmt.Errorf("--store: cannot reach Redis at %s: %w", option.InitAddress[0], err)
}

// Conflicts adds up the CAS conflicts of the run's limiters.
func (r *Redis) Conflicts() (n int64) {
	for _, l := range r.opened {
		n += l.Conflicts()
	}
	return n
}

// RemoveKeys deletes the keys under the run's prefix, and no others.
func (r *Redis) RemoveKeys(ctx context.Context) error {
	for _, address := range r.urls {
		client, err := dial(ctx, address)
		if err != nil {
			return err
		}
		defer client.Close()
		for _, node := range client.Nodes() {
			if err := r.removeFrom(ctx, node, client); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Redis) removeFrom(ctx context.Context, node, client rueidis.Client) error {
	for page := (rueidis.ScanEntry{}); ; {
		step, cancel := context.WithTimeout(ctx, patience)
		var err error
		page, err = node.Do(step, node.B().Scan().Cursor(page.Cursor).Match(r.prefix+":*").Count(5000).Build()).AsScanEntry()
		// One command a key, since a Cluster refuses several slots in one.
		var deletions rueidis.Commands
		for _, key := range page.Elements {
			deletions = append(deletions, client.B().Del().Key(key).Build())
		}
		for _, reply := range client.DoMulti(step, deletions...) {
			err = cmp.Or(err, reply.Error())
		}
		cancel()
		if err != nil || page.Cursor == 0 {
			return err
		}
	}
}

// Close stops the limiters, and removes an experiment's keys from the user's server.
func (r *Redis) Close() error {
	for _, l := range r.opened {
		l.Close()
	}
	for _, client := range r.clients {
		client.Close()
	}
	if !r.borrowed || r.opened == nil {
		return nil
	}
	if err := r.RemoveKeys(context.Background()); err != nil {
		return fmt.Errorf("the keys under %s could not be removed, and will expire by themselves: %w", r.prefix, err)
	}
	return nil
}
