package layout

import (
	"fmt"
	"net/netip"

	"ratelimit/loadgen/accesslog/internal/record"
)

const (
	// After the first lines, one in so many is looked at. A prime keeps out of step with any rota.
	watchedAtFirst, watchEvery = 1000, 61
	// mostDistinct bounds the values that are told apart.
	mostDistinct = 1000
)

// keyWatch notices when a log's clients are really a proxy, while another field has the true ones.
type keyWatch struct {
	seen, watched int
	keys          map[string]int
	others        []map[string]bool // by Layout.others
}

func newKeyWatch(others []source) *keyWatch {
	if others == nil {
		return nil
	}
	w := &keyWatch{keys: map[string]int{}}
	for range others {
		w.others = append(w.others, map[string]bool{})
	}
	return w
}

func (l *Layout) watchKey(key []byte) {
	w := l.watch
	if w.seen++; w.seen > watchedAtFirst && w.seen%watchEvery != 0 {
		return
	}
	w.watched++
	if _, known := w.keys[string(key)]; known || len(w.keys) < mostDistinct {
		w.keys[string(key)]++
	}
	for i, other := range l.others {
		if value := l.get(other); !record.Missing(value) && len(w.others[i]) < mostDistinct {
			var buffer []byte
			w.others[i][string(plainAddress(value, &buffer))] = true
		}
	}
}

// ProxyWarning says, once the file has been read, if its keys seem to be a proxy's addresses.
func (l *Layout) ProxyWarning() string {
	w := l.watch
	if w == nil {
		return ""
	}
	busiest, allInternal := 0, true
	for key, n := range w.keys {
		busiest = max(busiest, n)
		a, _ := netip.ParseAddr(key)
		allInternal = allInternal && (a.IsPrivate() || a.IsLoopback())
	}
	for i, values := range w.others {
		nearlyOne := 10*busiest >= 9*w.watched && len(values) > 1
		// A load balancer has a few addresses of its own.
		if nearlyOne || (allInternal && len(values) >= 2*len(w.keys)) {
			return fmt.Sprintf("the clients in %.40q seem to be a proxy, since %.40q varies far more; "+
				"if that has the true clients, add --key-field %.40[2]s", l.key.name, l.others[i].name)
		}
	}
	return ""
}
