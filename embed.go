package eosproc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/eosproc/eosproc/internal/ops/access"
	"github.com/eosproc/eosproc/internal/ops/monitor"
	"github.com/eosproc/eosproc/internal/ops/page"
	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/topology"
	"github.com/eosproc/eosproc/topology/plan"
	"github.com/eosproc/eosproc/txn"
)

// Options fit a topology into a service. The zero value runs every stage.
type Options struct {
	// Handlers are the Go functions that `handler:` steps can name.
	Handlers []processor.Handler
	// Logger takes all of the engine's logs. Nil means slog.Default().
	Logger *slog.Logger
	// Env looks up the topology's ${VARIABLES}. Nil means os.LookupEnv.
	Env func(name string) (string, bool)
	// Stages names the stages to run. Nil means all of them.
	Stages []string
	// StateDir replaces the topology's state_dir.
	StateDir string
	// Transport carries the requests of `call` steps. Nil means a shared connection pool.
	Transport http.RoundTripper
	// Token is what Handler demands for keys, errors and records. Empty means EOSPROC_HTTP_TOKEN from Env,
	// or else the token that is kept for this user and topology, as for `eosproc run`.
	Token string
	// HTTPAddress is the HOST:PORT at whose root the service serves Handler, over plain HTTP. Commands and
	// status pages ask this Engine there. If it is empty, commands read Kafka, and pages show no keys.
	HTTPAddress string
}

// Engine runs a topology inside a service, as `eosproc run` does in a process of its own.
//
// The process stays the service's: an Engine handles no signal, opens no port whatever `http` says, and
// changes neither the default logger nor the garbage collector. So `memory` sizes its caches and
// batches, and a limit on the heap is for the service to set.
type Engine struct {
	engine *txn.Engine
	ran    atomic.Bool
	ended  context.Context // is done once Run has returned
	end    context.CancelFunc
	site   func() http.Handler
}

// Load reads a topology file. It does not connect yet. A faulty file gives topology.Problems.
func Load(path string, opts Options) (*Engine, error) {
	p, err := topology.Load(path, opts.topology())
	if err != nil {
		return nil, err
	}
	return opts.engine(p, path)
}

const unnamedFile = "topology.yaml"

// Parse is Load for a topology in memory, such as one from go:embed. Relative paths in it start from
// the working folder.
func Parse(source []byte, opts Options) (*Engine, error) {
	p, err := topology.Parse(unnamedFile, source, opts.topology())
	if err != nil {
		return nil, err
	}
	return opts.engine(p, unnamedFile)
}

func (o Options) topology() topology.Options {
	return topology.Options{Env: o.Env, Handlers: o.Handlers, Transport: o.Transport}
}

func (o Options) engine(p *plan.Plan, file string) (*Engine, error) {
	if _, _, err := net.SplitHostPort(o.HTTPAddress); err != nil && o.HTTPAddress != "" {
		return nil, fmt.Errorf("Options.HTTPAddress is %q; use host:port, such as 127.0.0.1:8080", o.HTTPAddress)
	}
	shown := page.Options{Plan: p, Stages: slices.Clone(p.Stages), File: file}
	for _, name := range o.Stages {
		if _, err := p.Stage(name); err != nil {
			return nil, err
		}
	}
	if len(o.Stages) > 0 {
		p.Stages = slices.DeleteFunc(p.Stages, func(s *plan.Stage) bool { return !slices.Contains(o.Stages, s.Name) })
	}
	p.StateDir, p.HTTP = cmp.Or(o.StateDir, p.StateDir), o.HTTPAddress
	log := cmp.Or(o.Logger, slog.Default())
	e := &Engine{engine: txn.New(p, log)}
	e.ended, e.end = context.WithCancel(context.Background())
	// A service that never calls Handler gets no token file.
	e.site = sync.OnceValue(func() http.Handler {
		shown.Token = o.token(p.Name, log)
		site, release := monitor.Site(e.engine, shown)
		context.AfterFunc(e.ended, release)
		return site
	})
	return e, nil
}

func (o Options) token(topology string, log *slog.Logger) string {
	if o.Env == nil {
		o.Env = os.LookupEnv
	}
	if token := cmp.Or(strings.TrimSpace(o.Token), access.Given(o.Env)); token != "" {
		return token
	}
	return access.Keep(topology, log)
}

// Run works until ctx ends, then commits, hands its tasks over and returns nil. A stage that meets an error
// which needs a person stops alone, and is tried again from time to time. Run returns earlier only if it cannot start,
// or once every stage has stopped. An Engine runs once.
func (e *Engine) Run(ctx context.Context) error {
	if e.ran.Swap(true) {
		return errors.New("an Engine runs once: load the topology again")
	}
	defer e.end()
	return e.engine.Run(ctx)
}

// Ready reports that every stage has joined its group, and that every task of this Engine is running. It is false
// while a stage or a task has stopped, and Handler's /readyz then says why.
func (e *Engine) Ready() bool { return e.engine.Ready() }

// Handler returns what `eosproc run` serves on its HTTP address: /metrics, /livez, /readyz, the status page
// and the API. Keys, errors and records need Options.Token.
func (e *Engine) Handler() http.Handler { return e.site() }

// Collector returns the eosproc_* metrics, for the service's own Prometheus registry.
func (e *Engine) Collector() prometheus.Collector { return monitor.Collector(e.engine) }
