// Package reset moves a stopped stage to other offsets, with or without its state.
//
// A reset begins a new generation of the stage's agreement. It goes in three calls: Fence, NewPlan and Apply.
// Apply writes the group's offsets and then one journal record, and each task carries that out when it next starts.
//
// The offsets go first because the coordinator takes them only from an empty group, and they carry the
// generation. So an instance that read the journal before the reset, and was slow or frozen until after it,
// stops instead of committing under the old generation.
//
// Read NewPlan first. survey.go gathers the facts and checks the request, moves.go decides the new offsets, and
// agreement.go the journal record. The files named explain word what an operator is told.
package reset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/eosproc/eosproc/topology/plan"
	"github.com/eosproc/eosproc/txn/commit"
	"github.com/eosproc/eosproc/txn/group"
	"github.com/eosproc/eosproc/txn/journal"
	"github.com/eosproc/eosproc/txn/link"
	"github.com/eosproc/eosproc/txn/setup"
	"github.com/eosproc/eosproc/txn/topics"
)

// Request says where a stage should go on. If the state is kept, a partition that no target names stays where it
// is, or as near as its log allows. If the state is cleared, it goes to the topology's source.start.
type Request struct {
	To         []Target
	ClearState bool
	// Resend writes outputs again also to the topics that a stage reads. See journal.Withholding.
	Resend bool
	By     string
}

// Target is a place in some of the sources' partitions. The narrowest target that names a partition applies.
type Target struct {
	// Topic is empty for every source, and Partition is nil for every partition.
	Topic     string
	Partition *int32

	// At most one of these is set. With none, the place is the start.
	End, Group bool
	Time       time.Time
	Offset     *int64
}

// Plan is a reset as an operator is shown it, and as the journal keeps it for the audit.
type Plan struct {
	By         string    `json:"by"`
	Time       time.Time `json:"time"`
	Generation int64     `json:"generation"`
	ClearState bool      `json:"clear_state"`
	// Moves has an entry for each partition of each source.
	Moves []Move `json:"moves"`
	// Effects say what happens to state and outputs.
	Effects []string `json:"effects"`
	// Hazards are losses, second effects or endless waits, which only an operator may accept.
	Hazards []string `json:"hazards"`

	next *journal.Agreement
}

// Move is where a reset puts one partition.
type Move struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
	// Recreated is set if From is an offset of an earlier topic of that name.
	Recreated bool   `json:"recreated,omitempty"`
	Note      string `json:"note,omitempty"`
}

// journalRecord is an agreement that is its own audit record.
type journalRecord struct {
	*journal.Agreement
	Reset *Plan `json:"reset"`
}

// In returns the reset that a journal record tells of, or nil.
func In(key, value []byte) *Plan {
	var record struct{ Reset *Plan }
	if string(key) != journal.AgreementKey || json.Unmarshal(value, &record) != nil {
		return nil
	}
	return record.Reset
}

// Fence ends the open transactions of a stopped stage's tasks, and their owners' right to commit.
func Fence(ctx context.Context, stage *link.Stage) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	names := append(stage.InputTopics(), stage.Rules.Changelog())
	described, err := topics.Describe(ctx, stage.Client, names...)
	if err != nil {
		return err
	}
	fences, ctx := errgroup.WithContext(ctx)
	fences.SetLimit(8)
	for task := range described.Widest(names) {
		fences.Go(func() error { return commit.Fence(ctx, stage, task) })
	}
	return fences.Wait()
}

// NewPlan works out a reset of one of a topology's stages, and changes nothing.
func NewPlan(ctx context.Context, topology *plan.Plan, stage *link.Stage, request Request) (*Plan, error) {
	s, err := newSurvey(ctx, stage, request)
	if err != nil {
		return nil, err
	}
	if err := s.check(); err != nil {
		return nil, err
	}
	p := &Plan{By: request.By, Time: time.Now().UTC().Truncate(time.Millisecond), ClearState: request.ClearState, Hazards: []string{}}
	if p.Moves, err = movesOf(ctx, s); err != nil {
		return nil, err
	}
	past, err := pastOf(ctx, s)
	if err != nil {
		return nil, err
	}
	o := newOutcome(s, p.Moves, past)
	p.next = o.agreement(p.Time)
	p.Generation = p.next.Generation
	return p, (&explainer{o, p, topology}).explain(ctx)
}

// Apply carries out a plan that was made after Fence. It creates the topics that are missing.
func (p *Plan) Apply(ctx context.Context, stage *link.Stage) error {
	if err := p.provide(ctx, stage); err != nil {
		return err
	}
	// An interrupt must not part the two writes.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	switch err := group.MoveOffsets(ctx, stage, p.next); {
	case errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.IllegalGeneration), errors.Is(err, kerr.RebalanceInProgress):
		return errors.New("an instance started meanwhile, so nothing was reset: stop it, and run the reset again")
	case err != nil:
		return fmt.Errorf("moving the offsets of the group %s: %w. Run the reset again", stage.Rules.ID, err)
	}
	if err := journal.Append(ctx, stage, journal.AgreementKey, journalRecord{p.next, p}); err != nil {
		return fmt.Errorf("%w. The stage may not start until you run the reset again", err)
	}
	return nil
}

// provide fills in the parts of the new agreement that depend on topics which may have to be created first.
func (p *Plan) provide(ctx context.Context, stage *link.Stage) error {
	described, err := topics.NewProvider(stage).Provide(ctx)
	if err != nil {
		return err
	}
	if err := topics.CheckSettings(stage.Stage, described); err != nil {
		return err
	}
	p.next.Changelog = described.Topics[stage.Rules.Changelog()].ID
	return setup.Complete(ctx, stage, described, p.next)
}
