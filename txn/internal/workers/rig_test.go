package workers

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/internal/trouble"
	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/decode"
	"github.com/eosproc/eosproc/processor/memstore"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/topology"
)

// Beside HTTP statuses, a mock can answer with these.
const (
	refuseConnection = iota + 1
	neverConnect
	neverAnswer
)

const oneCall = "steps: [call: {url: 'http://service/{{ key }}'}]"

// task runs a stage as a real task does, with a pool and a lookout, on synctest's clock. Its batches commit at once.
type task struct {
	t        *testing.T
	settings string
	began    time.Time
	// answer serves the stage's calls. It gets the path of each, and the time since the start.
	answer func(path string, at time.Duration) int
	// handle is the handler named h.
	handle func(context.Context, *processor.Tx) error

	store      memstore.Store
	processor  *core.Processor
	rules      *core.Rules
	pool       *Pool
	stragglers Stragglers
	board      trouble.Board
	log        lockedText
	exit       context.CancelFunc

	backlog []record.Record
	offset  int64
	written map[string][]record.Record
	// slowest is the longest that any output has taken, and mostJobs the most jobs that were open at once.
	slowest  time.Duration
	mostJobs int
	calls    atomic.Int64
}

type lockedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *lockedText) count(part string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), part)
}

// simulate runs a scenario on a stage with the given settings.
func simulate(t *testing.T, name, settings string, scenario func(*task)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, func(t *testing.T) {
			k := &task{t: t, settings: settings, began: time.Now(), written: map[string][]record.Record{}}
			k.restart()
			scenario(k)
			k.exit()
			k.pool.Abandon()
			time.Sleep(time.Minute) // A mock may still be asleep.
		})
	})
}

// restart begins a new process on the same store.
func (k *task) restart() {
	if k.exit != nil {
		k.exit()
	}
	handler := processor.Handler{Name: "h", Run: func(ctx context.Context, tx *processor.Tx) error { return k.handle(ctx, tx) }}
	p, err := topology.Parse("t.yaml", []byte("name: t\nkafka: {brokers: 'b:1'}\n"+
		"stages: [{name: s, source: {topic: in, start: earliest}, sinks: [topic: out], "+k.settings+"}]"),
		topology.Options{Transport: k, Handlers: []processor.Handler{handler}})
	if err != nil {
		k.t.Fatal(err)
	}
	k.rules = p.Stages[0].Rules
	k.newSession()
	var alive context.Context
	alive, k.exit = context.WithCancel(k.t.Context())
	go Lookout{Steps: k.rules.Steps, Stragglers: &k.stragglers, Board: &k.board, Log: slog.New(slog.NewTextHandler(&k.log, nil))}.Run(alive)
}

func (k *task) newSession() {
	var totals stored.Totals
	if k.pool != nil {
		k.pool.Abandon()
		totals = k.processor.Totals()
		synctest.Wait()
	}
	k.processor = core.New(k.rules, k.rules.SingleTask(1<<20), &k.store, k, totals)
	k.pool = NewPool(k.t.Context(), k.rules.Steps, &k.stragglers)
}

func (k *task) Add(r *record.Record) {
	if k.written[r.Topic] = append(k.written[r.Topic], *r); r.Topic == "out" {
		k.slowest = max(k.slowest, time.Since(time.UnixMilli(r.Timestamp)))
	}
}

func (k *task) RoundTrip(r *http.Request) (*http.Response, error) {
	k.calls.Add(1)
	status := k.answer(strings.TrimPrefix(r.URL.Path, "/"), time.Since(k.began))
	if status == refuseConnection || status == neverConnect {
		httptrace.ContextClientTrace(r.Context()).GetConn(r.Host)
	}
	switch status {
	case refuseConnection:
		return nil, errors.New("connection refused")
	case neverConnect, neverAnswer:
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(""))}, nil
}

// send adds one record for each of n keys.
func (k *task) send(prefix string, n int) {
	for i := range n {
		k.offset++
		k.backlog = append(k.backlog, record.Record{
			Topic: "in", Offset: k.offset, Timestamp: time.Now().UnixMilli(), Key: []byte(prefix + strconv.Itoa(i)), Value: []byte("{}"),
		})
	}
}

// run works for some time. It sleeps as a task does, so a wait that nothing would end shows as a record that stays.
func (k *task) run(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		for k.batch() {
		}
		wake := end
		if due, isDue := k.processor.NextDue(); isDue && due.Before(end) {
			wake = due
		}
		select {
		case <-k.pool.Progress:
		case <-time.After(time.Until(wake)):
		}
	}
}

func (k *task) batch() (changed bool) {
	p := k.processor
	p.SetTime(time.Now())
	for _, job := range k.pool.Collect() {
		p.Resume(job)
	}
	p.Tick()
	for ; len(k.backlog) > 0 && !p.Saturated(); k.backlog = k.backlog[1:] {
		p.Receive(decode.Plain(&k.backlog[0]))
	}
	k.pool.Submit(p.Jobs()...)
	changed, k.mostJobs = p.Budget().Changed(), max(k.mostJobs, p.OpenJobs())
	p.Flush()
	synctest.Wait()
	return changed
}

func (k *task) key(name string) core.KeyStatus { return k.processor.Inspector().Key([]byte(name)) }

// command sends a command about the first record of a key, and returns its result.
func (k *task) command(key string, c stored.Command) *stored.Audit {
	c.Key, c.Retrying = []byte(key), &k.key(key).Records[0].Origin
	k.processor.Deliver(&record.Record{Value: c.Encode()})
	k.processor.Flush()
	journal := k.written[k.rules.Journal()]
	return stored.AuditIn(journal[len(journal)-1].Key, journal[len(journal)-1].Value)
}

func (k *task) expect(outputs, deadLetters int) {
	k.t.Helper()
	if out, dead := len(k.written["out"]), len(k.written["t.s.dead-letters"]); out != outputs || dead != deadLetters {
		k.t.Errorf("after %s: %d outputs and %d dead letters, want %d and %d", time.Since(k.began), out, dead, outputs, deadLetters)
	}
}

// expectTrouble checks that the board has one trouble with these words, or none if they are empty.
func (k *task) expectTrouble(words string) {
	k.t.Helper()
	told := k.board.List()
	if words == "" && len(told) > 0 || words != "" && (len(told) != 1 || !strings.Contains(told[0].Summary, words)) {
		k.t.Errorf("after %s: the troubles are %+v, want %q", time.Since(k.began), told, words)
	}
}
