package txn

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/topology/plan"
)

const (
	watchInterval = 2 * time.Second
	trimInterval  = 10 * time.Second
)

// stage runs one stage's share of tasks in this process.
type stage struct {
	engine  *Engine
	plan    *plan.Stage
	rules   *core.Rules
	log     *slog.Logger
	metrics stageMetrics

	// Set by setUp, before any task starts.
	agreed    *agreement
	spellings loadedSpellings

	topics atomic.Pointer[topics]
	group  atomic.Pointer[kgo.Client]
	joined atomic.Bool
	hold   atomic.Pointer[Hold]
	// awaitsUpgrade is set while the stage is in an earlier format, and this process stays out of its group.
	awaitsUpgrade atomic.Bool

	refreshing   chan struct{} // a lock that a stopping task need not wait for
	missingSince map[string]time.Time

	stragglers stragglers
	widths     *sourceWidths

	mu    sync.Mutex
	tasks map[int32]*task
}

func newStage(e *Engine, planned *plan.Stage) *stage {
	return &stage{
		engine: e, plan: planned, rules: planned.Rules, log: e.log.With("stage", planned.Name), metrics: e.metrics.of(planned.Name),
		refreshing: make(chan struct{}, 1), missingSince: map[string]time.Time{}, tasks: map[int32]*task{}, widths: newSourceWidths(),
	}
}

func (s *stage) feeds(other *stage) bool {
	return slices.ContainsFunc(s.rules.Written(), func(topic string) bool { return slices.Contains(other.plan.Sources, topic) })
}

func (s *stage) named(err error) error {
	err, _ = classify(err, s.rules.ID)
	return &fatalError{fmt.Errorf("stage %s: %w", s.plan.Name, err)}
}

// report stops the process for a fatal error, and logs any other.
func (s *stage) report(ctx context.Context, doing string, err error) {
	if _, fatal := classify(err, s.rules.ID); fatal {
		s.engine.stop(s.named(err))
	} else if err != nil && ctx.Err() == nil {
		s.log.Warn(doing+" failed and will be tried again", "error", err)
	}
}

func (s *stage) ownedTasks() []*task {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.tasks), func(a, b *task) int { return cmp.Compare(a.number, b.number) })
}

// run keeps the stage in its group, and its view of the topics current, until ctx ends.
func (s *stage) run(ctx context.Context) {
	for s.awaitsUpgrade.Load() {
		if err := s.upgrade(ctx); err != nil {
			if ctx.Err() == nil {
				s.engine.stop(s.named(err))
			}
			return
		}
	}
	group, err := s.join(ctx)
	if err != nil {
		s.engine.stop(s.named(err))
		return
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { s.watchClock(ctx) })
	defer s.leave(group)
	var whole assignment // the last that is known to hold every task
	trimmed, lastTrim := map[int32]int64{}, time.Now()
	for sleep(ctx, watchInterval) == nil {
		s.report(ctx, "describing the topics", s.refresh(ctx))
		s.measureLag(ctx)
		_, generation := group.GroupMetadata()
		if now := (assignment{generation, s.taskCount(s.topics.Load())}); now != whole && s.assignsAll(ctx, group, now.tasks) {
			whole = now
		}
		if time.Since(lastTrim) >= trimInterval {
			lastTrim = time.Now()
			if err := s.trimInbox(ctx, trimmed); err != nil && ctx.Err() == nil {
				s.log.Warn("the inbox could not be trimmed, and grows until it can", "error", err)
			}
		}
	}
}

// refresh describes the topics again, and tells the tasks.
func (s *stage) refresh(ctx context.Context) error {
	select {
	case s.refreshing <- struct{}{}:
		defer func() { <-s.refreshing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	ts, err := s.provide(ctx, false)
	if err != nil {
		return err
	}
	before, now := s.taskCount(s.topics.Load()), s.taskCount(ts)
	if now < before && s.sameSources(ts) {
		return nil // from a broker that has not heard of the growth yet
	}
	if now > before {
		s.log.Info("the source grew", "from", before, "to", now, "homes", s.agreed.Homes)
		if group := s.group.Load(); group != nil {
			group.ForceMetadataRefresh() // any member may lead the next rebalance
		}
	}
	return cmp.Or(s.checkSettings(ts), s.publish(ts))
}

func (s *stage) sameSources(ts *topics) bool {
	known := s.topics.Load()
	return !slices.ContainsFunc(s.plan.Sources, func(name string) bool { return ts.byName[name].id != known.byName[name].id })
}

func (s *stage) publish(ts *topics) error {
	if name := s.rules.Changelog(); ts.byName[name].id != s.agreed.Changelog {
		return lostChangelog(name)
	}
	if name, known := s.rules.Journal(), s.topics.Load(); known != nil && ts.byName[name].id != known.byName[name].id {
		return lostJournal(name)
	}
	if count := s.taskCount(ts); count < s.agreed.Homes {
		return fatalf("the stage has %d homes, but its widest source has only %d partitions: it was recreated or replaced. "+
			"Add partitions to it, or start over with `eosproc reset --clear-state`", s.agreed.Homes, count)
	}
	underReplicated := 0
	for _, t := range ts.byName {
		underReplicated += t.underReplicated
	}
	for _, sink := range s.rules.AllSinks() {
		if want, has := s.sinkPartitions(sink), ts.byName[sink.Topic].partitions; has < want {
			return fatalf("the sink %s has %d partitions, but the stage spreads keys over %d: add partitions, or set the sink's `partitions`", sink.Topic, has, want)
		}
	}
	s.metrics.underReplicated.Set(float64(underReplicated))
	s.topics.Store(ts)
	for _, t := range s.ownedTasks() {
		t.notify()
	}
	return nil
}

// sinkPartitions is the same for all the sinks of one topic, so that a key has one partition there.
func (s *stage) sinkPartitions(sink core.Sink) int32 {
	for _, other := range s.rules.AllSinks() {
		if other.Topic == sink.Topic && other.Partitions > 0 {
			return other.Partitions
		}
	}
	return s.agreed.Sinks[sink.Topic]
}

// trimInbox deletes what this process's homes have committed past, so that it may never expire.
func (s *stage) trimInbox(ctx context.Context, trimmed map[int32]int64) error {
	var below kadm.Offsets
	for _, t := range s.ownedTasks() {
		if next := t.inboxNext.Load(); next > trimmed[t.number] {
			below.AddOffset(s.rules.Inbox(), t.number, next, -1)
		}
	}
	if len(below) == 0 {
		return nil
	}
	deleted, err := s.engine.admin.DeleteRecords(ctx, below)
	if err = cmp.Or(err, deleted.Error()); err == nil {
		below.Each(func(o kadm.Offset) { trimmed[o.Partition] = o.At })
	}
	return err
}
