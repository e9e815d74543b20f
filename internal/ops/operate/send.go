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
)

// Send puts orders in the inbox, and fills in their outcomes. It stops waiting for those once nothing has
// happened for as long as patience, and does not wait at all if no instance runs.
func (s *Stage) Send(ctx context.Context, orders []Order, patience time.Duration) error {
	if len(orders) == 0 {
		return nil
	}
	if err := s.mustBeUpgraded(ctx); err != nil {
		return err
	}
	journal, err := s.journalSpan(ctx)
	if err != nil {
		return err
	}
	prefix := rand.Text()[:12] + "-"
	if err := s.enqueue(ctx, orders, prefix); err != nil {
		return err
	}
	members, err := s.Members(ctx)
	if err == nil && len(members) == 0 {
		for i := range orders {
			orders[i].Detail = "no instance is running"
		}
		return nil
	}
	var doubtful []int32
	waits := map[Key]core.Wait{} // the newest word on each key, which may have several orders
	if err == nil {
		doubtful, err = s.awaitAudits(ctx, orders, waits, prefix, journal.To, patience)
	}
	if err == nil && len(doubtful) > 0 {
		err = s.follow(ctx, orders, waits, doubtful, patience)
	}
	if err != nil {
		return fmt.Errorf("the commands are stored in Kafka and will be carried out, but their results could not be read: %w", err)
	}
	for i := range orders {
		if o := &orders[i]; o.Key != nil && o.Outcome != Queued {
			if o.Wait = waits[*o.Key]; o.Outcome == Done && o.Wait == core.Parked {
				o.Outcome = KeyParked
			}
		}
	}
	return nil
}

func (s *Stage) enqueue(ctx context.Context, orders []Order, prefix string) error {
	by, inbox, batchBytes := operator(), s.stage.Rules.Inbox(), 512<<10
	records := make([]*kgo.Record, len(orders))
	for i := range orders {
		o := &orders[i]
		records[i] = &kgo.Record{Topic: inbox, Partition: o.task, Value: o.command(prefix+strconv.Itoa(i), by).Encode()}
		batchBytes = max(batchBytes, len(records[i].Value)+1024)
	}
	client, err := kgo.NewClient(slices.Concat(kafka.Options(s.plan.Cluster), producerOptions, []kgo.Opt{kgo.ProducerBatchMaxBytes(int32(batchBytes))})...)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return fmt.Errorf("cannot write the commands to topic %s: %w. It is safe to run this again", inbox, err)
	}
	for i := range orders {
		orders[i].Outcome = Queued
	}
	return nil
}

// awaitAudits reads the journal from an offset on. It returns the tasks in which a retried record may have
// failed again, or may still.
func (s *Stage) awaitAudits(ctx context.Context, orders []Order, waits map[Key]core.Wait, prefix string, from int64, patience time.Duration) (doubtful []int32, err error) {
	client, err := kgo.NewClient(append(kafka.Options(s.plan.Cluster),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(250*time.Millisecond), kgo.DisableFetchSessions(),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{s.stage.Rules.Journal(): {0: kgo.NewOffset().At(from)}}),
	)...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	for left, deadline := len(orders), time.Now().Add(patience); left > 0; {
		waiting, cancel := context.WithDeadline(ctx, deadline)
		fetches := client.PollFetches(waiting)
		cancel()
		for r := range fetches.RecordsAll() {
			audit, _ := auditIn(r)
			number, ours := strings.CutPrefix(audit.Command.ID, prefix)
			i, err := strconv.Atoi(number)
			if !ours || err != nil || i < 0 || i >= len(orders) || orders[i].Outcome != Queued {
				continue
			}
			left, deadline = left-1, time.Now().Add(patience)
			if key := orders[i].Key; key != nil {
				waits[*key] = audit.Wait
			}
			if orders[i].settle(audit) && !slices.Contains(doubtful, audit.Task) {
				doubtful = append(doubtful, audit.Task)
			}
		}
		if err := fetches.Err(); errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			break
		} else if err != nil {
			return nil, err
		}
	}
	return doubtful, nil
}

func (o *Order) settle(audit core.Audit) (doubtful bool) {
	switch o.Detail, o.Wrote = audit.Result, audit.Wrote; {
	case audit.Forwarded:
		o.Outcome = SentHome
	case audit.Done:
		o.Outcome = Done
	case audit.Refused || audit.Corrected:
		o.Outcome = Refused
	default:
		o.Outcome = NothingToDo
	}
	return audit.Done && o.Action == core.Retry && (audit.Wrote != nil || audit.Wait == core.Busy || audit.Wait == core.Retrying)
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
