// Package page serves the read-only status page, and the JSON that it draws.
package page

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/eosproc/eosproc/internal/ops/access"
	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/internal/printable"
	"github.com/eosproc/eosproc/topology/plan"
)

//go:embed assets
var assets embed.FS

// policy lets the page load only its own files, and makes the browser refuse any text that is set as HTML.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

const (
	answerTimeout = 10 * time.Second
	listedKeys    = 50
	listedAudits  = 20
)

// Options say what the page shows.
type Options struct {
	Plan  *plan.Plan
	File  string // the topology's, for the commands that the page suggests
	Token string // that viewers need, and that the group's instances are asked with
	// ManyStages says that the file may have other stages than the one shown, so that commands must name it.
	ManyStages bool
}

// Page connects to Kafka only once someone looks at it.
type Page struct {
	options Options
	guard   *access.Guard
	stages  []*watchedStage
}

// New does no I/O.
func New(options Options, guard *access.Guard) *Page {
	p := &Page{options: options, guard: guard}
	for _, stage := range options.Plan.Stages {
		p.stages = append(p.stages, newWatchedStage(options, stage))
	}
	return p
}

// Close ends the page's connections, after the last request.
func (p *Page) Close() {
	for _, s := range p.stages {
		s.close()
	}
}

// Register adds the page to mux. Whatever shows a key or a record needs the token.
func (p *Page) Register(mux *http.ServeMux) {
	for pattern, handler := range map[string]http.HandlerFunc{
		"GET /{$}":                     func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, assets, "assets/index.html") },
		"GET /assets/{file}":           http.FileServerFS(assets).ServeHTTP,
		"GET /page/overview":           answer(p.overview),
		"GET /page/stages/{name}/keys": p.guard.Protect(answer(p.keys)),
		"GET /page/stages/{name}/key":  p.guard.Protect(answer(p.key)),
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", policy)
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Referrer-Policy", "no-referrer")
			w.Header().Set("Cache-Control", "no-store")
			handler(w, r)
		})
	}
}

// badRequest is an error that asking again will not cure.
type badRequest struct{ error }

func answer[T any](find func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), answerTimeout)
		defer cancel()
		found, err := find(r.WithContext(ctx))
		if _, bad := errors.AsType[badRequest](err); bad {
			http.Error(w, text(err.Error()), http.StatusBadRequest)
		} else if err != nil {
			http.Error(w, text(err.Error()), http.StatusServiceUnavailable)
		} else {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(found) // only a client that has left makes it fail
		}
	}
}

// text keeps what a user wrote from hiding or reordering what is around it.
func text(s string) string { return printable.Text([]byte(s)) }

func (p *Page) stage(r *http.Request) (*watchedStage, error) {
	for _, s := range p.stages {
		if s.plan.Name == r.PathValue("name") {
			return s, nil
		}
	}
	return nil, badRequest{fmt.Errorf("this instance runs no stage %q", r.PathValue("name"))}
}

type keyList struct {
	Keys []keyRow `json:"keys"`
	More bool     `json:"more"`
}

func (p *Page) keys(r *http.Request) (list keyList, err error) {
	s, err := p.stage(r)
	if err != nil {
		return list, err
	}
	reason, err := operate.ParseReason(r.URL.Query().Get("reason"))
	if err != nil {
		return list, badRequest{err}
	}
	err = s.askInstances(r.Context(), func(ctx context.Context, stage *operate.Stage) error {
		found, err := stage.Keys(ctx, reason, nil, listedKeys)
		list = keyList{Keys: []keyRow{}, More: found.Next != nil}
		for _, story := range found.Keys {
			list.Keys = append(list.Keys, rowOf(story, stage.Why(story)))
		}
		return err
	})
	return list, err
}

func (p *Page) key(r *http.Request) (view keyView, err error) {
	s, err := p.stage(r)
	if err != nil {
		return view, err
	}
	var key operate.Key
	if err := key.UnmarshalText([]byte(r.URL.Query().Get("key"))); err != nil {
		return view, badRequest{err}
	}
	err = s.askInstances(r.Context(), func(ctx context.Context, stage *operate.Stage) error {
		story, err := stage.Key(ctx, key)
		if err != nil {
			return err
		}
		audits, err := stage.Audits(ctx, &key, listedAudits)
		view = viewOf(story, stage.Why(story), audits, p.invocation(s))
		return err
	})
	return view, err
}

func (p *Page) invocation(s *watchedStage) operate.Invocation {
	cli := operate.Invocation{Program: "eosproc", File: p.options.File}
	if p.options.ManyStages {
		cli.Stage = s.plan.Name
	}
	return cli
}
