package txn

import (
	"cmp"
	"context"
	"time"

	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/state"
)

// setting is what a session takes from the description of the topics. A change ends the session.
type setting struct {
	layout core.Layout
	ids    map[string]TopicID // of the topics that the task reads
}

func (t *task) settingIn(ts *topics) setting {
	s := t.stage
	set := setting{
		layout: core.Layout{Task: t.number, Homes: s.agreed.Homes, Topics: map[string]core.Topic{}},
		ids:    map[string]TopicID{},
	}
	for _, name := range s.rules.Written() {
		set.layout.Topics[name] = core.Topic{Partitions: 1, MaxBytes: ts.byName[name].maxBytes() - framing}
	}
	spread := func(name string, partitions int32, freshness core.Freshness) {
		set.layout.Topics[name] = core.Topic{Partitions: partitions, MaxBytes: set.layout.Topics[name].MaxBytes, Freshness: freshness}
	}
	spread(s.rules.DeadLetter.Topic, ts.byName[s.rules.DeadLetter.Topic].partitions, core.Freshness{}) // a letter has the time of its writing
	for _, sink := range s.rules.AllSinks() {
		spread(sink.Topic, s.sinkPartitions(sink), t.freshnessOf(ts.byName[sink.Topic]))
	}
	set.layout.Growths = s.growths(ts)
	set.layout.Withheld = s.agreed.Withheld.layout(ts)
	for _, source := range s.plan.Sources {
		if t.number < ts.byName[source].partitions {
			set.ids[source] = ts.byName[source].id
			set.layout.Reread = append(set.layout.Reread, s.agreed.rereadBy(t.number, source, set.ids[source])...)
			set.layout.Format1 = append(set.layout.Format1, s.agreed.Format1(t.number, source, set.ids[source])...)
		}
	}
	set.layout.BeganInFormat1, set.layout.FirstLatest = s.agreed.history.firstFormat == 1, s.agreed.firstLatest(s.rules)
	set.layout.SeveralSources = len(s.plan.Sources) > 1
	if t.number < s.agreed.Homes {
		set.ids[s.rules.Inbox()] = ts.byName[s.rules.Inbox()].id
	}
	return set
}

// enter is the one way in: fence, restore, check, confirm, seek.
func (s *session) enter(ctx context.Context) error {
	s.setPhase(Fencing)
	if err := s.awaitPartition(ctx); err != nil {
		return err
	}
	ts := s.stage.topics.Load()
	s.setting = s.settingIn(ts)
	barrier, err := s.fence(ctx)
	if err != nil {
		return err
	}
	s.update(func(status *TaskStatus) { status.Phase, status.RestoreLeft = Restoring, barrier }) // until the store tells better
	replayed, err := s.restore(ctx, ts, barrier)
	if err == nil {
		err = s.resume(ctx, ts)
	}
	if err != nil {
		return s.unlessFenced(err)
	}
	if err := s.stage.confirmMember(ctx); err != nil {
		return err
	}
	// This also makes the first checkpoint, and repairs group offsets that have expired.
	if err := s.commitNow(); err != nil {
		return err
	}
	s.inputs.start(s.producer.client)
	s.setPhase(Running)
	s.log.Info("task running", "replayed", replayed)
	return nil
}

// awaitPartition returns once a source has the task's partition. The group may see a source grow before
// the stage does, and an inbox that someone made too wide has partitions to spare.
func (t *task) awaitPartition(ctx context.Context) error {
	if t.hasPartition() {
		return nil
	}
	err := t.stage.refresh(ctx)
	for ; err == nil && !t.hasPartition(); err = ctx.Err() {
		select {
		case <-t.changed:
		case <-ctx.Done():
		}
	}
	return err
}

func (t *task) hasPartition() bool { return t.number < t.stage.taskCount(t.stage.topics.Load()) }

// fence ends every earlier owner's right to commit, and returns the offset of a barrier record, below
// which the changelog is now final. The last stable offset could hide committed state, and the log's
// last marker may be cleaned away; a record of our own is the one end that a reader is sure to meet.
func (s *session) fence(ctx context.Context) (barrier int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*TransactionTimeout)
	defer cancel()
	if err := s.stage.confirmMember(ctx); err != nil {
		return 0, err
	}
	if s.producer, err = newProducer(ctx, s.task, s.setting.layout, s.inputs.options()...); err != nil {
		return 0, err
	}
	return s.producer.commitBarrier(s.aborted)
}

// unlessFenced lets a fatal finding stand only if this session still holds the epoch. A zombie sees
// all sorts of damage that is only its successor's progress.
func (s *session) unlessFenced(err error) error {
	if _, fatal := classify(err, s.stage.rules.ID); !fatal {
		return err
	}
	_, barrierErr := s.producer.commitBarrier(s.aborted)
	return cmp.Or(barrierErr, err)
}

func (s *session) openStore(ts *topics) (err error) {
	changelog := ts.byName[s.stage.rules.Changelog()]
	// Half, as the clocks of this machine and the brokers may differ.
	maxAge := max(time.Duration(min(changelog.number(configDeleteRetention), 1<<40))*time.Millisecond/2, time.Millisecond)
	s.store, err = s.stage.engine.dir.Open(s.stage.rules.ID, s.number, state.Identity{Cluster: ts.cluster, Changelog: changelog.id, Partition: s.number}, maxAge)
	return err
}
