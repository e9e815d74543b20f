package txn

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// Reset is a new generation of a stage. It goes in four steps: Fence, PlanReset, and in ApplyReset the
// group's offsets and then one journal record. Tasks apply it as they come in.
//
// The offsets go first because the coordinator takes them only from an empty group, and they carry the
// generation. So an instance that read the journal before the reset, and was slow or frozen until after it,
// stops instead of committing under the old generation.
type Reset struct {
	By         string    `json:"by"`
	Time       time.Time `json:"time"`
	Generation int64     `json:"generation"`
	ClearState bool      `json:"clear_state"`
	Moves      []Move    `json:"moves"` // one for each source partition

	Effects []string `json:"effects"` // on state and outputs
	// Hazards are losses or endless waits, which only an operator may accept.
	Hazards []string `json:"hazards"`

	next *agreement
}

// Move is where a reset puts one partition.
type Move struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
	Recreated bool   `json:"recreated,omitempty"` // From is an offset of an earlier topic
	Note      string `json:"note,omitempty"`
}

// resetRecord is an agreement that is its own audit record.
type resetRecord struct {
	*agreement
	Reset *Reset `json:"reset"`
}

const generationMark = "eosproc-reset="

// markedGeneration reads a group offset's metadata, and returns zero unless a reset wrote it.
func markedGeneration(metadata *string) (generation int64) {
	if metadata != nil {
		if number, marked := strings.CutPrefix(*metadata, generationMark); marked {
			generation, _ = strconv.ParseInt(number, 10, 64)
		}
	}
	return generation
}

// Fence ends the open transactions of a stopped stage's tasks, and their owners' right to commit.
func (s *Stored) Fence(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	ts, err := describeTopics(ctx, s.engine.client, append(s.plan.InputTopics(), s.rules.Changelog()))
	if err != nil {
		return err
	}
	tasks := int32(0)
	for _, t := range ts.byName {
		tasks = max(tasks, t.partitions)
	}
	fences, ctx := errgroup.WithContext(ctx)
	fences.SetLimit(8)
	for task := range tasks {
		fences.Go(func() error { return s.fenceTask(ctx, task) })
	}
	return fences.Wait()
}

func (s *Stored) fenceTask(ctx context.Context, task int32) error {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID = new(fmt.Sprintf("%s.%d", s.rules.ID, task))
	request.TransactionTimeoutMillis = int32(TransactionTimeout.Milliseconds())
	err := whileRetriable(ctx, func() error {
		response, err := request.RequestWith(ctx, s.engine.client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	if err != nil {
		err, _ = classify(fmt.Errorf("fencing %s: %w", *request.TransactionalID, err), s.rules.ID)
	}
	return err
}

// ApplyReset carries out a plan that was made after Fence. It creates the topics that are missing.
func (s *Stored) ApplyReset(ctx context.Context, r *Reset) error {
	ts, err := s.provide(ctx, true)
	if err == nil {
		err = s.checkSettings(ts)
	}
	if err != nil {
		return err
	}
	r.next.Changelog = ts.byName[s.rules.Changelog()].id
	next, err := s.propose(ctx, ts, r.next)
	if err != nil {
		return err
	}
	value, err := json.Marshal(resetRecord{next, r})
	if err != nil {
		return err
	}
	// An interrupt must not part the two writes.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if err := s.moveGroup(ctx, next); err != nil {
		return err
	}
	record := &kgo.Record{Topic: s.rules.Journal(), Key: []byte(agreementKey), Value: value}
	if err := s.engine.client.ProduceSync(ctx, record).FirstErr(); err != nil {
		return fmt.Errorf("writing to %s: %w. The stage may not start until you run the reset again", record.Topic, err)
	}
	return nil
}

func (s *Stored) moveGroup(ctx context.Context, next *agreement) error {
	var offsets kadm.Offsets
	mark := generationMark + strconv.FormatInt(next.Generation, 10)
	for _, source := range s.plan.Sources {
		for p, at := range next.Starts[source] {
			offsets.Add(kadm.Offset{Topic: source, Partition: int32(p), At: at, LeaderEpoch: -1, Metadata: mark})
		}
	}
	err := whileRetriable(ctx, func() error {
		committed, err := s.engine.admin.CommitOffsets(ctx, s.rules.ID, offsets)
		return cmp.Or(err, committed.Error())
	})
	switch {
	case errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.IllegalGeneration), errors.Is(err, kerr.RebalanceInProgress):
		return errors.New("an instance started meanwhile, so nothing was reset: stop it, and run the reset again")
	case err != nil:
		return fmt.Errorf("moving the offsets of the group %s: %w. Run the reset again", s.rules.ID, err)
	}
	return nil
}

// ResetIn returns the reset that a journal record tells of, or nil.
func ResetIn(key, value []byte) *Reset {
	var record struct{ Reset *Reset }
	if string(key) != agreementKey || json.Unmarshal(value, &record) != nil {
		return nil
	}
	return record.Reset
}
