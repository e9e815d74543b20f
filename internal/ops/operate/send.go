package operate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/ops/offline"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/sinks"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/txn/group"
	"github.com/eosproc/eosproc/txn/topics"
)

// SendOptions say how commands are carried out.
type SendOptions struct {
	Force, DryRun bool
	// Timeout ends the waiting for results once none has come for this long.
	Timeout time.Duration
}

// Send carries out the commands, and fills in their outcomes. It moves those that fail their checks to the end.
func (s *Stage) Send(ctx context.Context, commands []Command, options SendOptions) error {
	var refused []Command
	passed, now := commands[:0], time.Now()
	for _, c := range commands {
		c.Force = options.Force
		if c.checkCalls(now); c.Outcome == Refused {
			refused = append(refused, c)
		} else {
			passed = append(passed, c)
		}
	}
	copy(commands[len(passed):], refused)
	switch {
	case options.DryRun && len(passed) == 1 && (passed[0].Value != nil || passed[0].NewKey != ""):
		return s.rehearse(ctx, &passed[0])
	case options.DryRun || len(passed) == 0:
		return nil
	}
	d := delivery{Stage: s, commands: passed, timeout: options.Timeout, idPrefix: rand.Text()[:12] + "-", waits: map[Key]stored.Wait{}}
	return d.run(ctx)
}

// mustBeUpgraded fails if the stage's tasks may be run by a release that would misread this one's commands.
func (s *Stage) mustBeUpgraded(ctx context.Context) error {
	agreed, err := offline.Agreement(ctx, s.stage)
	if err == nil && agreed.NeedsUpgrade() {
		return fmt.Errorf("nothing was sent, as stage %s is still in format 1, and the release that wrote it would misread the command: "+
			"send it with that release, or first replace every instance with this one", s.Name())
	}
	return err
}

// delivery takes commands to their tasks, and finds out what became of them. It has three phases:
//
//  1. It writes the commands to the inbox. From then on they are carried out, whatever happens to this process.
//  2. It reads the journal until each command's audit record has come.
//  3. It asks the tasks about the retried records whose outcome is still uncertain (send_follow.go).
//
// The third phase is needed because an audit record commits before a retried call returns, and because a dead letter
// that it names may be a later record's. Holding the audit record back instead would make a task keep each command
// for as long as a service takes.
type delivery struct {
	*Stage
	commands []Command
	timeout  time.Duration
	// idPrefix tells this delivery's audit records from those of others. A command's id is the prefix and its index.
	idPrefix string

	// waits has the latest news of what each key waits for. A key may have several commands.
	waits map[Key]stored.Wait
	// uncertain lists the tasks that the third phase must ask.
	uncertain []int32
}

func (d *delivery) run(ctx context.Context) error {
	if err := d.mustBeUpgraded(ctx); err != nil {
		return err
	}
	journal, err := d.committedJournal(ctx)
	if err != nil {
		return err
	}
	if err := d.enqueue(ctx); err != nil {
		return err
	}
	if err := d.awaitOutcomes(ctx, journal.To); err != nil {
		return fmt.Errorf("the commands are stored in Kafka and will be carried out, but their results could not be read: %w", err)
	}
	for i := range d.commands {
		if c := &d.commands[i]; c.Key != nil && c.Outcome != Queued {
			if c.Wait = d.waits[*c.Key]; c.Outcome == Done && c.Wait == stored.Parked {
				c.Outcome = KeyParked
			}
		}
	}
	return nil
}

// enqueue uses a client of its own, because a corrected value may need larger batches than the default.
func (d *delivery) enqueue(ctx context.Context) error {
	by, inbox, batchBytes := operator(), d.stage.Rules.Inbox(), 512<<10
	records := make([]*kgo.Record, len(d.commands))
	for i, c := range d.commands {
		sent := c.forInbox()
		sent.ID, sent.By = d.idPrefix+strconv.Itoa(i), by
		records[i] = &kgo.Record{Topic: inbox, Partition: c.task, Value: sent.Encode()}
		batchBytes = max(batchBytes, len(records[i].Value)+1024)
	}
	client, err := kgo.NewClient(slices.Concat(kafka.Options(d.plan.Cluster), producerOptions, []kgo.Opt{kgo.ProducerBatchMaxBytes(int32(batchBytes))})...)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return fmt.Errorf("cannot write the commands to topic %s: %w. It is safe to run this again", inbox, err)
	}
	for i := range d.commands {
		d.commands[i].Outcome = Queued
	}
	return nil
}

// awaitOutcomes does not wait at all if no instance is running.
func (d *delivery) awaitOutcomes(ctx context.Context, journalOffset int64) error {
	members, err := group.Members(ctx, d.stage)
	if err != nil {
		return err
	}
	if len(members) == 0 {
		for i := range d.commands {
			d.commands[i].Detail = "no instance is running"
		}
		return nil
	}
	if err := d.awaitAudits(ctx, journalOffset); err != nil || len(d.uncertain) == 0 {
		return err
	}
	return newFollower(d).follow(ctx)
}

func (d *delivery) awaitAudits(ctx context.Context, from int64) error {
	client, err := kgo.NewClient(append(kafka.Options(d.plan.Cluster),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(250*time.Millisecond), kgo.DisableFetchSessions(),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{d.stage.Rules.Journal(): {0: kgo.NewOffset().At(from)}}),
	)...)
	if err != nil {
		return err
	}
	defer client.Close()
	for left, deadline := len(d.commands), time.Now().Add(d.timeout); left > 0; {
		waiting, cancel := context.WithDeadline(ctx, deadline)
		fetches := client.PollFetches(waiting)
		cancel()
		for r := range fetches.RecordsAll() {
			if audit := stored.AuditIn(r.Key, r.Value); audit != nil && d.settle(*audit) {
				left, deadline = left-1, time.Now().Add(d.timeout)
			}
		}
		if err := fetches.Err(); errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

// settle reports whether the audit record is the first for one of the delivery's commands.
func (d *delivery) settle(audit stored.Audit) bool {
	number, ours := strings.CutPrefix(audit.Command.ID, d.idPrefix)
	i, err := strconv.Atoi(number)
	if !ours || err != nil || i < 0 || i >= len(d.commands) || d.commands[i].Outcome != Queued {
		return false
	}
	c := &d.commands[i]
	if c.Key != nil {
		d.waits[*c.Key] = audit.Wait
	}
	if c.settle(audit) && !slices.Contains(d.uncertain, audit.Task) {
		d.uncertain = append(d.uncertain, audit.Task)
	}
	return true
}

// rehearse lets the engine's own code carry out a retry on a copy of the key's state, which it reads from Kafka.
// The command is Refused if the task would not accept it, or if the record would fail before any call or handler.
func (s *Stage) rehearse(ctx context.Context, c *Command) error {
	v, err := s.survey(ctx)
	if err != nil {
		return err
	}
	written := s.stage.Rules.Written()
	described, err := topics.Describe(ctx, s.stage.Client, written...)
	if err != nil {
		return err
	}
	limits := map[string]sinks.Topic{}
	for _, name := range written {
		limits[name] = sinks.Topic{Partitions: 1, MaxBytes: described.Topics[name].MaxRecordBytes()}
	}
	sent := c.forInbox()
	return v.load(ctx, c.task, stored.SelectFor(sent), func(task *core.Inspector) error {
		if failure := task.Rehearse(sent, *c.Record, limits, time.Now()); failure != nil {
			c.Outcome, c.Detail = Refused, failure.Error()
		}
		return nil
	})
}
