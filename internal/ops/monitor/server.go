// Package monitor serves a running engine's metrics, health and status page over HTTP. All of it is read-only.
//
// Read server.go first. metrics.go defines the metrics of each task, and api.go answers the operator's commands.
package monitor

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/eosproc/eosproc/internal/ops/access"
	"github.com/eosproc/eosproc/internal/ops/page"
	"github.com/eosproc/eosproc/internal/trouble"
	"github.com/eosproc/eosproc/txn"
)

// Engine is the part of *txn.Engine that metrics and health checks read.
type Engine interface {
	Ready() bool
	Tasks() []txn.TaskStatus
	Troubles() map[string][]trouble.Trouble
	Collector() prometheus.Collector
}

// healthAndMetrics answers GET and HEAD for /metrics, /livez and /readyz.
func healthAndMetrics(engine Engine) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		Collector(engine),
	)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !engine.Ready() {
			http.Error(w, "not ready"+reasons(engine), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}

// reasons has a line for each trouble. Their summaries need no token.
func reasons(engine Engine) (lines string) {
	const mostPerStage = 10
	troubles := engine.Troubles()
	for _, stage := range slices.Sorted(maps.Keys(troubles)) {
		for _, t := range troubles[stage][:min(len(troubles[stage]), mostPerStage)] {
			lines += fmt.Sprintf("\nstage %s: %s", stage, t.Summary)
		}
	}
	return lines
}

// Site serves metrics, health checks, the API and the status page. Call release after the last request.
func Site(engine Inspected, options page.Options) (site http.Handler, release func()) {
	guard := access.NewGuard(options.Token)
	if options.Plan.OpenHTTP {
		guard = access.OpenGuard()
	}
	statusPage, mux := page.New(options, guard), http.NewServeMux()
	mux.Handle("/", healthAndMetrics(engine))
	statusPage.Register(mux)
	return fromRoot(withAPI(mux, engine, guard)), statusPage.Close
}

// fromRoot gives a path exactly one leading slash. Whoever strips a prefix may leave none or two, and ServeMux would
// answer with a redirect that leads out of the prefix.
func fromRoot(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path := "/" + strings.TrimLeft(r.URL.Path, "/"); path != r.URL.Path {
			r = r.Clone(r.Context())
			r.URL.Path, r.URL.RawPath = path, ""
		}
		next.ServeHTTP(w, r)
	})
}

// Serve serves Site on listener until stop is called.
func Serve(listener net.Listener, engine Inspected, options page.Options, log *slog.Logger) (stop func()) {
	site, release := Site(engine, options)
	server := &http.Server{
		Handler:           site,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the HTTP server stopped, so metrics and health checks are down until a restart; records are still processed", "error", err)
		}
	}()
	return func() {
		server.Close()
		<-done
		release()
	}
}
