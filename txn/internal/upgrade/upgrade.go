// Package upgrade takes a stage from stored format 1 to format 2.
//
// A release that wrote format 1 would dead-letter this one's inbox records, and drop fields of its
// checkpoints. So the two never run a stage together. An instance that finds a format 1 stage stays out
// of its group, and upgrades it in four steps:
//
//  1. It waits until the group is empty. Any member is the earlier release, which keeps the stage going.
//  2. It repeats the agreement as format 2. The earlier release reads that as it starts, and stops.
//  3. It fences each task, and commits the task's checkpoint again as format 2. An instance that was
//     frozen, or that read the journal before step 2 and joins only now, can commit only after it has fenced
//     and restored as well. It then meets that checkpoint, and stops before it reads any input.
//  4. It writes the upgrade record, with what it learned while no task could run.
//
// Safety rests on step 3 alone, as an empty group proves nothing about a moment later. Every step can be
// repeated, and the first upgrade record wins, so instances may crash or do all this at the same time.
package upgrade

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

	"github.com/eosproc/eosproc/internal/fault"
	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/state"
	"github.com/eosproc/eosproc/txn/brokers"
	"github.com/eosproc/eosproc/txn/changelog"
	"github.com/eosproc/eosproc/txn/checkpoint"
	"github.com/eosproc/eosproc/txn/commit"
	"github.com/eosproc/eosproc/txn/group"
	"github.com/eosproc/eosproc/txn/internal/wait"
	"github.com/eosproc/eosproc/txn/journal"
	"github.com/eosproc/eosproc/txn/limits"
	"github.com/eosproc/eosproc/txn/link"
	"github.com/eosproc/eosproc/txn/spellings"
	"github.com/eosproc/eosproc/txn/topics"
)

const pollInterval = 500 * time.Millisecond

// Upgrader is one instance's attempt to upgrade a stage.
type Upgrader struct {
	Stage    *link.Stage
	Provider *topics.Provider
	// Dir holds the survey of the stored keys while it runs.
	Dir *state.Dir
	// Retried is as in commit.Config.
	Retried func()

	// agreed is the journal as it was when it ended at journalEnd.
	agreed     *journal.Agreement
	journalEnd int64
	// awaited holds the hosts that the log last named.
	awaited []string
}

// Run returns once the stage is in the present format, or with a fatal error, or when ctx ends. It gives
// other errors to report, and tries again.
func (u *Upgrader) Run(ctx context.Context, report func(error)) error {
	for {
		done, err := u.try(ctx)
		if done || fault.Of(err).Stops() {
			return err
		}
		if !commit.IsFenced(err) { // That only means that another instance is upgrading too.
			report(err)
		}
		// The jitter keeps two instances from fencing each other again and again.
		if err := wait.Sleep(ctx, pollInterval/2+rand.N(pollInterval)); err != nil {
			return err
		}
	}
}

func (u *Upgrader) try(ctx context.Context) (done bool, err error) {
	if err := u.followJournal(ctx); err != nil || !u.agreed.NeedsUpgrade() {
		return err == nil, err
	}
	if !u.agreed.UpgradeBegan() {
		if empty, err := u.groupIsEmpty(ctx); !empty {
			return false, err
		}
		if err := u.repeatAgreement(ctx); err != nil {
			return false, err
		}
	}
	u.Stage.Log.Info("upgrading the stage, as no instance of the earlier release is left", "format", journal.Format)
	if err := u.raiseCheckpoints(ctx); err != nil {
		return false, err
	}
	if err := u.writeRecord(ctx); err != nil {
		return false, err
	}
	u.Stage.Log.Info("the stage was upgraded", "format", journal.Format)
	return true, nil
}

// followJournal reads the journal again if it has grown.
func (u *Upgrader) followJournal(ctx context.Context) error {
	end, err := journal.End(ctx, u.Stage)
	if err != nil || u.agreed != nil && end == u.journalEnd {
		return err
	}
	agreed, err := journal.ReadAndSummarize(ctx, u.Stage)
	if err != nil {
		return err
	}
	if agreed == nil {
		return journal.Lost(u.Stage)
	}
	u.agreed, u.journalEnd = agreed, end
	return nil
}

// groupIsEmpty is step 1.
func (u *Upgrader) groupIsEmpty(ctx context.Context) (bool, error) {
	members, err := group.Members(ctx, u.Stage)
	if err != nil {
		return false, err
	}
	var hosts []string
	for _, m := range members {
		hosts = append(hosts, m.Host)
	}
	if slices.Sort(hosts); len(hosts) > 0 && !slices.Equal(hosts, u.awaited) {
		u.Stage.Log.Info("waiting to upgrade the stage: instances of the earlier release still run it, and this one takes over when the last has stopped",
			"instances", len(hosts), "hosts", hosts)
	}
	u.awaited = hosts
	return len(hosts) == 0, nil
}

// repeatAgreement is step 2.
func (u *Upgrader) repeatAgreement(ctx context.Context) error {
	repeated := *u.agreed
	repeated.Format = journal.Format
	return journal.Append(ctx, u.Stage, journal.AgreementKey, &repeated)
}

// raiseCheckpoints is step 3. It takes the tasks in a random sequence, so that two instances seldom meet.
func (u *Upgrader) raiseCheckpoints(ctx context.Context) error {
	described, err := u.Provider.Maintain(ctx)
	if err != nil {
		return err
	}
	before, err := changelog.Checkpoints(ctx, u.Stage)
	if err != nil {
		return err
	}
	set := brokers.New(u.Stage)
	defer set.Close()
	set.Learn(described)
	var tasks errgroup.Group // It has no context, since one failure must not cut short the others' transactions.
	tasks.SetLimit(8)
	for _, task := range rand.Perm(int(described.Topics[u.Stage.Rules.Changelog()].Partitions)) {
		if c := before[int32(task)]; c == nil || c.Format < journal.Format {
			tasks.Go(func() error { return u.raiseCheckpoint(ctx, set, int32(task), described) })
		}
	}
	return tasks.Wait()
}

// raiseCheckpoint fences, commits a barrier and reads up to it, as a task does. So its commit is a link of the task's chain.
func (u *Upgrader) raiseCheckpoint(ctx context.Context, set *brokers.Set, task int32, described *topics.Description) error {
	ctx, cancel := context.WithTimeout(ctx, 6*limits.TransactionTimeout)
	defer cancel()
	producer, err := commit.NewProducer(ctx, commit.Config{Stage: u.Stage, Brokers: set, Task: task, Topics: described, Retried: u.Retried})
	if err != nil {
		return err
	}
	c, err := u.finalCheckpoint(ctx, task, producer)
	if err != nil {
		return err
	}
	if c = cmp.Or(c, checkpoint.New(described.Topics[u.Stage.Rules.Journal()].ID)); c.Format == journal.Format {
		return nil // Another instance was quicker.
	}
	c.Format = journal.Format
	encoded, err := json.Marshal(c)
	if err != nil {
		return err
	}
	_, err = producer.CommitChange(ctx, checkpoint.Key, state.EncodeValue(encoded))
	return err
}

func (u *Upgrader) finalCheckpoint(ctx context.Context, task int32, producer *commit.Producer) (*checkpoint.Checkpoint, error) {
	barrier, err := producer.CommitBarrier(ctx)
	if err != nil {
		return nil, err
	}
	whole := offsets.Range{Topic: u.Stage.Rules.Changelog(), Partition: task, To: barrier + 1}
	if whole.From, err = kafka.ListOffset(ctx, u.Stage.Client, whole.Topic, task, kafka.LogStart); err != nil {
		return nil, err
	}
	return changelog.LastCheckpoint(ctx, u.Stage, whole)
}

// writeRecord is step 4.
func (u *Upgrader) writeRecord(ctx context.Context) (err error) {
	result := journal.Upgrade{Format: journal.Format}
	if result.MayHaveRead, err = u.sourcesSoFar(ctx); err != nil {
		return err
	}
	if result.Spellings, err = spellings.Survey(ctx, u.Stage, u.agreed, u.Dir); err != nil {
		return err
	}
	return journal.Append(ctx, u.Stage, journal.UpgradeKey, result)
}

// sourcesSoFar returns all that the stage's sources hold now. It includes those that the topology lacks
// for the moment, since they may come back, unless they are gone or this user may no longer see them.
func (u *Upgrader) sourcesSoFar(ctx context.Context) (ranges []offsets.Range, err error) {
	for source := range u.agreed.Starts {
		if source == u.Stage.Rules.Inbox() {
			continue
		}
		held, err := u.wholeTopic(ctx, source)
		gone := errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.TopicAuthorizationFailed)
		if err != nil && (!gone || slices.Contains(u.Stage.Sources, source)) {
			return nil, err
		}
		ranges = append(ranges, held...)
	}
	return ranges, nil
}

func (u *Upgrader) wholeTopic(ctx context.Context, topic string) (ranges []offsets.Range, err error) {
	found, err := topics.DescribeLeaders(ctx, u.Stage.Client, topic)
	if err != nil {
		return nil, err
	}
	if !found.Has(topic) {
		return nil, fmt.Errorf("describing topic %s: %w", topic, kerr.UnknownTopicOrPartition)
	}
	listed, err := u.Stage.Admin.ListEndOffsets(ctx, topic)
	ends, err := kafka.ByPartition(topic, listed, err)
	for p, end := range ends {
		if end > 0 {
			ranges = append(ranges, offsets.Range{Topic: topic, ID: found.Topics[topic].ID, Partition: int32(p), To: end})
		}
	}
	return ranges, err
}
