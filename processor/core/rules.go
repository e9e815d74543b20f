package core

import (
	"slices"
	"strings"
	"time"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/partition"
	"github.com/eosproc/eosproc/internal/record"
)

// Rules say what a stage does with a record. Package topology compiles them; all of a stage's tasks
// share one value and never modify it.
type Rules struct {
	ID          string              // <topology>.<stage>, the prefix of every name in Kafka
	Key         *expression.Program // nil for the Kafka key
	Partitioner partition.Hash      // decides a key's home
	Tombstones  Tombstones
	Order       Order
	// NeedsJSON is set when every released record's value gets parsed. One that is not JSON is then
	// refused before it uses up its number.
	NeedsJSON  bool
	State      record.State // a key's first values
	Steps      Steps
	Owners     []OwningStep
	Sinks      []Sink
	Retry      []time.Duration
	DeadLetter DeadLetter

	spellings *Spellings // see WithSpellings

	// Feeds lists the sinks that a later stage reads which keeps time. FedBy is the other end: for each
	// such source, the IDs of the earlier stages that write it. Stages of one loop are not earlier or later.
	Feeds []string
	FedBy map[string][]string
}

// Order is a stage's order rule. With neither Sequence nor Latest, records keep their arrival order.
type Order struct {
	Sequence      *expression.Program
	First         int64
	AnyFirst      bool
	SkipGapsAfter time.Duration // zero waits for ever

	Latest     *expression.Program
	StaleTopic string

	Identity    *expression.Program // nil for the whole value
	DropRepeats bool                // trust numbers and positions, and keep no fingerprints
	LastWhen    *expression.Program
	ForgetAfter time.Duration // zero remembers for ever
}

// Sink is an output topic, and what to write to it. A nil program keeps the input's part.
type Sink struct {
	Topic      string
	Partitions int32 // zero keeps the count that the stage first saw
	When       *expression.Program
	Key        *expression.Program
	Value      *expression.Program
	Headers    []SinkHeader
	// DropsTombstones leaves the sink out for an input with a null value.
	DropsTombstones bool
}

// SinkHeader replaces the headers of one name. A null result removes them.
type SinkHeader struct {
	Name  string
	Value *expression.Program
}

// DeadLetter says where failed records go.
type DeadLetter struct {
	Topic         string
	Continue      bool // move on instead of parking the key
	SpringHeaders bool // add Spring Kafka's kafka_dlt-* headers
}

// Stage is the stage's name in the topology file.
func (r *Rules) Stage() string { return r.ID[strings.LastIndexByte(r.ID, '.')+1:] }

// Changelog names the stage's changelog topic.
func (r *Rules) Changelog() string { return r.ID + ".changelog" }

// Inbox names the topic that carries strays and operator commands to their homes.
func (r *Rules) Inbox() string { return r.ID + ".inbox" }

// Journal names the topic that holds what all tasks agree on, and the audit trail.
func (r *Rules) Journal() string { return r.ID + ".journal" }

// AllSinks lists the stage's sinks, the steps' else sinks, and the stale topic as a sink.
func (r *Rules) AllSinks() []Sink {
	sinks := append([]Sink(nil), r.Sinks...)
	for _, step := range r.Steps {
		if step.Else != nil {
			sinks = append(sinks, *step.Else)
		}
	}
	if r.Order.StaleTopic != "" {
		sinks = append(sinks, Sink{Topic: r.Order.StaleTopic})
	}
	return sinks
}

// Written lists every topic that the stage writes, once each.
func (r *Rules) Written() []string {
	topics := []string{r.Changelog(), r.Inbox(), r.Journal(), r.DeadLetter.Topic}
	for _, sink := range r.AllSinks() {
		topics = append(topics, sink.Topic)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// MakesCalls reports that some step may act outside Kafka.
func (r *Rules) MakesCalls() bool { return r.Steps.Any(func(e Effects) bool { return e.CallsOut }) }

// KeepsState reports that some step may change a key's state.
func (r *Rules) KeepsState() bool { return r.Steps.Any(func(e Effects) bool { return e.ChangesState }) }
