package txn

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/eosproc/eosproc/topology/plan"
)

const setUpPatience = 30 * time.Second

// setUp makes the stage's topics and settles its agreement. For a stage that needs an upgrade it only
// checks, so that a topology that cannot run is refused while the earlier release is still at work.
func (s *stage) setUp(ctx context.Context) error {
	// A new topic's leaders take a moment to learn of it, and a broker may be restarting.
	for deadline := time.Now().Add(setUpPatience); ; {
		err := s.trySetUp(ctx)
		if _, fatal := classify(err, s.rules.ID); err == nil || fatal || time.Now().After(deadline) {
			return err
		}
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

func (s *stage) trySetUp(ctx context.Context) error {
	agreed, err := s.earlierAgreement(ctx)
	if err != nil {
		return err
	}
	ts, err := s.provide(ctx, true)
	if err != nil {
		return err
	}
	if err := s.checkSettings(ts); err != nil {
		return err
	}
	if !s.coveredBy(agreed) && !agreed.NeedsUpgrade() {
		if agreed, err = s.agree(ctx, ts, agreed); err != nil {
			return err
		}
	}
	s.agreed = agreed
	s.awaitsUpgrade.Store(agreed.NeedsUpgrade())
	if err := cmp.Or(s.fits(agreed), s.publish(ts)); err != nil {
		return err
	}
	if err := s.recordSteps(ctx, agreed); err != nil {
		return err
	}
	s.spellings, err = s.loadSpellings(ctx, agreed, s.engine.dir)
	return err
}

// earlierAgreement reads the journal before anything is created, so that a deleted changelog is not
// quietly replaced by an empty one.
func (s *stage) earlierAgreement(ctx context.Context) (*agreement, error) {
	journal, changelog := s.rules.Journal(), s.rules.Changelog()
	ts, err := describeTopics(ctx, s.engine.client, []string{journal})
	if err != nil || len(ts.byName) == 0 {
		return nil, err
	}
	agreed, err := readAgreement(ctx, s.engine.plan.Cluster, journal)
	if err != nil || agreed == nil {
		return nil, err
	}
	for range 10 { // one broker's metadata may lag
		if ts, err = describeTopics(ctx, s.engine.client, []string{changelog}); err != nil || len(ts.byName) > 0 {
			return agreed, err
		}
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
	return nil, lostChangelog(changelog)
}

func lostChangelog(name string) error {
	return fatalf("%s was deleted or recreated, and the stage's state and position with it. The local stores are kept. "+
		"To start over with no state, run `eosproc reset --clear-state`", name)
}

func (s *stage) coveredBy(a *agreement) bool {
	if a == nil {
		return false
	}
	for _, sink := range s.rules.AllSinks() {
		if a.Sinks[sink.Topic] == 0 {
			return false
		}
	}
	return !slices.ContainsFunc(s.plan.Sources, func(source string) bool { return a.Starts[source] == nil })
}

// agree proposes what the journal lacks, and returns whatever won.
func (s *stage) agree(ctx context.Context, ts *topics, earlier *agreement) (*agreement, error) {
	proposal, err := s.propose(ctx, ts, earlier)
	if err != nil {
		return nil, err
	}
	cluster, journal := s.engine.plan.Cluster, s.rules.Journal()
	if err := writeJournal(ctx, cluster, journal, agreementKey, proposal); err != nil {
		return nil, err
	}
	agreed, err := readAgreement(ctx, cluster, journal)
	if err == nil && !s.coveredBy(agreed) {
		err = errors.New("the stage was reset while it started: start it again")
	}
	return agreed, err
}

func (s *stage) propose(ctx context.Context, ts *topics, a *agreement) (_ *agreement, err error) {
	if a == nil {
		a = &agreement{
			Meaning: meaningOf(s.rules), Changelog: ts.byName[s.rules.Changelog()].id,
			Starts: map[string][]int64{}, Sinks: map[string]int32{}, Widths: map[string]int32{},
		}
	}
	a.Format = format
	for _, source := range s.plan.Sources {
		partitions, isNew := ts.byName[source].partitions, a.Starts[source] == nil
		if isNew {
			if a.Starts[source], err = s.startOffsets(ctx, source, partitions, s.plan.Start); err != nil {
				return nil, err
			}
		}
		if isNew || a.Homes == 0 {
			if err := s.findFirstWidth(ctx, a, source, partitions); err != nil {
				return nil, err
			}
		}
	}
	a.Homes = cmp.Or(a.Homes, s.taskCount(ts))
	for _, sink := range s.rules.AllSinks() {
		a.Sinks[sink.Topic] = cmp.Or(a.Sinks[sink.Topic], sink.Partitions, ts.byName[sink.Topic].partitions)
	}
	return a, nil
}

// startOffsets fixes where a source is first read, once for all tasks: resolved at each start instead,
// `latest` would skip what came while a task was down.
func (s *stage) startOffsets(ctx context.Context, source string, partitions int32, start plan.Start) ([]int64, error) {
	admin := s.engine.admin
	switch {
	case start.Latest:
		listed, err := admin.ListCommittedOffsets(ctx, source)
		return byPartition(source, listed, err)
	case !start.Time.IsZero():
		listed, err := admin.ListOffsetsAfterMilli(ctx, start.Time.UnixMilli(), source)
		return byPartition(source, listed, err)
	}
	offsets := slices.Repeat([]int64{logStart}, int(partitions))
	if start.Group == "" {
		return offsets, nil
	}
	return offsets, s.takeOver(ctx, start.Group, source, offsets)
}
