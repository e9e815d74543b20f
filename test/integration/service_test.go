//go:build unix

package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"
)

// hangUp is the answer of a service that closes the connection.
const hangUp = 0

// A service is what a call step calls. It remembers every request.
type service struct {
	s     *scene
	mu    sync.Mutex
	calls map[subject][]call
	// last has the highest number seen of each order.
	last map[string]int
}

// subject is the event that a request is about.
type subject struct {
	Order  string `json:"orderNo"`
	Number int    `json:"sequenceNo"`
}

type call struct {
	idempotencyKey string
	at             time.Time
}

// callService gives the scene a sequencer that calls a service, with this retry schedule. The service
// answers an event's nth request, from 1, with the status that answer returns.
func (s *scene) callService(retry string, answer func(ctx context.Context, about subject, nth int) int) *service {
	sv := &service{s: s, calls: map[subject][]call{}, last: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var about subject
		if json.NewDecoder(r.Body).Decode(&about) != nil {
			return // The caller was killed.
		}
		status := answer(r.Context(), about, sv.note(about, r.Header.Get("Idempotency-Key")))
		if status == hangUp {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(status)
	}))
	s.Cleanup(server.Close)
	s.stages = fmt.Sprintf(`
  - name: seq
    source: {topic: @in, start: earliest}
    key: value.orderNo
    order: {sequence: value.sequenceNo}
    steps:
      - call: {url: %q, timeout: 10m}
    sinks:
      - topic: @out
    retry: %s
`, server.URL, retry)
	return sv
}

func (sv *service) note(about subject, idempotencyKey string) (nth int) {
	sv.mu.Lock()
	defer sv.mu.Unlock()
	earlier := sv.calls[about]
	if len(earlier) == 0 && about.Number != sv.last[about.Order]+1 {
		sv.s.Errorf("the service first heard of %v after number %d", about, sv.last[about.Order])
	}
	if len(earlier) > 0 && earlier[0].idempotencyKey != idempotencyKey {
		sv.s.Errorf("%v came with the idempotency keys %q and %q", about, earlier[0].idempotencyKey, idempotencyKey)
	}
	sv.last[about.Order] = max(sv.last[about.Order], about.Number)
	sv.calls[about] = append(earlier, call{idempotencyKey, time.Now()})
	return len(earlier) + 1
}

func (sv *service) callsAbout(about subject) []call {
	sv.mu.Lock()
	defer sv.mu.Unlock()
	return slices.Clone(sv.calls[about])
}

// tally counts the different idempotency keys, and the requests that repeated an earlier one.
func (sv *service) tally() (keys, repeats int) {
	sv.mu.Lock()
	defer sv.mu.Unlock()
	distinct := map[string]bool{}
	for _, calls := range sv.calls {
		distinct[calls[0].idempotencyKey] = true
		repeats += len(calls) - 1
	}
	return len(distinct), repeats
}

// awaitMetric waits until task 0 of the stage "seq" has committed at least this value of a metric.
func (s *scene) awaitMetric(addr, name string, atLeast float64) (got float64) {
	s.Helper()
	s.eventually(func() (err error) {
		if got, err = metric(addr, name+`{stage="seq",task="0"}`); err == nil && got < atLeast {
			return fmt.Errorf("%s is %v, want %v", name, got, atLeast)
		}
		return err
	})
	return got
}
