package operate

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/ops/offline"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/state/scratch"
)

// SendOptions say how commands are carried out.
type SendOptions struct {
	DryRun bool
	// Timeout ends the waiting for results once none has come for this long.
	Timeout time.Duration
}

// Send carries out the plan's commands. From then on, the plan gives them with their outcomes.
func (s *Stage) Send(ctx context.Context, p *Plan, options SendOptions) error {
	switch {
	case p.Count == p.refused:
		return nil
	case options.DryRun && p.Count == 1 && (p.request.Value != nil || p.request.NewKey != ""):
		return p.rehearse(ctx)
	case options.DryRun:
		return nil
	}
	p.delivery = &delivery{
		Stage: s, commands: p, timeout: options.Timeout, idPrefix: rand.Text()[:12] + "-",
		results: p.store.NewTable(), failures: p.store.NewTable(), waits: p.store.NewTable(), retried: p.store.NewTable(),
	}
	return p.delivery.run(ctx)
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
//
// A command is known by its index in the plan. Memory holds one byte for each, and temporary tables the rest.
type delivery struct {
	*Stage
	commands *Plan
	timeout  time.Duration
	// idPrefix tells this delivery's audit records from those of others. A command's id is the prefix and its index.
	idPrefix string

	progresses []commandProgress
	// sent counts the commands that were written to the inbox. idle is set if no instance was running then.
	sent int64
	idle bool
	// results holds, by index, what the audit record said. failures holds the Detail of a record that failed again.
	results, failures *scratch.Table
	// waits has the latest news of what each key waits for. A key may have several commands.
	waits *scratch.Table
	// retried leads from a retried record's origin to its command.
	retried *scratch.Table
	// uncertain lists the tasks that the third phase must ask.
	uncertain []int32
}

// commandProgress is how far a delivery has followed one command.
type commandProgress uint8

const (
	notSent commandProgress = iota
	awaitsAudit
	// audited has an audit record, whose outcome is not Done. carriedOut has one that is.
	audited
	carriedOut
	stillRunning
	failedAgain
)

// result is the part of a Command that its audit record decides.
type result struct {
	Outcome     Outcome          `json:"outcome"`
	Detail      string           `json:"detail,omitempty"`
	Interrupted string           `json:"interrupted,omitempty"`
	Wrote       *stored.LetterID `json:"wrote,omitempty"`
}

func indexKey(i int) []byte { return stored.AppendSlot(nil, int64(i)) }

func (d *delivery) run(ctx context.Context) error {
	if err := d.mustBeUpgraded(ctx); err != nil {
		return err
	}
	journal, err := d.committedJournal(ctx)
	if err != nil {
		return err
	}
	if err := d.enqueue(ctx); err != nil {
		return fmt.Errorf("not all the commands were written to topic %s: %w. It is safe to run this again", d.stage.Rules.Inbox(), err)
	}
	if err := cmp.Or(d.awaitOutcomes(ctx, journal.To), d.commands.store.Err()); err != nil {
		return fmt.Errorf("the commands are stored in Kafka and will be carried out, but their results could not be read: %w", err)
	}
	return nil
}

// complete gives the command with an index all that the delivery has found out about it.
func (d *delivery) complete(i int, c *Command) error {
	switch d.progresses[i] {
	case notSent:
		return nil
	case awaitsAudit:
		if c.Outcome = Queued; d.idle {
			c.Detail = "no instance is running"
		}
		return nil
	}
	err := json.Unmarshal(d.results.Get(indexKey(i)), c)
	if c.Key != nil {
		if wait := d.waits.Get([]byte(*c.Key)); wait != nil {
			c.Wait = stored.Wait(wait[0])
		}
	}
	switch {
	case d.progresses[i] == stillRunning:
		c.Outcome = Running
	case d.progresses[i] == failedAgain:
		c.Outcome, c.Detail = FailedAgain, string(d.failures.Get(indexKey(i)))
	case c.Outcome == Done && c.Wait == stored.Parked:
		c.Outcome = KeyParked
	}
	return err
}

// enqueue uses a client of its own, because a corrected value may need larger batches than the default.
func (d *delivery) enqueue(ctx context.Context) error {
	batchBytes := max(512<<10, base64.StdEncoding.EncodedLen(len(d.commands.request.Value))+4*stored.Room)
	client, err := kgo.NewClient(slices.Concat(kafka.Options(d.plan.Cluster), producerOptions,
		[]kgo.Opt{kgo.ProducerBatchMaxBytes(int32(batchBytes)), kgo.MaxBufferedBytes(batchBytes + 4<<20)})...)
	if err != nil {
		return err
	}
	defer client.Close()
	defer d.progress(sendingPhase, 0, 0)
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	by, inbox := operator(), d.stage.Rules.Inbox()
	err = d.commands.eachPlanned(ctx, func(i int, c *Command) error {
		if d.progresses = append(d.progresses, notSent); c.Outcome == Refused {
			return nil
		}
		sent := c.forInbox()
		sent.ID, sent.By = d.idPrefix+strconv.Itoa(i), by
		client.Produce(ctx, &kgo.Record{Topic: inbox, Partition: c.task, Value: sent.Encode()}, func(_ *kgo.Record, err error) {
			if err != nil {
				fail(err)
			}
		})
		d.noteSent(i, c)
		return nil
	})
	err = cmp.Or(err, client.Flush(ctx))
	return cmp.Or(context.Cause(ctx), err)
}

func (d *delivery) noteSent(i int, c *Command) {
	if d.progresses[i], d.sent = awaitsAudit, d.sent+1; d.sent%1024 == 0 {
		d.progress(sendingPhase, d.sent, d.commands.Count)
	}
	if c.Action == stored.Retry && c.Record != nil {
		d.retried.Set([]byte(c.Record.String()), stored.AppendSlot(indexKey(i), cmp.Or(c.Letter, &stored.LetterID{}).Serial))
	}
}
