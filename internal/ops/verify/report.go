package verify

import (
	"fmt"

	"github.com/eosproc/eosproc/internal/printable"
	"github.com/eosproc/eosproc/processor/core"
)

// Verdict sums up an audit.
type Verdict string

// Partial means that no discrepancy was found, but that something could not be audited.
const (
	Passed  Verdict = "passed"
	Partial Verdict = "partial"
	Failed  Verdict = "failed"
)

// Report is the audit of one stage.
type Report struct {
	Stage   string  `json:"stage"`
	Verdict Verdict `json:"verdict"`
	Fates   Fates   `json:"input"`
	Sinks   []*Sink `json:"sinks"`

	Found         int64         `json:"discrepancy_count"`
	Discrepancies []Discrepancy `json:"discrepancies"` // the first MostListed of each kind
	NotAudited    []Limit       `json:"not_audited"`
	// NeverAudited is what Kafka keeps no trace of, or the audit never looks at. It does not change the verdict.
	NeverAudited []string `json:"never_audited"`

	byKind map[Kind]int
}

// MostListed bounds a report's list of discrepancies, for each kind.
const MostListed = 100

// Fates accounts for the input up to the checkpoints. Read is the sum of all the others.
type Fates struct {
	Read       int64 `json:"read"`
	Released   int64 `json:"released"`
	Refused    int64 `json:"refused"`
	Held       int64 `json:"held"`
	OnItsWay   int64 `json:"on_its_way"`
	Duplicate  int64 `json:"duplicate"`
	Stale      int64 `json:"stale"`
	Filtered   int64 `json:"filtered"`
	Tombstones int64 `json:"tombstones"`
	// DeadLettered counts the records whose last letter is open or was skipped.
	DeadLettered map[core.Reason]int64 `json:"dead_lettered"`
	// Undecided records were released or dropped, and the audit cannot tell which.
	Undecided int64 `json:"undecided"`
	// Unaccounted records have no fate that the stage's rules allow. Each is a discrepancy.
	Unaccounted int64 `json:"unaccounted"`
}

// Sink accounts for one output topic. Records is the sum of the others, but for Missing.
type Sink struct {
	Topic      string `json:"topic"`
	Records    int64  `json:"records"`
	Matched    int64  `json:"matched"`
	Surplus    int64  `json:"surplus"`
	NotAudited int64  `json:"not_audited"`
	AfterCut   int64  `json:"after_cut"` // written while the cut was being fixed
	Missing    int64  `json:"missing"`
}

// Kind says what is wrong.
type Kind string

// The kinds of discrepancy.
const (
	Loss        Kind = "loss"
	Duplicate   Kind = "duplicate"
	Swap        Kind = "swap"
	Unexpected  Kind = "unexpected"
	Unaccounted Kind = "unaccounted"
	Totals      Kind = "totals"
	Split       Kind = "split"
	Leak        Kind = "leak"
)

// Discrepancy is one broken promise.
type Discrepancy struct {
	Kind    Kind          `json:"kind"`
	Key     *string       `json:"key,omitempty"` // escaped, as commands take it
	Numbers []int64       `json:"numbers,omitempty"`
	Inputs  []core.Origin `json:"inputs,omitempty"`
	Outputs []core.Origin `json:"outputs,omitempty"`
	Detail  string        `json:"detail"`
}

// Limit is something that could not be audited.
type Limit struct {
	Reason  string `json:"reason"`
	Records int64  `json:"records,omitempty"` // of the input
	Key     string `json:"example_key,omitempty"`
}

func (r *Report) flag(d Discrepancy) {
	r.Found++
	if r.byKind[d.Kind]++; r.byKind[d.Kind] <= MostListed {
		r.Discrepancies = append(r.Discrepancies, d)
	}
}

func (r *Report) flagTotals(format string, args ...any) {
	r.flag(Discrepancy{Kind: Totals, Detail: fmt.Sprintf(format, args...)})
}

func (r *Report) limit(reason string) *Limit {
	for i := range r.NotAudited {
		if r.NotAudited[i].Reason == reason {
			return &r.NotAudited[i]
		}
	}
	r.NotAudited = append(r.NotAudited, Limit{Reason: reason})
	return &r.NotAudited[len(r.NotAudited)-1]
}

// doubt counts an input record whose outputs cannot be wholly audited.
func (r *Report) doubt(reason string, key []byte) {
	l := r.limit(reason)
	if l.Records++; l.Records == 1 {
		l.Key = printable.Escape(key)
	}
}

func neverAudited(rules *core.Rules) (all []string) {
	for _, step := range rules.Steps {
		switch effects := step.Effects(); {
		case effects.Opaque:
			all = append(all, fmt.Sprintf("step %s: what its Go handler did, and how often it ran", step.Name))
		case effects.CallsOut:
			all = append(all, fmt.Sprintf("step %s: how often its service was called, and under which idempotency keys", step.Name))
		}
	}
	if rules.Order.Latest != nil {
		all = append(all, "whether `order.latest` really grows with time: a record with a lower position is taken to be stale")
	}
	return append(all, "the outputs' headers and timestamps")
}

func (r *Report) conclude() {
	switch {
	case r.Found > 0:
		r.Verdict = Failed
	case len(r.NotAudited) > 0:
		r.Verdict = Partial
	default:
		r.Verdict = Passed
	}
}

func shown(key []byte) *string {
	if key == nil {
		return nil
	}
	return new(printable.Escape(key))
}

const noNumber = -1

func numbers(all ...int64) []int64 {
	if all[0] == noNumber {
		return nil
	}
	return all
}
