package accesslog

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestRequestsAreWholeAndInOrderWhateverRoomWasSetAside(t *testing.T) {
	const count = 3*batchSize + 5
	for _, expected := range []int64{0, batchSize + 7, count} {
		random := rand.New(rand.NewPCG(1, 2))
		log := new(Log)
		a := startAppender(log)
		a.expect(expected)
		var want []entry
		for i := range count {
			e := entry{at: random.Int64N(5000) * 999_999, key: fmt.Append(nil, i), cost: random.Int64N(2 * hugeCost)}
			a.add(e)
			want = append(want, e)
		}
		a.finish()
		slices.SortStableFunc(want, func(a, b entry) int { return cmp.Compare(a.at, b.at) })
		same := func(r Request, e entry) bool {
			return r.At == e.at && log.Keys[r.Key] == string(e.key) && log.Cost(r) == e.cost
		}
		if !slices.EqualFunc(sortByTime(log.Requests), want, same) {
			t.Errorf("with room for %d, the requests differ", expected)
		}
	}
}

func TestVeryLongKeysStayApartInLittleRoom(t *testing.T) {
	long, token := strings.Repeat("k", 100_000), strings.Repeat("t", longestKey)
	text := "time,user\n"
	for _, key := range []string{long + "a", long + "b", long + "a", token} {
		text += "1709287200," + key + "\n"
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil }
	log, err := Read(t.Context(), []Source{{Name: "log", Open: open}}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	if len(log.Keys) != 3 || len(log.Keys[0]) > longKey || log.Keys[2] != token || log.Requests[2].Key != 0 {
		t.Errorf("keys %.60q, requests %v", log.Keys, log.Requests)
	}
	if len(log.Warnings) != 1 || !strings.Contains(log.Warnings[0], "2 very long keys") {
		t.Errorf("warnings %q", log.Warnings)
	}
}
