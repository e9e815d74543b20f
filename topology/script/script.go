// Package script is a checked file of test cases: what topology/ reads and internal/ops/cases plays.
package script

import (
	"time"

	"github.com/eosproc/eosproc/internal/record"
)

// File is one file of cases.
type File struct {
	Path string
	// Env looks up the topology's variables: those of the file, and then the environment's.
	Env   func(string) (string, bool)
	Cases []*Case
}

// Case is a story told to a topology that starts empty.
type Case struct {
	Name  string
	Line  int
	Steps []*Step
}

// Step does one thing, so only one of its fields besides Line is set.
type Step struct {
	Line          int
	Send          []*record.Record
	Advance       time.Duration
	Restart       bool
	Stop, Start   []string // stages
	Pause, Resume string   // topics
	Retry, Skip   *Command
	Calls         []*Call
	Expect        *Expect
}

// Command is an operator's.
type Command struct {
	Stage, Key string
	Value      []byte // a correction, or nil
	NewKey     string
	Force      bool
}

// Call is a request that must come, and its answer.
type Call struct {
	Line    int
	URL     string // empty for any
	Request Pattern
	Times   int

	Status  int
	Headers []record.Header
	Body    []byte
	Error   string // if set, the connection fails with it
}

// Expect is what must hold at one point of a case.
type Expect struct {
	Outputs []*Outputs
	Keys    []*Key
	// Letters are all the dead letters since the last Expect.
	Letters     []*Pattern
	LettersLine int
}

// Outputs are all the records that a topic got since it was last checked.
type Outputs struct {
	Line    int
	Topic   string
	Records []*Pattern
}

// Pattern describes a record or a request. What it leaves out can be anything.
type Pattern struct {
	Line      int
	Key       *Value
	Value     *Value
	Headers   []record.Header // a nil value means that there is no such header
	Timestamp int64
	Error     string // a part of a dead letter's error
}

// Value is expected bytes. Nil ones stand for null.
type Value struct {
	Bytes []byte
	Match Match
}

// Match is a way to compare values.
type Match int

// JSON compares numbers by size, and ignores the order of members.
const (
	SameBytes Match = iota
	SameJSON
	SomeJSON // objects may have further members
)

// Key is where a key must stand. A negative count and an empty Wait can be anything.
type Key struct {
	Line           int
	Stage, Key     string
	State          []record.Header // fields and their JSON; null for an unset one
	Wait           string
	Held, Attempts int
	Calls          []*Outcome // of the record that it waits for
}

// Outcome is what must be known of one step's call.
type Outcome struct{ Step, Outcome string }
