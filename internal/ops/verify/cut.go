package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/state"
	"github.com/eosproc/eosproc/txn"
)

// cut is one moment of a stage, between its tasks' transactions.
//
// Outputs do not say which transaction wrote them, so the sinks are measured twice. What was stable before
// the checkpoints were read belongs to them, and all that belongs to them is below the ends seen after.
type cut struct {
	agreed *txn.Agreement
	logs   map[string]txn.Log // the sources and the inbox
	tasks  []*task
	totals core.Totals // of all tasks

	travelling    map[core.Origin]bool // strays that were forwarded, and have not come home
	before, after map[string][]kafka.Bounds
}

// task follows one partition of the changelog.
type task struct {
	read       int64
	checkpoint *txn.Checkpoint
	kept       map[string]core.Kept // by store entry
	past       []*txn.Checkpoint    // those that compaction has left, and ever fewer of them with age
}

func (t *task) remember(c *txn.Checkpoint) {
	t.checkpoint = c
	if n := len(t.past); n > 0 && t.past[n-1].Generation != c.Generation {
		t.past = nil
	}
	if n := len(t.past); n == 0 || c.Time.Sub(t.past[n-1].Time) > time.Since(c.Time)/16+time.Second {
		t.past = append(t.past, c)
	}
}

// unreadAt returns a time at which the task had not yet read a record, or zero.
func (t *task) unreadAt(topic string, offset int64) int64 {
	before := sort.Search(len(t.past), func(i int) bool { return t.past[i].Inputs[topic].Next > offset })
	if before == 0 {
		return 0
	}
	return t.past[before-1].Time.UnixMilli()
}

func (t *task) totals() core.Totals {
	if t.checkpoint == nil {
		return core.Totals{}
	}
	return t.checkpoint.Totals
}

func (t *task) apply(r *kgo.Record) error {
	value, err := state.DecodeRecord(r.Key, r.Value)
	switch {
	case err != nil:
	case !core.KeepsRecord(r.Key):
		var checkpoint *txn.Checkpoint
		if checkpoint, err = txn.CheckpointIn(r.Key, value); checkpoint != nil {
			t.remember(checkpoint)
		}
	case value == nil:
		delete(t.kept, string(r.Key))
	default:
		t.kept[string(r.Key)], err = core.KeptIn(r.Key, value)
	}
	if err != nil {
		return fmt.Errorf("%s/%d at offset %d: %w", r.Topic, r.Partition, r.Offset, err)
	}
	return nil
}

func (c *cut) next(topic string, partition int32) (next int64, recreated bool) {
	var checkpoint *txn.Checkpoint
	if int(partition) < len(c.tasks) {
		checkpoint = c.tasks[partition].checkpoint
	}
	return c.agreed.Next(checkpoint, topic, c.logs[topic], partition)
}

// cutAttempts bounds the search for a moment at which no stray is home before it was sent.
const cutAttempts = 20

func (a *audit) fixCut(ctx context.Context) (err error) {
	c := &a.cut
	if c.agreed, err = a.stored.Agreement(ctx); err != nil {
		return err
	}
	if err := a.stored.Fits(c.agreed); err != nil {
		return err
	}
	if err := a.followChangelog(ctx); err != nil { // the long read, so that the later ones are short
		return err
	}
	for attempt := 1; ; attempt++ {
		consistent, err := a.tryCut(ctx)
		if err != nil {
			return err
		}
		if consistent || attempt == cutAttempts {
			break
		}
	}
	c.after, err = a.settled(ctx, append(a.agreedSinks(), a.rules.DeadLetter.Topic, a.rules.Journal())...)
	return err
}

// agreedSinks lists the sink topics that the stage has run with.
func (a *audit) agreedSinks() (topics []string) {
	for _, sink := range a.rules.AllSinks() {
		if a.cut.agreed.Sinks[sink.Topic] > 0 && !slices.Contains(topics, sink.Topic) {
			topics = append(topics, sink.Topic)
		}
	}
	return topics
}

func (a *audit) tryCut(ctx context.Context) (consistent bool, err error) {
	c := &a.cut
	if c.logs, err = a.stored.Inputs(ctx); err != nil {
		return false, err
	}
	if c.before, err = kafka.ListBounds(ctx, a.client, a.agreedSinks()...); err != nil {
		return false, err
	}
	if err := a.followChangelog(ctx); err != nil {
		return false, err
	}
	c.totals = core.Totals{}
	for _, t := range c.tasks {
		if t.checkpoint != nil && t.checkpoint.Generation != c.agreed.Generation {
			return false, errors.New("the stage was reset, and has not run since: run it, and then verify")
		}
		addTotals(&c.totals, t.totals())
	}
	if err := a.readInbox(ctx); err != nil {
		return false, err
	}
	// This also fails if a home has meanwhile deleted strays that were on their way.
	return c.totals.Forwarded == c.totals.Received+int64(len(c.travelling)), nil
}

func (a *audit) followChangelog(ctx context.Context) error {
	c, changelog := &a.cut, a.rules.Changelog()
	bounds, err := a.settled(ctx, changelog)
	if err != nil {
		return err
	}
	var unread []kafka.Range
	for p, b := range bounds[changelog] {
		if p == len(c.tasks) {
			c.tasks = append(c.tasks, &task{read: b.Start, kept: map[string]core.Kept{}})
		}
		// With one writer, the last stable offset is between two transactions.
		unread = append(unread, kafka.Range{Topic: changelog, Partition: int32(p), From: c.tasks[p].read, To: b.Stable})
		c.tasks[p].read = b.Stable
	}
	return a.read(ctx, "changelog", unread, func(r *kgo.Record) error {
		a.producers[r.ProducerID] = true
		return c.tasks[r.Partition].apply(r)
	})
}

func (a *audit) readInbox(ctx context.Context) error {
	c, inbox := &a.cut, a.rules.Inbox()
	bounds, err := a.settled(ctx, inbox)
	if err != nil {
		return err
	}
	unread := whole(inbox, bounds[inbox])
	for i, r := range unread {
		next, _ := c.next(inbox, r.Partition)
		unread[i].From = max(r.From, next)
	}
	c.travelling = map[core.Origin]bool{}
	return a.read(ctx, "inbox", unread, func(r *kgo.Record) error {
		if origin, isStray := core.StrayOrigin(r.Value); isStray {
			if next, _ := c.next(origin.Topic, origin.Partition); origin.Offset < next {
				c.travelling[origin] = true
			}
		}
		return nil
	})
}

// settlePatience covers a dead instance's transaction: its timeout, and the broker's next look at it.
const settlePatience = 45 * time.Second

// settled returns the topics' present ends, once every transaction below them is over.
func (a *audit) settled(ctx context.Context, topics ...string) (map[string][]kafka.Bounds, error) {
	bounds, err := kafka.ListBounds(ctx, a.client, topics...)
	for deadline := time.Now().Add(settlePatience); err == nil; {
		open, isOpen := firstUnsettled(bounds)
		if !isOpen {
			return bounds, nil
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("a transaction stays open at %s, and hides what follows: run `eosproc doctor`", open)
		}
		time.Sleep(10 * time.Millisecond)
		var now map[string][]kafka.Bounds
		now, err = kafka.ListBounds(ctx, a.client, topics...)
		for topic, partitions := range now {
			for p := range min(len(partitions), len(bounds[topic])) {
				bounds[topic][p].Stable = partitions[p].Stable
			}
		}
	}
	return nil, err
}

func firstUnsettled(bounds map[string][]kafka.Bounds) (core.Origin, bool) {
	for topic, partitions := range bounds {
		for p, b := range partitions {
			if b.Stable < b.End {
				return core.Origin{Topic: topic, Partition: int32(p), Offset: b.Stable}, true
			}
		}
	}
	return core.Origin{}, false
}
