package txn

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/state"
	"github.com/eosproc/eosproc/topology/plan"
)

// Agreement is what all of a stage's tasks see alike: the homes, the partitioner and the starts.
type Agreement = agreement

// Checkpoint is a task's last commit: its offsets and its counts.
type Checkpoint = checkpoint

// ErrNeverRan means that a stage's journal is missing or empty.
var ErrNeverRan = errors.New("has not run on this cluster yet, or its journal was deleted")

// Stored is a stage as Kafka holds it, seen from outside. Apart from a reset it only reads: it fences
// nobody, joins no group and needs no state folder.
type Stored struct{ *stage }

// NewStored uses client, which must choose partitions manually, and leaves it open.
func NewStored(client *kgo.Client, p *plan.Plan, planned *plan.Stage, log *slog.Logger) *Stored {
	e := &Engine{plan: p, log: log, metrics: newMetrics(), client: client, admin: kadm.NewClient(client)}
	return &Stored{newStage(e, planned)}
}

// Members lists the instances in the stage's group.
func (s *Stored) Members(ctx context.Context) ([]Member, error) { return s.members(ctx) }

// Agreement returns the stage's present agreement. It fails if the changelog is not the agreed one.
func (s *Stored) Agreement(ctx context.Context) (*Agreement, error) {
	ts, agreed, err := s.describe(ctx)
	switch name := s.rules.Changelog(); {
	case err != nil:
		return nil, err
	case agreed == nil:
		return nil, fmt.Errorf("stage %s %w", s.plan.Name, ErrNeverRan)
	case ts.byName[name].id != agreed.Changelog:
		return nil, lostChangelog(name)
	}
	return agreed, nil
}

// describe returns the topics that the stage reads and keeps, and its agreement if it has one.
func (s *Stored) describe(ctx context.Context) (ts *topics, agreed *agreement, err error) {
	names := append(s.plan.InputTopics(), s.rules.Changelog(), s.rules.Journal())
	if ts, err = describeTopics(ctx, s.engine.client, names); err != nil {
		return nil, nil, err
	}
	if _, exists := ts.byName[s.rules.Journal()]; exists {
		agreed, err = readAgreement(ctx, s.engine.plan.Cluster, s.rules.Journal())
	}
	return ts, agreed, err
}

// Log is what a read_committed reader can read of a topic.
type Log struct {
	ID           TopicID
	Starts, Ends []int64 // by partition
	Compacted    bool
}

// Inputs describes the sources and the inbox, leaving out those that do not exist.
func (s *Stored) Inputs(ctx context.Context) (map[string]Log, error) {
	ts, err := describeTopics(ctx, s.engine.client, s.plan.InputTopics())
	if err != nil {
		return nil, err
	}
	logs := map[string]Log{}
	for name, t := range ts.byName {
		log := Log{ID: t.id, Compacted: strings.Contains(t.configs[configCleanup], "compact")}
		listed, err := s.engine.admin.ListStartOffsets(ctx, name)
		if log.Starts, err = byPartition(name, listed, err); err != nil {
			return nil, err
		}
		listed, err = s.engine.admin.ListCommittedOffsets(ctx, name)
		if log.Ends, err = byPartition(name, listed, err); err != nil {
			return nil, err
		}
		both := min(len(log.Starts), len(log.Ends)) // the topic may be growing
		log.Starts, log.Ends = log.Starts[:both], log.Ends[:both]
		logs[name] = log
	}
	return logs, nil
}

// Next returns the offset of an input that a task reads next. c is its checkpoint, or nil. recreated
// reports that the offset belongs to an earlier topic of that name.
func (a *agreement) Next(c *Checkpoint, topic string, log Log, task int32) (next int64, recreated bool) {
	if c != nil && c.Generation >= a.Generation {
		if at, known := c.Inputs[topic]; known {
			return at.Next, at.ID != log.ID
		}
	}
	if starts := a.Starts[topic]; int(task) < len(starts) {
		next = starts[task]
	}
	if next == logStart && int(task) < len(log.Starts) {
		next = log.Starts[task]
	}
	return next, false
}

// Clears reports that the state behind a checkpoint was cleared by a reset that its task has yet to apply.
func (a *agreement) Clears(c *Checkpoint) bool { return c != nil && c.Generation < a.Cleared }

// Changelog returns the committed span of each task's changelog that is not empty.
func (s *Stored) Changelog(ctx context.Context) (map[int32]offsets.Range, error) {
	return kafka.CommittedRanges(ctx, s.engine.client, s.rules.Changelog())
}

// Checkpoints returns the last checkpoint of each task that has one. It reads only the changelog's tails.
func (s *Stored) Checkpoints(ctx context.Context) (map[int32]*Checkpoint, error) {
	spans, err := s.Changelog(ctx)
	if err != nil {
		return nil, err
	}
	tasks := int32(0)
	for task := range spans {
		tasks = max(tasks, task+1)
	}
	found := make([]*Checkpoint, tasks)
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(8)
	for task, span := range spans {
		readers.Go(func() (err error) {
			found[task], err = s.lastCheckpoint(ctx, task, span)
			return err
		})
	}
	err = readers.Wait()
	checkpoints := map[int32]*Checkpoint{}
	for task, c := range found {
		if c != nil {
			checkpoints[int32(task)] = c
		}
	}
	return checkpoints, err
}

// lastCheckpoint looks further back only past aborted transactions and the barriers of failed starts.
func (s *Stored) lastCheckpoint(ctx context.Context, task int32, span offsets.Range) (*Checkpoint, error) {
	for end, reach := span.To, int64(16); end > span.From; end, reach = end-reach, reach*16 {
		var encoded []byte
		err := s.readChangelog(ctx, task, span.Between(end-reach, end), func(_ int64, entry, value []byte) error {
			if bytes.Equal(entry, checkpointKey) {
				encoded = value
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		if encoded != nil {
			return decodeCheckpoint(encoded)
		}
	}
	return nil, nil
}

func (s *Stored) readChangelog(ctx context.Context, task int32, span offsets.Range, each func(offset int64, entry, value []byte) error) error {
	return kafka.ReadRange(ctx, s.engine.plan.Cluster, span, func(r *kgo.Record) error {
		value, err := state.DecodeRecord(r.Key, r.Value)
		if err != nil {
			return fmt.Errorf("%s/%d at offset %d: %w", r.Topic, task, r.Offset, err)
		}
		return each(r.Offset, r.Key, value)
	})
}
