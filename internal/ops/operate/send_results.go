package operate

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/txn/group"
)

// awaitOutcomes does not wait at all if no instance is running.
func (d *delivery) awaitOutcomes(ctx context.Context, journalOffset int64) error {
	members, err := group.Members(ctx, d.stage)
	if d.idle = len(members) == 0; err != nil || d.idle {
		return err
	}
	if err := d.awaitAudits(ctx, journalOffset); err != nil || len(d.uncertain) == 0 {
		return err
	}
	return d.follow(ctx)
}

func (d *delivery) awaitAudits(ctx context.Context, from int64) error {
	client, err := kgo.NewClient(append(kafka.Options(d.plan.Cluster),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(250*time.Millisecond), kgo.DisableFetchSessions(),
		kgo.FetchMaxPartitionBytes(256<<10), // Audit records compress tenfold.
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{d.stage.Rules.Journal(): {0: kgo.NewOffset().At(from)}}),
	)...)
	if err != nil {
		return err
	}
	defer client.Close()
	defer d.progress(waitingPhase, 0, 0)
	for settled, deadline := int64(0), time.Now().Add(d.timeout); settled < d.sent; d.progress(waitingPhase, settled, d.sent) {
		waiting, cancel := context.WithDeadline(ctx, deadline)
		fetches := client.PollFetches(waiting)
		cancel()
		for r := range fetches.RecordsAll() {
			if audit := stored.AuditIn(r.Key, r.Value); audit != nil && d.settle(*audit) {
				settled, deadline = settled+1, time.Now().Add(d.timeout)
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
	if !ours || err != nil || i < 0 || i >= len(d.progresses) || d.progresses[i] != awaitsAudit {
		return false
	}
	r, uncertain := resultOf(audit)
	encoded, _ := json.Marshal(r) // No field has a type that can fail to encode.
	d.results.Set(indexKey(i), encoded)
	if d.progresses[i] = audited; r.Outcome == Done {
		d.progresses[i] = carriedOut
	}
	if audit.Command.Key != nil {
		d.noteWait(Key(audit.Command.Key), audit.Wait)
	}
	if uncertain && !slices.Contains(d.uncertain, audit.Task) {
		d.uncertain = append(d.uncertain, audit.Task)
	}
	return true
}

func (d *delivery) noteWait(key Key, wait stored.Wait) { d.waits.Set([]byte(key), []byte{byte(wait)}) }

// resultOf also reports whether a retried record may have failed again, or may still do so, which the audit record
// cannot tell.
func resultOf(audit stored.Audit) (r result, uncertain bool) {
	switch r.Detail, r.Wrote, r.Interrupted = audit.Result, audit.Wrote, audit.Interrupted; {
	case audit.Forwarded:
		r.Outcome = SentHome
	case audit.Done:
		r.Outcome = Done
	case audit.Refused || audit.Corrected:
		r.Outcome = Refused
	default:
		r.Outcome = NothingToDo
	}
	return r, audit.Done && audit.Command.Action == stored.Retry && (audit.Wrote != nil || audit.Wait == stored.Busy || audit.Wait == stored.Retrying)
}
