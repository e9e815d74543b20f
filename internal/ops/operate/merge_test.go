package operate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/memstore"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/topology"
	"github.com/eosproc/eosproc/txn"
	"github.com/eosproc/eosproc/txn/group"
	"github.com/eosproc/eosproc/txn/journal"
)

// fakeTasks is one instance's tasks, whose stores a test fills by hand.
type fakeTasks struct {
	stores []memstore.Store
	totals []stored.Totals
	// requests and rows count what the instance has answered.
	requests, rows atomic.Int64
}

func newFakeTasks(count int) *fakeTasks {
	return &fakeTasks{stores: make([]memstore.Store, count), totals: make([]stored.Totals, count)}
}

func (f *fakeTasks) wait(task int, key string, wait stored.Wait, waits stored.Waits, hint ...byte) {
	f.stores[task].Set(stored.KeyEntry(nil, []byte(key)), (&stored.KeyState{Waits: waits}).Append(nil))
	f.stores[task].Set(stored.IndexEntry(nil, wait.Index(), waits.Since, []byte(key)), hint)
	f.totals[task].Waiting.Add(wait, 1)
}

func (f *fakeTasks) park(task int, key string, since int64, reason stored.Reason, hint ...byte) {
	f.wait(task, key, stored.Parked, stored.Waits{Letters: 1, Parking: 1, Since: since}, hint...)
	f.totals[task].Letters.Count(reason)
	l := stored.Letter{Reason: reason, Parks: true, Written: since}
	f.stores[task].Set(stored.LetterEntry(nil, []byte(key), f.totals[task].LastSerial()), l.Append(nil))
}

var fakeRules = sync.OnceValue(func() *core.Rules {
	p, err := topology.Parse("t.yaml", []byte("{name: t, kafka: {brokers: 'k:1'}, stages: [{name: s, source: {topic: in}, sinks: [{topic: out}]}]}"), topology.Options{})
	if err != nil {
		panic(err)
	}
	return p.Stages[0].Rules
})

func (f *fakeTasks) inspector(task int) *core.Inspector {
	return core.NewInspector(fakeRules(), core.Layout{Task: int32(task), Homes: int32(len(f.stores))}, &f.stores[task], f.totals[task])
}

func (f *fakeTasks) survey(t *testing.T) *survey {
	mux := http.NewServeMux()
	mux.HandleFunc("/api/stages/s/tasks/{task}/{kind}", func(w http.ResponseWriter, r *http.Request) {
		task, _ := strconv.Atoi(r.PathValue("task"))
		q, err := ParseQuery(r.PathValue("kind"), r.URL.Query())
		a := q.Answer(f.inspector(task), int32(task))
		if a.Member, a.Stage = "m", "s"; err != nil || a.Looked > maxLooked {
			t.Errorf("%s looked at %d entries: %v", r.URL, a.Looked, err)
		}
		f.requests.Add(1)
		f.rows.Add(int64(len(a.Waiters)))
		_ = json.NewEncoder(w).Encode(a)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	in := Instance{Member: group.Member{ID: "m", HTTP: server.Listener.Addr().String(), Open: true}}
	for task, totals := range f.totals {
		in.Tasks, in.statuses = append(in.Tasks, int32(task)), append(in.statuses, txn.TaskStatus{Phase: txn.Running, Totals: totals})
	}
	stage := &Stage{reporter: &reporter{options: Options{InstancesOnly: true}}, http: newInstanceClient("s", "")}
	return &survey{Stage: stage, agreed: &journal.Agreement{Homes: int32(len(f.stores))}, instances: []Instance{in}}
}

func listKeys(t *testing.T, v *survey, f Filter, p Paging) (keys []string, _ Reach) {
	t.Helper()
	reach, err := v.merge(t.Context(), Query{Kind: waitersKind, Filter: f}, p, func(r row) error {
		keys = append(keys, string(r.key.Key))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return keys, reach
}

func TestManyTasksGiveOnePageWithoutAFullPageEach(t *testing.T) {
	const tasks, each, limit = 200, 60, 50
	f := newFakeTasks(tasks)
	var want []string
	for i := range tasks * each {
		task := i % (tasks / 2)
		if i < 2*limit { // One task holds all the oldest.
			task = 7
		}
		want = append(want, fmt.Sprintf("k%05d", i))
		f.park(task, want[i], int64(1+i/3), stored.Rejected)
	}
	v := f.survey(t)
	first, reach := listKeys(t, v, Filter{}, Paging{Limit: limit})
	if requests, rows := f.requests.Load(), f.rows.Load(); requests > tasks/2+10 || rows > 10*limit {
		t.Errorf("one page took %d requests and %d rows", requests, rows)
	}
	second, _ := listKeys(t, v, Filter{}, Paging{Limit: 400, After: reach.Next})
	if got := append(first, second...); !slices.Equal(got, want[:limit+400]) {
		t.Errorf("the pages hold %q", got)
	}
}

func TestALongSearchStopsAndGoesOnWithoutLosingAKey(t *testing.T) {
	f := newFakeTasks(2)
	var want []string
	for i := range 2*maxLooked + 10 {
		key, reason := fmt.Sprint("k", i), stored.Rejected
		hint := []byte{reason.Hint()}
		if i%(maxLooked/2) == 1 {
			key, reason, hint = fmt.Sprint("k-Wanted", i), stored.Conflict, nil
			want = append(want, key)
		}
		f.park(min(i%64, 1), key, int64(1+i), reason, hint...)
	}
	v := f.survey(t)
	for _, filter := range []Filter{{Search: "wANted"}, {Reason: "conflict"}} {
		f.requests.Store(0)
		got, reach := listKeys(t, v, filter, Paging{Limit: 50, Patience: time.Nanosecond})
		if !reach.Partial || reach.Looked >= reach.Of {
			t.Fatalf("%+v: the first page claims %+v", filter, reach)
		}
		rest, reach := listKeys(t, v, filter, Paging{Limit: 50, After: reach.Next})
		if got = append(got, rest...); !slices.Equal(got, want) || reach.Next != nil || f.requests.Load() > 6 {
			t.Errorf("%+v: got %q and %+v in %d requests", filter, got, reach, f.requests.Load())
		}
	}
	var oldest []Letter
	var matched int64
	for q, more := (Query{Kind: lettersKind, Filter: Filter{Search: "wanted"}, Oldest: true, Limit: 1}), true; more; {
		a := q.Answer(f.inspector(1), 1)
		oldest, matched, q.After, more = append(oldest, a.Letters...), matched+a.Matched, a.Next, a.Next != nil
	}
	slices.SortFunc(oldest, func(a, b Letter) int { return cmp.Compare(a.ID.Serial, b.ID.Serial) })
	if matched != int64(len(want)) || len(oldest) > 2 || string(*oldest[0].Key) != want[0] {
		t.Errorf("%d letters matched, and the oldest are %+v", matched, oldest)
	}
}

func TestFollowingRetriesShowsNoProgressButItsOwn(t *testing.T) {
	v := newFakeTasks(1).survey(t)
	v.options.Progress = func(phase string, done, total int64) { t.Errorf("progress: %s, %d of %d", phase, done, total) }
	f := follower{delivery: &delivery{Stage: v.Stage, uncertain: []int32{0}}}
	if err := f.look(t.Context(), v); err != nil || !f.ended {
		t.Errorf("ended: %t, with the error %v", f.ended, err)
	}
}

func TestAStoppedTaskIsNotSaidToBeStarting(t *testing.T) {
	v := newFakeTasks(1).survey(t)
	v.instances[0].statuses[0].Phase = txn.Stopped
	if _, why := v.askable(0); why == nil || !strings.Contains(why.Error(), "has stopped") {
		t.Errorf("the task cannot be asked because %v", why)
	}
}

func TestYoungWaitsAreNotStuck(t *testing.T) {
	f, now := newFakeTasks(1), time.Now()
	old, young := now.Add(-time.Hour).UnixMilli(), now.Add(time.Hour).UnixMilli() // The young ones stay so, however slow the test.
	f.wait(0, "old gap", stored.Gap, stored.Waits{Early: 1, Highest: 1, Since: old})
	f.wait(0, "young gap", stored.Gap, stored.Waits{Early: 1, Highest: 1, Since: young})
	f.wait(0, "running", stored.Busy, stored.Waits{Tail: 1, Since: young})
	f.park(0, "just parked", young, stored.Rejected)
	if got := CountStuck(f.inspector(0), now); got != (stored.WaitCounts{Gap: 1, Parked: 1}) {
		t.Errorf("the counts are %+v", got)
	}
	if got, _ := listKeys(t, f.survey(t), Filter{Stuck: true}, Paging{}); !slices.Equal(got, []string{"old gap", "just parked"}) {
		t.Errorf("the list is %q", got)
	}
}

func TestATaskThatCannotBeAskedIsNamedAndTheRestListed(t *testing.T) {
	f := newFakeTasks(2)
	f.park(0, "a", 1, stored.Rejected)
	f.park(1, "b", 2, stored.Rejected)
	v := f.survey(t)
	v.instances[0].statuses[0].Phase = txn.Restoring
	if got, reach := listKeys(t, v, Filter{}, Paging{}); !slices.Equal(got, []string{"b"}) || !slices.Equal(reach.LeftOut, []int32{0}) {
		t.Errorf("got %q and %+v", got, reach)
	}
}
