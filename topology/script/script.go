// Package script reads and checks a file of test cases, which internal/ops/cases then plays. docs/testing.md is the
// reference for the file. Read script.go first, for what a file holds, and then load.go.
package script

import (
	"time"

	"github.com/eosproc/eosproc/internal/record"
)

// File is one file of cases.
type File struct {
	Path string
	// Env looks up the topology's variables, first in this file and then in the environment.
	Env   func(string) (string, bool)
	Cases []*Case
}

// Case is a series of steps that is played against a topology that starts empty.
type Case struct {
	Name  string
	Line  int
	Steps []*Step
}

// Step does one thing, so only one of its fields besides Line is set.
type Step struct {
	Line    int
	Send    []*record.Record
	Advance time.Duration
	Restart bool
	// Stop and Start name stages.
	Stop, Start []string
	// Pause and Resume name a topic.
	Pause, Resume string
	Retry, Skip   *Command
	Calls         []*Call
	Expect        *Expect
}

// Command is an operator's retry or skip.
type Command struct {
	Stage, Key string
	// Value is the corrected value, or nil to keep the record as it is.
	Value  []byte
	NewKey string
	Force  bool
}

// Call is a request that must come, and its answer.
type Call struct {
	Line int
	// URL is empty if any address will do.
	URL     string
	Request Pattern
	Times   int

	Status  int
	Headers []record.Header
	Body    []byte
	// Error, if it is set, makes the connection fail instead.
	Error string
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
	Line  int
	Key   *Value
	Value *Value
	// A header with a nil value must be absent.
	Headers   []record.Header
	Timestamp int64
	// Error is text that a dead letter's error must contain.
	Error string
}

// Value is the expected bytes, which are nil for null.
type Value struct {
	Bytes []byte
	Match Match
}

// Match is a way to compare values.
type Match int

// SameJSON compares numbers by their value, and ignores how the members of an object are arranged. SomeJSON also
// lets objects have further members.
const (
	SameBytes Match = iota
	SameJSON
	SomeJSON
)

// Key is what must be true of a key. A negative count or an empty Wait is not checked.
type Key struct {
	Line       int
	Stage, Key string
	// State holds some fields and their JSON, which is null for a field that is not set.
	State          []record.Header
	Wait           string
	Held, Attempts int
	// Calls are those of the record that the key waits for.
	Calls []*Outcome
}

// Outcome is what must be known of one step's call.
type Outcome struct{ Step, Outcome string }
