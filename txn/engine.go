// Package txn runs stages on Kafka: the group, each task's life cycle, restore and transactions.
//
// Each task has one transactional client, and commits a batch's outputs, changelog records, checkpoint
// and group offsets in one transaction. Whoever holds a task's current producer epoch read the changelog
// after getting it, and nobody else can commit. So commits form one chain, whatever the group believes.
package txn

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/state"
	"github.com/eosproc/eosproc/topology/plan"
)

// Engine runs a plan's stages, once.
type Engine struct {
	// Stores configures the local stores. New fills it in from the plan; it may be changed until Run.
	Stores state.Options

	plan    *plan.Plan
	log     *slog.Logger
	stages  []*stage
	memory  *memory
	pacer   pacer
	metrics *metrics

	// Set by Run before any stage starts.
	client *kgo.Client // for everything but the group and the tasks' own work
	admin  *kadm.Client
	dir    *state.Dir
	stop   context.CancelCauseFunc
}

// New prepares an engine. It does no I/O.
func New(p *plan.Plan, log *slog.Logger) *Engine {
	e := &Engine{plan: p, log: log, memory: newMemory(p.Memory), metrics: newMetrics()}
	e.Stores = state.Options{Memory: e.memory.stores(), Logger: log}
	for _, planned := range p.Stages {
		e.stages = append(e.stages, newStage(e, planned))
	}
	return e
}

// Run works until ctx ends, then commits, leaves the groups and returns nil. It returns early only with
// an error that a retry cannot cure.
func (e *Engine) Run(ctx context.Context) (err error) {
	if e.dir, err = state.OpenDir(e.plan.StateDir, e.Stores); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, e.dir.Close()) }()
	e.metrics.dir.Store(e.dir)

	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	e.stop = stop
	if err := e.connectAndRun(running); err != nil && ctx.Err() == nil {
		return err
	}
	if cause, ok := errors.AsType[*fatalError](context.Cause(running)); ok {
		return cause
	}
	return nil
}

func (e *Engine) connectAndRun(ctx context.Context) (err error) {
	if e.client, err = kafka.Connect(ctx, e.plan.Cluster); err != nil {
		return err
	}
	defer e.client.Close()
	e.admin = kadm.NewClient(e.client)
	for _, s := range inFeedingOrder(e.stages) {
		if err := s.setUp(ctx); err != nil {
			return s.named(err)
		}
	}
	var wg sync.WaitGroup
	for _, s := range e.stages {
		wg.Go(func() { s.run(ctx) })
	}
	wg.Wait()
	return nil
}

// inFeedingOrder puts a stage after those that write, and so may create, its sources.
func inFeedingOrder(stages []*stage) (ordered []*stage) {
	for left := slices.Clone(stages); len(left) > 0; {
		next := slices.IndexFunc(left, func(s *stage) bool {
			return !slices.ContainsFunc(left, func(other *stage) bool { return other != s && other.feeds(s) })
		})
		next = max(next, 0) // a cycle can start anywhere
		ordered = append(ordered, left[next])
		left = slices.Delete(left, next, next+1)
	}
	return ordered
}

// Ready reports that every stage has joined its group, and that every task of this process is running.
// A stage that awaits its upgrade counts as ready, or a rollout would never stop the last old instance.
func (e *Engine) Ready() bool {
	return !slices.ContainsFunc(e.stages, func(s *stage) bool { return !s.joined.Load() && !s.awaitsUpgrade.Load() }) &&
		!slices.ContainsFunc(e.Tasks(), func(t TaskStatus) bool { return t.Phase != Running })
}

// Tasks describes the tasks that this process owns, by stage and number.
func (e *Engine) Tasks() (statuses []TaskStatus) {
	for _, s := range e.stages {
		for _, t := range s.ownedTasks() {
			if t.hasPartition() {
				statuses = append(statuses, t.snapshot())
			}
		}
	}
	return statuses
}
