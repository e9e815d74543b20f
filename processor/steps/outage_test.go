package steps_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptrace"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/batch"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/decode"
	"github.com/eosproc/eosproc/processor/memstore"
	"github.com/eosproc/eosproc/processor/sinks"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/topology"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

// Beside HTTP statuses, a mock can answer with these.
const (
	refuseConnection = iota + 1
	neverConnect
	neverAnswer
)

// task runs a stage with a call as a real task does, with goroutines and call slots, on synctest's clock.
type task struct {
	t         *testing.T
	processor *core.Processor
	slots     chan struct{}
	finished  chan core.Job
	backlog   []record.Record
	offset    int64
	written   map[string]int // by topic
	calls     atomic.Int64
	answer    func(key string) int
}

func newProcessor(t testing.TB, settings string, opts topology.Options, outbox batch.Outbox) *core.Processor {
	p, err := topology.Parse("t.yaml", []byte(stage(settings)), opts)
	if err != nil {
		t.Fatal(err)
	}
	layout := core.Layout{Homes: 1, Topics: map[string]sinks.Topic{}}
	for _, topic := range p.Stages[0].Rules.Written() {
		layout.Topics[topic] = sinks.Topic{Partitions: 1, MaxBytes: 1 << 20}
	}
	return core.New(p.Stages[0].Rules, layout, new(memstore.Store), outbox, stored.Totals{})
}

// simulate runs a scenario. Its answer function gets the time since the start.
func simulate(t *testing.T, name string, answer func(key string, at time.Duration) int, scenario func(*task)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			k := &task{t: t, slots: make(chan struct{}, 64), finished: make(chan core.Job, 1024), written: map[string]int{}}
			k.answer = func(key string) int { return answer(key, time.Since(began)) }
			k.processor = newProcessor(t, "steps: [call: {url: 'http://service/{{ key }}'}]", topology.Options{Transport: k}, k)
			scenario(k)
		})
	})
}

func (k *task) Add(r *record.Record) { k.written[r.Topic]++ }

func (k *task) RoundTrip(r *http.Request) (*http.Response, error) {
	k.calls.Add(1)
	status := k.answer(strings.TrimPrefix(r.URL.Path, "/"))
	switch status {
	case refuseConnection:
		return nil, errors.New("connection refused")
	case neverConnect:
		httptrace.ContextClientTrace(r.Context()).GetConn(r.Host)
		fallthrough
	case neverAnswer:
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(""))}, nil
}

// send adds one record for each of n keys.
func (k *task) send(prefix string, n int) {
	for i := range n {
		k.offset++
		k.backlog = append(k.backlog, record.Record{Topic: "in", Offset: k.offset, Key: []byte(prefix + strconv.Itoa(i)), Value: []byte("{}")})
	}
}

func (k *task) run(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		for k.turn(k.t.Context()) {
		}
	}
}

func (k *task) turn(ctx context.Context) (busy bool) {
	p := k.processor
	p.SetTime(time.Now())
	for len(k.finished) > 0 {
		p.Resume(<-k.finished)
	}
	p.Tick()
	for ; len(k.backlog) > 0 && !p.Saturated(); k.backlog = k.backlog[1:] {
		p.Receive(decode.Plain(&k.backlog[0]))
	}
	for _, job := range p.Jobs() {
		go func() {
			k.slots <- struct{}{}
			job.Run(ctx)
			<-k.slots
			k.finished <- job
		}()
	}
	p.Flush()
	synctest.Wait()
	return len(k.finished) > 0
}

func (k *task) expect(outputs, deadLetters int) {
	k.t.Helper()
	if out, dead := k.written["out"], k.written["t.s.dead-letters"]; out != outputs || dead != deadLetters {
		k.t.Errorf("%d outputs and %d dead letters, want %d and %d", out, dead, outputs, deadLetters)
	}
}

func TestAnOutageCostsNoDeadLetter(t *testing.T) {
	const start, length = time.Second, 5 * time.Minute
	for keys, faults := range map[int][]int{
		1:      {refuseConnection, neverConnect, 401, 429, 502, 503, 504},
		7:      {refuseConnection, 401, 503},
		8:      {refuseConnection, 500, 403, neverAnswer},
		10_000: {refuseConnection, 500, neverAnswer},
	} {
		for _, fault := range faults {
			simulate(t, fmt.Sprint(keys, " keys get ", fault), func(_ string, at time.Duration) int {
				if start <= at && at < start+length {
					return fault
				}
				return http.StatusOK
			}, func(k *task) {
				k.send("k", 20)
				k.run(start)
				k.send("k", keys)
				k.run(length)
				k.expect(20, 0)
				if calls := k.calls.Load(); calls > 2500 {
					k.t.Errorf("%d calls to a service that is down", calls)
				}
				if fault == neverConnect || fault == neverAnswer {
					k.run(10 * time.Second) // the calls that hang must time out
				}
				k.run(2 * time.Second)
				k.expect(20+keys, 0)
			})
		}
	}
}

func badKeysGet(fault int) func(string, time.Duration) int {
	return func(key string, _ time.Duration) int {
		if strings.HasPrefix(key, "bad") {
			return fault
		}
		return http.StatusOK
	}
}

func TestBadKeysRunOutOfRetriesWithNoOtherTraffic(t *testing.T) {
	for _, fault := range []int{500, 403, 409, neverAnswer} {
		for _, bad := range []int{1, 7} {
			simulate(t, fmt.Sprint(bad, " keys get ", fault), badKeysGet(fault), func(k *task) {
				k.send("good", 100)
				k.run(time.Second)
				k.send("bad", bad)
				k.run(3 * time.Minute)
				k.expect(100, bad)
				if calls, want := k.calls.Load(), int64(100+6*bad); calls != want {
					k.t.Errorf("%d calls, want %d", calls, want)
				}
			})
		}
	}
}

func TestARunOfBadKeysStopsNoOtherKey(t *testing.T) {
	for _, fault := range []int{500, neverAnswer} {
		simulate(t, fmt.Sprint(fault), badKeysGet(fault), func(k *task) {
			k.send("bad", 30)
			k.run(time.Minute)
			k.send("good", 1000)
			k.run(500 * time.Millisecond)
			k.expect(1000, 0)
			k.run(4 * time.Minute)
			k.expect(1000, 30)
		})
	}
}

func TestAKeyThatAloneGets503RunsOutWhileOthersSucceed(t *testing.T) {
	simulate(t, "503", badKeysGet(503), func(k *task) {
		k.send("bad", 2)
		for range 240 {
			k.send("good", 5)
			k.run(500 * time.Millisecond)
		}
		k.expect(1200, 2)
	})
}

func TestARateLimitCostsNoDeadLetter(t *testing.T) {
	var mu sync.Mutex
	served := map[time.Duration]int{}
	simulate(t, "429", func(_ string, at time.Duration) int {
		mu.Lock()
		defer mu.Unlock()
		if served[at/time.Second]++; served[at/time.Second] > 20 {
			return http.StatusTooManyRequests
		}
		return http.StatusOK
	}, func(k *task) {
		k.send("k", 3000)
		k.run(10 * time.Minute)
		k.expect(3000, 0)
	})
}

func TestWaitingCallsEndWithTheirTask(t *testing.T) {
	simulate(t, "stop", badKeysGet(refuseConnection), func(k *task) {
		ctx, stop := context.WithCancel(k.t.Context())
		k.send("bad", 50)
		for k.turn(ctx) {
		}
		waiting := k.processor.OpenJobs()
		stop()
		synctest.Wait()
		if waiting == 0 || len(k.finished) != waiting {
			k.t.Errorf("%d of %d waiting calls ended", len(k.finished), waiting)
		}
	})
}
