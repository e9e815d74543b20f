package txn

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/eosproc/eosproc/internal/fault"
	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/trouble"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/state"
	"github.com/eosproc/eosproc/topology/plan"
	"github.com/eosproc/eosproc/txn/internal/metrics"
	"github.com/eosproc/eosproc/txn/link"
	"github.com/eosproc/eosproc/txn/pacing"
)

// Engine runs a plan's stages, once. Its methods may be called from any goroutine, before and during Run.
type Engine struct {
	// Stores configures the local stores. New fills it in from the plan, and it may be changed until Run.
	Stores state.Options

	log     *slog.Logger
	process *process
	// connected holds the stages once the engine has reached its cluster.
	connected atomic.Pointer[[]*stage]
}

// process is what all of an engine's stages share.
type process struct {
	plan   *plan.Plan
	memory *pacing.Memory
	// stageMemory is by the stage's name.
	stageMemory map[string]*pacing.StageMemory
	slots       pacing.Slots
	metrics     *metrics.Set

	// Run sets dir and stop before it makes any stage. stop ends Run with an error.
	dir  *state.Dir
	stop context.CancelCauseFunc
}

// New prepares an engine. It does no I/O.
func New(p *plan.Plan, log *slog.Logger) *Engine {
	memory := pacing.NewMemory(p.Memory, runtime.GOMAXPROCS(0))
	return &Engine{
		Stores: state.Options{Memory: memory.Stores(), Logger: log}, log: log,
		process: &process{plan: p, memory: memory, stageMemory: divideAmong(p.Stages, memory), metrics: metrics.New(p.Stages, memory.Pools)},
	}
}

// Run works until ctx ends, then commits, leaves the groups and returns nil. It returns early only with
// an error that a retry cannot cure.
func (e *Engine) Run(ctx context.Context) (err error) {
	p := e.process
	if p.dir, err = state.OpenDir(p.plan.StateDir, e.Stores); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, p.dir.Close()) }()
	p.metrics.Dir.Store(p.dir)

	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	p.stop = stop
	if err := e.connectAndRun(running); err != nil && ctx.Err() == nil {
		return err
	}
	if cause := context.Cause(running); fault.Explained(cause) {
		return cause
	}
	return nil
}

func (e *Engine) connectAndRun(ctx context.Context) error {
	p := e.process.plan
	client, err := kafka.Connect(ctx, p.Cluster)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := e.process.checkMemory(ctx, client); err != nil {
		return err
	}
	go e.process.fitStores(ctx)
	var stages []*stage
	for _, planned := range p.Stages {
		stages = append(stages, newStage(ctx, e.process, link.New(client, p.Cluster, planned, e.log)))
	}
	e.connected.Store(&stages)
	for _, s := range feedersFirst(stages) {
		if err := s.setUp(ctx); err != nil {
			return s.named(err)
		}
	}
	var running sync.WaitGroup
	for _, s := range stages {
		running.Go(func() { s.run(ctx) })
	}
	running.Wait()
	return nil
}

// feedersFirst puts a stage after those that write, and so may create, its sources.
func feedersFirst(stages []*stage) (sorted []*stage) {
	for left := slices.Clone(stages); len(left) > 0; {
		next := slices.IndexFunc(left, func(s *stage) bool {
			return !slices.ContainsFunc(left, func(other *stage) bool { return other != s && other.feeds(s) })
		})
		next = max(next, 0) // A cycle can start anywhere.
		sorted = append(sorted, left[next])
		left = slices.Delete(left, next, next+1)
	}
	return sorted
}

func (e *Engine) stages() []*stage {
	if stages := e.connected.Load(); stages != nil {
		return *stages
	}
	return nil
}

// stage returns nil if there is none of that name yet.
func (e *Engine) stage(name string) *stage {
	for _, s := range e.stages() {
		if s.Name == name {
			return s
		}
	}
	return nil
}

// Ready reports that every stage has joined its group, and that every task of this process is running.
// A stage that awaits its upgrade counts as ready, or a rollout would never stop the last old instance.
func (e *Engine) Ready() bool {
	stages := e.stages()
	return len(stages) > 0 &&
		!slices.ContainsFunc(stages, func(s *stage) bool { return !s.tasks.joined.Load() && !s.awaitsUpgrade.Load() }) &&
		!slices.ContainsFunc(e.Tasks(), func(t TaskStatus) bool { return t.Phase != Running })
}

// Tasks describes the tasks that this process owns, by stage and number.
func (e *Engine) Tasks() (statuses []TaskStatus) {
	for _, s := range e.stages() {
		for _, t := range s.tasks.all() {
			if t.hasPartition() {
				statuses = append(statuses, t.snapshot())
			}
		}
	}
	return statuses
}

// Troubles lists what holds up each of this process's stages, by the stage's name and oldest first.
func (e *Engine) Troubles() map[string][]trouble.Trouble {
	troubles := map[string][]trouble.Trouble{}
	for _, planned := range e.process.plan.Stages {
		troubles[planned.Name] = planned.Troubles.List()
	}
	return troubles
}

// MemberID returns this process's present id in a stage's group, or nothing.
func (e *Engine) MemberID(stage string) string {
	if s := e.stage(stage); s != nil {
		return s.membership.MemberID()
	}
	return ""
}

// Collector returns the engine's metrics of transactions, restores and local stores.
func (e *Engine) Collector() prometheus.Collector { return e.process.metrics }

// ErrNotRunning means that a task is another instance's, or is not running yet.
var ErrNotRunning = errors.New("the task is not running in this instance")

// Inspect calls read with a view of a running task's store, between two batches. It may see a batch that is
// still committing. read must change nothing and be quick, since the task waits for it.
func (e *Engine) Inspect(ctx context.Context, stage string, number int32, read func(*core.Inspector)) error {
	if s := e.stage(stage); s != nil {
		if t := s.tasks.find(number); t != nil && t.snapshot().Phase == Running {
			return t.ask(ctx, read)
		}
	}
	return ErrNotRunning
}
