package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/eosproc/eosproc/internal/ops/access"
	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/internal/trouble"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/txn"
)

// Inspected is the part of *txn.Engine that the API reads.
type Inspected interface {
	Engine
	MemberID(stage string) string
	Inspect(ctx context.Context, stage string, task int32, read func(*core.Inspector)) error
}

// withAPI serves the read-only API under /api/stages/, and passes all other requests to rest.
func withAPI(rest http.Handler, engine Inspected, guard *access.Guard) http.Handler {
	a, mux := api{engine, guard}, http.NewServeMux()
	mux.Handle("/", rest)
	mux.HandleFunc("GET /api/stages/{stage}/tasks", a.tasks)
	mux.HandleFunc("GET /api/stages/{stage}/stuck", a.stuck)
	mux.HandleFunc("GET /api/stages/{stage}/tasks/{task}/{kind}", guard.Protect(a.query))
	mux.HandleFunc("GET /api/stages/{stage}/troubles", guard.Protect(a.troubles))
	mux.HandleFunc("GET /api/stages/{stage}/troubles-of/{other}", a.troublesOfOther)
	mux.HandleFunc("GET /api/stages/{stage}/pass", guard.Protect(a.pass))
	mux.HandleFunc("POST "+access.SealedPath, guard.Unseal(mux))
	return mux
}

type api struct {
	engine Inspected
	guard  *access.Guard
}

func (a api) pass(w http.ResponseWriter, r *http.Request) {
	a.reply(w, r, operate.Answer{Pass: a.guard.Pass()})
}

func (a api) troubles(w http.ResponseWriter, r *http.Request) {
	a.reply(w, r, operate.Answer{Troubles: a.engine.Troubles()[r.PathValue("stage")]})
}

// troublesOfOther is for a stage whose group this instance has left, so that only another stage can vouch for it.
func (a api) troublesOfOther(w http.ResponseWriter, r *http.Request) {
	a.reply(w, r, operate.Answer{Troubles: trouble.WithoutDetails(a.engine.Troubles()[r.PathValue("other")])})
}

// tasks needs no token, because it shows nothing from a record.
func (a api) tasks(w http.ResponseWriter, r *http.Request) {
	answer := operate.Answer{Troubles: trouble.WithoutDetails(a.engine.Troubles()[r.PathValue("stage")])}
	for _, t := range a.engine.Tasks() {
		if t.Stage == r.PathValue("stage") {
			answer.Tasks = append(answer.Tasks, t)
		}
	}
	a.reply(w, r, answer)
}

// stuck needs no token, because it only counts. It leaves out a task that does not answer soon.
func (a api) stuck(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 500*time.Millisecond)
	defer cancel()
	answer := operate.Answer{Stuck: map[int32]stored.WaitCounts{}}
	var mu sync.Mutex
	var wg sync.WaitGroup
	for _, t := range a.engine.Tasks() {
		if t.Stage != r.PathValue("stage") || !operate.MayHaveYoungWaits(t.Totals.Waiting) {
			continue
		}
		wg.Go(func() {
			_ = a.engine.Inspect(ctx, t.Stage, t.Task, func(p *core.Inspector) {
				counts := operate.CountStuck(p, time.Now())
				mu.Lock()
				defer mu.Unlock()
				answer.Stuck[t.Task] = counts
			})
		})
	}
	wg.Wait()
	a.reply(w, r, answer)
}

func (a api) query(w http.ResponseWriter, r *http.Request) {
	task, err := strconv.ParseInt(r.PathValue("task"), 10, 32)
	if err != nil {
		http.Error(w, "the task in the path must be a number", http.StatusBadRequest)
		return
	}
	q, err := operate.ParseQuery(r.PathValue("kind"), r.URL.Query())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), 20*time.Second)
	defer cancel()
	var answer operate.Answer
	var misdirected error
	err = a.engine.Inspect(ctx, r.PathValue("stage"), int32(task), func(p *core.Inspector) {
		if misdirected = q.Misdirected(p, int32(task)); misdirected == nil {
			answer = q.Answer(p, int32(task))
		}
	})
	switch {
	case errors.Is(err, txn.ErrNotRunning):
		http.Error(w, err.Error(), http.StatusNotFound)
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case misdirected != nil:
		http.Error(w, misdirected.Error(), http.StatusNotFound)
	default:
		a.reply(w, r, answer)
	}
}

func (a api) reply(w http.ResponseWriter, r *http.Request, answer operate.Answer) {
	answer.Stage = r.PathValue("stage")
	answer.Member = a.engine.MemberID(answer.Stage)
	encoded, err := json.Marshal(answer)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = w.Write(encoded)
}
