package loadgen

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"time"

	"ratelimit/limiters"
	"ratelimit/limiters/httplimit"
	"ratelimit/loadgen/metrics"
)

// clients is the model that both drivers share: who sends when, on which key,
// to which node, and what follows each answer. It never reads a clock or waits.
// The live driver calls it under a lock.
type clients struct {
	groups   []*group
	turns    map[int32]int32 // by key, how many nodes on from its first its next request goes
	nodes    int
	recorder *metrics.Recorder
}

type group struct {
	Group
	index    int
	runEnds  time.Duration
	arrivals *arrivals
	pacer    *limiters.Memory
	// Separate streams give every run of a comparison the same traffic,
	// whatever its limiter does.
	keyDraws, jitter *rand.Rand
}

// attempt is one request that is yet to be sent.
type attempt struct {
	group      *group
	user, key  int
	retried    int
	begun, due time.Duration
	stop       time.Duration // of the sender's operations
	paced      bool          // whether due already allows for the client's own limit
	arrival    bool          // whether it is an open loop's latest, which brings on the next
}

// deadline is when it is too late to send the attempt.
func (a *attempt) deadline() time.Duration {
	if a.retried > 0 {
		return a.group.runEnds
	}
	return a.stop
}

// answer is how a request ended.
type answer struct {
	outcome    metrics.Outcome
	cause      string
	retryAfter string
	date       time.Time // what a date in retryAfter is measured from
}

func newClients(load Load, nodes int, recorder *metrics.Recorder) (*clients, error) {
	if err := load.check(); err != nil {
		return nil, err
	}
	if nodes < 1 {
		return nil, errors.New("the load needs a URL or a limiter to send to")
	}
	c := &clients{turns: map[int32]int32{}, nodes: nodes, recorder: recorder}
	pacers := map[float64]*limiters.Memory{} // groups that share a key and a limit share the pace
	for i, settings := range load.Groups {
		stream := func(n int) *rand.Rand { return rand.New(rand.NewPCG(load.Seed, uint64(3*i+n))) }
		g := &group{Group: settings, index: i, runEnds: load.Duration, keyDraws: stream(1), jitter: stream(2)}
		if g.Rate > 0 {
			g.arrivals = newArrivals(&g.Group, stream(0))
		}
		if g.ClientLimit > 0 && pacers[g.ClientLimit] == nil {
			pacer, err := httplimit.NewPacer(g.ClientLimit)
			if err != nil {
				return nil, err
			}
			pacers[g.ClientLimit] = pacer
		}
		g.pacer = pacers[g.ClientLimit]
		c.groups = append(c.groups, g)
	}
	return c, nil
}

// first returns a closed-loop user's first request. Users are spread over one
// pace, and a profile changes only when they join and leave.
func (g *group) first(user int) (attempt, bool) {
	from, to := g.active(user)
	n, i := time.Duration(g.Users), time.Duration(user)
	due := from
	if g.Pace > 0 {
		due = g.Start + g.Pace/n*i + g.Pace%n*i/n
		if due < from {
			due += (from - due + g.Pace - 1) / g.Pace * g.Pace
		}
	}
	return g.begin(user, due, to), due < to
}

// arrive returns an open loop's next request.
func (g *group) arrive() (attempt, bool) {
	due, number, ok := g.arrivals.next()
	a := g.begin(number, due, g.Stop)
	a.user = a.key - g.FirstKey // an open loop's users are its keys
	a.arrival = true
	return a, ok
}

func (g *group) begin(sender int, due, stop time.Duration) attempt {
	key := sender % g.Keys
	if g.RandomKeys {
		key = g.keyDraws.IntN(g.Keys)
	}
	return attempt{group: g, user: sender, key: g.FirstKey + key, begun: due, due: due, stop: stop}
}

// pace moves a due attempt to its turn under the client's own limit. It
// reports false if that turn never comes.
func (c *clients) pace(a *attempt) bool {
	if a.paced || a.group.pacer == nil {
		return true
	}
	a.paced = true
	d, err := a.group.pacer.AllowAt(context.Background(), time.Unix(0, int64(a.due)), strconv.Itoa(a.key), 1)
	a.due += d.Wait
	if err == nil && d.Allowed && a.due < a.deadline() {
		return true
	}
	if a.retried == 0 {
		c.recorder.HeldBack(a.group.index)
	}
	return false
}

// node deals each key's requests to the nodes in turn. One turn for all keys
// would pin a key to a node whenever the two counts share a factor.
func (c *clients) node(a *attempt) int {
	if c.nodes == 1 {
		return 0
	}
	turn := c.turns[int32(a.key)]
	c.turns[int32(a.key)] = (turn + 1) % int32(c.nodes)
	return (a.key + int(turn)) % c.nodes
}

// finish describes an answered attempt in s, and turns a into the attempt that
// follows it: a retry, or the user's next operation. It reports false if none does.
func (a *attempt) finish(sent, done time.Duration, got *answer, s *metrics.Sample) bool {
	g := a.group
	var wait time.Duration
	var retry bool
	if got.outcome == metrics.Limited {
		wait, retry = g.Retry.Wait(a.retried, got.retryAfter, got.date, g.jitter)
	}
	*s = metrics.Sample{
		Group: g.index, Key: a.key, User: a.user,
		Begun: a.begun, Due: a.due, Sent: sent, Done: done, FromDue: g.arrivals != nil,
		Outcome: got.outcome, Cause: got.cause, HasRetryAfter: got.retryAfter != "",
		Retry: a.retried > 0, Last: !retry,
	}
	switch {
	case retry:
		a.retried++
		a.due = done + wait
		a.paced = false
	case g.arrivals != nil:
		return false
	default:
		// From the due time and not the actual one, so that lateness does not add up.
		*a = g.begin(a.user, max(a.due+g.Pace, done), a.stop)
	}
	return a.due < a.deadline()
}
