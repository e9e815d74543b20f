// Package page serves the read-only status page, and the JSON that it draws.
//
// Read page.go first. overview.go and keys.go answer the page's requests, through the one connection for each stage
// in stage.go. The browser's side starts in assets/main.js.
package page

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/eosproc/eosproc/internal/ops/access"
	"github.com/eosproc/eosproc/internal/printable"
	"github.com/eosproc/eosproc/topology/plan"
)

//go:embed assets
var assets embed.FS

// policy lets the page load only its own files, and makes the browser block any text that is set as HTML.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

const (
	answerTimeout = 10 * time.Second
	listedKeys    = 50
)

// Options say what the page shows.
type Options struct {
	Plan *plan.Plan
	// File is the topology file, which the commands that the page suggests must name.
	File string
	// Token is what viewers need, and what the stage's other instances are asked with.
	Token string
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
		p.stages = append(p.stages, &watchedStage{options: options, plan: stage, lock: make(chan struct{}, 1)})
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
			_ = json.NewEncoder(w).Encode(found) // This fails only if the client has gone.
		}
	}
}

// text escapes control characters, so that a record's content cannot hide or rearrange the text around it.
func text(s string) string { return printable.Text([]byte(s)) }
