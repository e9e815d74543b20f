package txn

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/state"
)

// A release that wrote format 1 would dead-letter this one's inbox records, and drop fields of its
// checkpoints. So the two never run a stage together. An instance that finds a format 1 stage stays out
// of its group, and upgrades it in four steps:
//
//  1. It waits until the group is empty. Any member is the earlier release, which keeps the stage going.
//  2. It repeats the agreement as format 2. The earlier release reads that as it starts, and stops.
//  3. It fences each task, and commits the task's checkpoint again as format 2. An instance that was
//     frozen, or that read the journal before step 2 and joins only now, can commit only after fencing
//     and restoring in its turn. It then meets that checkpoint, and stops before it reads any input.
//  4. It writes the upgrade record, with what it learned while no task could run.
//
// Safety rests on step 3 alone, as an empty group proves nothing about a moment later. Every step can be
// repeated, and the first upgrade record wins, so instances may crash or do all this at the same time.

const upgradePoll = 500 * time.Millisecond

// upgrade returns once the stage is in the present format and set up, or with an error that needs a person.
func (s *stage) upgrade(ctx context.Context) error {
	u := upgrader{Stored: &Stored{s}}
	for {
		done, err := u.try(ctx)
		if done {
			s.awaitsUpgrade.Store(false)
			return s.setUp(ctx)
		}
		if _, fatal := classify(err, s.rules.ID); fatal {
			return err
		}
		if !isFenced(err) { // which only means that another instance is upgrading too
			s.report(ctx, "the upgrade", err)
		}
		// The jitter keeps two instances from fencing each other again and again.
		if err := sleep(ctx, upgradePoll/2+rand.N(upgradePoll)); err != nil {
			return err
		}
	}
}

// upgrader is one instance's attempt to upgrade a stage.
type upgrader struct {
	*Stored
	journal    *agreement // as it was when it ended at journalEnd
	journalEnd int64
	waitsFor   []string // the hosts that the log last named
}

func (u *upgrader) try(ctx context.Context) (done bool, err error) {
	if err := u.followJournal(ctx); err != nil || !u.journal.NeedsUpgrade() {
		return err == nil, err
	}
	cluster, journal := u.engine.plan.Cluster, u.rules.Journal()
	if !u.journal.UpgradeBegan() {
		if left, err := u.earlierReleaseLeft(ctx); !left {
			return false, err
		}
		repeated := *u.journal
		repeated.Format = format
		if err := writeJournal(ctx, cluster, journal, agreementKey, &repeated); err != nil {
			return false, err
		}
	}
	u.log.Info("upgrading the stage, as no instance of the earlier release is left", "format", format)
	ts, err := u.provide(ctx, false)
	if err != nil {
		return false, err
	}
	if err := u.raiseCheckpoints(ctx, ts); err != nil {
		return false, err
	}
	result := upgradeRecord{Format: format}
	if result.MayHaveRead, err = u.sourcesSoFar(ctx); err != nil {
		return false, err
	}
	if result.Spellings, err = u.findSpellings(ctx); err != nil {
		return false, err
	}
	if err := writeJournal(ctx, cluster, journal, upgradeKey, result); err != nil {
		return false, err
	}
	u.log.Info("the stage was upgraded", "format", format)
	return true, nil
}

// followJournal reads the journal again if it has grown.
func (u *upgrader) followJournal(ctx context.Context) error {
	name := u.rules.Journal()
	end, err := listOffset(ctx, u.engine.client, name, 0, logEnd)
	if err != nil || u.journal != nil && end == u.journalEnd {
		return err
	}
	agreed, err := readAgreement(ctx, u.engine.plan.Cluster, name)
	if err != nil {
		return err
	}
	if agreed == nil {
		return lostJournal(name)
	}
	u.journal, u.journalEnd = agreed, end
	return nil
}

func (u *upgrader) earlierReleaseLeft(ctx context.Context) (bool, error) {
	members, err := u.members(ctx)
	if err != nil {
		return false, err
	}
	var hosts []string
	for _, m := range members {
		hosts = append(hosts, m.Host)
	}
	if slices.Sort(hosts); len(hosts) > 0 && !slices.Equal(hosts, u.waitsFor) {
		u.log.Info("waiting to upgrade the stage: instances of the earlier release still run it, and this one takes over when the last has stopped",
			"instances", len(hosts), "hosts", hosts)
	}
	u.waitsFor = hosts
	return len(hosts) == 0, nil
}

func (u *upgrader) raiseCheckpoints(ctx context.Context, ts *topics) error {
	before, err := u.Checkpoints(ctx)
	if err != nil {
		return err
	}
	var tasks errgroup.Group // one failure must not cut short the others' transactions
	tasks.SetLimit(8)
	for _, number := range rand.Perm(int(ts.byName[u.rules.Changelog()].partitions)) {
		if c := before[int32(number)]; c == nil || c.Format < format {
			tasks.Go(func() error { return u.raiseCheckpoint(ctx, int32(number), ts.byName[u.rules.Journal()].id) })
		}
	}
	return tasks.Wait()
}

// raiseCheckpoint takes the way in as far as the checkpoint, so its commit is a link of the task's chain.
func (u *upgrader) raiseCheckpoint(ctx context.Context, number int32, journal TopicID) error {
	ctx, cancel := context.WithTimeout(ctx, 6*TransactionTimeout)
	defer cancel()
	t := &task{stage: u.stage, number: number}
	p, err := newProducer(ctx, t, t.settingIn(u.topics.Load()).layout)
	if err != nil {
		return err
	}
	defer p.client.Close()
	barrier, err := p.commitBarrier(ctx)
	if err != nil {
		return err
	}
	start, err := listOffset(ctx, p.client, p.changelog, number, logStart)
	if err != nil {
		return err
	}
	c, err := u.lastCheckpoint(ctx, number, offsets.Range{Topic: p.changelog, Partition: number, From: start, To: barrier + 1})
	if err != nil {
		return err
	}
	if c = cmp.Or(c, &checkpoint{Journal: journal, Inputs: map[string]position{}}); c.Format == format {
		return nil // another instance was quicker
	}
	c.Format = format
	encoded, err := json.Marshal(c)
	if err != nil {
		return err
	}
	raised := &record.Record{Topic: p.changelog, Partition: number, Key: checkpointKey, Value: state.EncodeValue(encoded), Timestamp: time.Now().UnixMilli()}
	_, err = p.commit(ctx, slices.Values([]*record.Record{raised}), nil)
	return err
}

// sourcesSoFar returns all that the stage's sources hold now. It includes those that the topology lacks
// for the moment, since they may come back, unless they are gone or this user may no longer see them.
func (u *upgrader) sourcesSoFar(ctx context.Context) (spans []readSpan, err error) {
	for source := range u.journal.Starts {
		if source == u.rules.Inbox() {
			continue
		}
		held, err := u.wholeTopic(ctx, source)
		gone := errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.TopicAuthorizationFailed)
		if err != nil && (!gone || slices.Contains(u.plan.Sources, source)) {
			return nil, err
		}
		spans = append(spans, held...)
	}
	return spans, nil
}

func (u *upgrader) wholeTopic(ctx context.Context, topic string) (spans []readSpan, err error) {
	found, err := describeLeaders(ctx, u.engine.client, []string{topic})
	if err != nil {
		return nil, err
	}
	if len(found.epochs[topic]) == 0 {
		return nil, fmt.Errorf("describing topic %s: %w", topic, kerr.UnknownTopicOrPartition)
	}
	listed, err := u.engine.admin.ListEndOffsets(ctx, topic)
	ends, err := byPartition(topic, listed, err)
	for p, end := range ends {
		if end > 0 {
			spans = append(spans, readSpan{Topic: topic, ID: found.ids[topic], Partition: int32(p), To: end})
		}
	}
	return spans, err
}

// MustBeUpgraded fails if the stage's tasks may be run by a release that would misread this one's commands.
func (s *Stored) MustBeUpgraded(ctx context.Context) error {
	agreed, err := s.Agreement(ctx)
	if err == nil && agreed.NeedsUpgrade() {
		return fmt.Errorf("nothing was sent, as stage %s is still in format 1, and the release that wrote it would misread the command: "+
			"send it with that release, or first replace every instance with this one", s.plan.Name)
	}
	return err
}
