package eosproc

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/eosproc/eosproc/internal/monitor"
	"github.com/eosproc/eosproc/internal/plan"
	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/topology"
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
}

// Engine runs a topology inside a service, as `eosproc run` does in a process of its own.
//
// The process stays the service's: an Engine handles no signal, opens no port whatever `http` says, and
// changes neither the default logger nor the garbage collector. So `memory` sizes its caches and
// batches, and a limit on the heap is for the service to set.
type Engine struct {
	engine *txn.Engine
	ran    atomic.Bool
}

// Load reads a topology file. It does not connect yet. A faulty file gives topology.Problems.
func Load(path string, opts Options) (*Engine, error) {
	p, err := topology.Load(path, opts.topology())
	if err != nil {
		return nil, err
	}
	return opts.engine(p)
}

// Parse is Load for a topology in memory, such as one from go:embed. Relative paths in it start from
// the working folder.
func Parse(source []byte, opts Options) (*Engine, error) {
	p, err := topology.Parse("topology.yaml", source, opts.topology())
	if err != nil {
		return nil, err
	}
	return opts.engine(p)
}

func (o Options) topology() topology.Options {
	return topology.Options{Env: o.Env, Handlers: o.Handlers, Transport: o.Transport, Logger: o.Logger}
}

func (o Options) engine(p *plan.Plan) (*Engine, error) {
	for _, name := range o.Stages {
		if _, err := p.Stage(name); err != nil {
			return nil, err
		}
	}
	if len(o.Stages) > 0 {
		p.Stages = slices.DeleteFunc(p.Stages, func(s *plan.Stage) bool { return !slices.Contains(o.Stages, s.Name) })
	}
	p.StateDir = cmp.Or(o.StateDir, p.StateDir)
	return &Engine{engine: txn.New(p, cmp.Or(o.Logger, slog.Default()))}, nil
}

// Run works until ctx ends, then commits, hands its tasks over and returns nil. It returns earlier only
// if it cannot start, or with an error that a retry cannot cure. An Engine runs once.
func (e *Engine) Run(ctx context.Context) error {
	if e.ran.Swap(true) {
		return errors.New("an Engine runs once: load the topology again")
	}
	return e.engine.Run(ctx)
}

// Ready reports that every stage has joined its group, and that every task of this Engine is running.
func (e *Engine) Ready() bool { return e.engine.Ready() }

// Handler returns what `eosproc run` serves on its HTTP address, such as /metrics and /readyz.
func (e *Engine) Handler() http.Handler { return monitor.Handler(e.engine) }

// Collector returns the eosproc_* metrics, for the service's own Prometheus registry.
func (e *Engine) Collector() prometheus.Collector { return monitor.Collector(e.engine) }
