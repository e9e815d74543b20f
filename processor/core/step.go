package core

import (
	"context"
	"slices"
	"time"

	"github.com/eosproc/eosproc/internal/expression"
)

// Step is one step of a stage: a runner, and the settings that every kind of step has.
//
// A step does not tell what kind it is. Code that must treat some steps differently asks for their Effects,
// so a new kind of step needs no change anywhere else.
type Step struct {
	Runner
	// Name appears in errors and goes into idempotency keys, so it must stay the same across edits.
	Name string
	// When limits the step to some records. It is nil if the step always runs.
	When *expression.Program
	// Else takes the records that the runner refuses. Without it, they become dead letters.
	Else *Sink
	// Concurrency above zero marks a step that may wait. It runs off the task's goroutine, for at most
	// this many keys of a task at once, and must not call Tx.Seen.
	Concurrency int
}

// Runner is what one kind of step does with a record. All of a stage's tasks share a runner, so it must
// keep nothing of a record between calls.
type Runner interface {
	// Run returns nil to go on to the next step. It returns an error from Reject, Refuse, Drop, RetryAfter
	// or Postpone to decide the record's fate. Any other error is retried.
	Run(ctx context.Context, tx *Tx) error
	// Effects may be asked for each record, so it must not allocate.
	Effects() Effects
}

// Effects says what a step may do. The engine, the lint and the tools rely on it, so a runner
// must report every effect that it can have.
type Effects struct {
	// ChangesState is set if the runner may write the key's state.
	ChangesState bool
	// ChangesValue is set if it may replace the record's value.
	ChangesValue bool
	// StoresResults is set if it puts the results of the user's expressions into the state or the value.
	// Outputs may then depend on anything that an expression can read, such as the record's offset.
	StoresResults bool
	// CallsOut is set if it may act outside Kafka, where an aborted transaction undoes nothing.
	CallsOut bool
	// Opaque is set if it runs the user's Go code, so that no tool can predict what it does.
	Opaque bool
	// Filters is set if it may drop a record that is no repeat.
	Filters bool
	// OwnKey is set if the topology chooses the idempotency key of its calls.
	OwnKey bool

	// Condition is set if the runner does nothing but test this expression.
	Condition *expression.Program
	// ID is set if the runner drops a record whose id it has seen for the key within Remembers.
	ID        *expression.Program
	Remembers time.Duration
	// Reply is the name under which later steps and sinks see the runner's result, if it has one.
	Reply string
}

// DropsRepeats reports that the runner remembers ids, and drops a record whose id it has seen.
func (e Effects) DropsRepeats() bool { return e.ID != nil }

// Lasting reports that running the step twice for one event may differ from running it once.
func (e Effects) Lasting() bool { return e.ChangesState || e.CallsOut || e.DropsRepeats() }

// NewRunner makes a runner of a function.
func NewRunner(effects Effects, run func(context.Context, *Tx) error) Runner {
	return &funcRunner{effects, run}
}

type funcRunner struct {
	effects Effects
	run     func(context.Context, *Tx) error
}

func (r *funcRunner) Run(ctx context.Context, tx *Tx) error { return r.run(ctx, tx) }
func (r *funcRunner) Effects() Effects                      { return r.effects }

// Steps are a stage's steps, in the order in which they run.
type Steps []Step

// Any reports that the effects of some step pass the test.
func (s Steps) Any(test func(Effects) bool) bool {
	return slices.ContainsFunc(s, func(step Step) bool { return test(step.Effects()) })
}

// OwningStep is a step whose name goes into idempotency keys or dedupe ids. The journal keeps these, to
// notice an edit that hands one step's keys to another.
type OwningStep struct {
	Name string `json:"name"`
	// Kind is the step's key in the topology file. It is only shown, or compared with another step's.
	Kind string `json:"kind"`
	// Named is set if the file gives the name, which then does not depend on other steps.
	Named bool `json:"named,omitempty"`
	// Target and Detail are digests of what the file says before variables, too short to give a secret away.
	// Target covers the address that is called, the id or the handler. Detail adds the body and the condition.
	Target string `json:"target"`
	Detail string `json:"detail"`

	// Replaces names the earlier step whose keys this one gives up on purpose.
	Replaces string `json:"-"`
	Line     int    `json:"-"`
	// CallsOut is set if the step owns idempotency keys rather than ids.
	CallsOut bool `json:"-"`
	// RankedByTarget is set if the step's default name counts only the steps that have the same Target.
	RankedByTarget bool `json:"-"`
}
