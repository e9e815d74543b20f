package monitor

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/eosproc/eosproc/internal/operate"
	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/txn"
)

// Inspected is the part of *txn.Engine that the API asks.
type Inspected interface {
	Engine
	MemberID(stage string) string
	Inspect(ctx context.Context, stage string, task int32, read func(*processor.Processor)) error
}

// Guard decides who may see keys, errors and records.
type Guard struct {
	Listener net.Addr
	Token    string // empty admits nobody by token
}

// Admits takes a request with the token, or one to a loopback listener under a loopback name. A web page can
// point its own name at 127.0.0.1, but cannot change the Host header.
func (g Guard) Admits(r *http.Request) bool {
	if operate.IsLoopback(g.Listener.String()) && operate.IsLoopback(r.Host) {
		return true
	}
	given, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(g.Token)) // so that the length stays secret too
	return isBearer && g.Token != "" && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// Protect answers 401 to the requests that g does not admit.
func (g Guard) Protect(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !g.Admits(r) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "keys and records need a loopback listener, or the same "+operate.TokenVariable+" on both sides", http.StatusUnauthorized)
			return
		}
		next(w, r)
	}
}

// withAPI serves the read-only API under /api/stages/, and leaves all else to rest.
func withAPI(rest http.Handler, engine Inspected, guard Guard) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", rest)
	mux.HandleFunc("GET /api/stages/{stage}/tasks", api{engine}.tasks)
	mux.HandleFunc("GET /api/stages/{stage}/tasks/{task}/{kind}", guard.Protect(api{engine}.query))
	return mux
}

type api struct{ engine Inspected }

// tasks shows no more than /metrics does.
func (a api) tasks(w http.ResponseWriter, r *http.Request) {
	var answer operate.Answer
	for _, t := range a.engine.Tasks() {
		if t.Stage == r.PathValue("stage") {
			answer.Tasks = append(answer.Tasks, t)
		}
	}
	a.reply(w, r, answer)
}

func (a api) query(w http.ResponseWriter, r *http.Request) {
	task, err := strconv.ParseInt(r.PathValue("task"), 10, 32)
	if err != nil {
		http.Error(w, "a task is a number", http.StatusBadRequest)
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
	err = a.engine.Inspect(ctx, r.PathValue("stage"), int32(task), func(p *processor.Processor) { answer = q.Answer(p, int32(task)) })
	switch {
	case errors.Is(err, txn.ErrNotRunning):
		http.Error(w, err.Error(), http.StatusNotFound)
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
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
