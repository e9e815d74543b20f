package journal

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/eosproc/eosproc/txn/internal/versioned"
	"github.com/eosproc/eosproc/txn/link"
)

// Waiver is an operator's word that a stage's clock need not wait for some inputs. It lasts for each until
// that input has been read up to the waiver's time, so nobody has to remember to take it back.
//
// It is a journal record, because the inbox may be the very input that is stuck. A second record ends it,
// or else it would apply again whenever a process started behind a backlog.
type Waiver struct {
	Format int       `json:"format"`
	Inputs []string  `json:"inputs"`
	Time   time.Time `json:"time"`
	By     string    `json:"by,omitempty"`
	Ended  bool      `json:"ended,omitempty"`
}

// Waived holds, for each input that the clock does not wait for, the time that it must be read up to.
type Waived map[string]time.Time

// add takes the value of a record with WaiverKey. It passes over one that it cannot read.
func (w *Waived) add(value []byte) {
	var waiver Waiver
	if versioned.Decode(value, &waiver) != nil {
		return
	}
	if *w == nil {
		*w = Waived{}
	}
	for _, input := range waiver.Inputs {
		if !waiver.Ended {
			(*w)[input] = waiver.Time
		} else if !(*w)[input].After(waiver.Time) {
			delete(*w, input)
		}
	}
}

// Since leaves out the waivers that the reset which began a generation has ended.
func (w Waived) Since(generation int64) Waived {
	left := maps.Clone(w)
	maps.DeleteFunc(left, func(_ string, until time.Time) bool { return until.UnixMilli() < generation })
	return left
}

// After returns the waivers that hold after the journal's records from offset from up to end. It leaves w alone.
func (w Waived) After(ctx context.Context, stage *link.Stage, from, end int64) (Waived, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	t, err := readTail(ctx, stage, from, end)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", stage.Rules.Journal(), err)
	}
	after := maps.Clone(w)
	if t.summary != nil {
		after = t.summary.Waived
	}
	for _, r := range t.records {
		if string(r.Key) == WaiverKey {
			after.add(r.Value)
		}
	}
	return after, nil
}

// Waived lists the inputs that an operator has told the stage's clock not to wait for.
func (a *Agreement) Waived() []string {
	return slices.Sorted(maps.Keys(a.History.waived.Since(a.Generation)))
}
