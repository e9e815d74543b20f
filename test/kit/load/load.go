// Package load makes a seeded stream of keyed, numbered events, some late and some repeated, and checks
// that a topic holds each of them once and in order. It imports only the standard library, so a fault
// in the engine cannot hide behind the same fault in its judge.
//
// This file has the terms. Read generator.go and checker.go next.
package load

import (
	"bytes"
	"iter"
	"maps"
	"math"
	"strconv"
)

// Event identifies one event, and is all that its bytes depend on. So neither a repeat nor a check has
// to keep any bytes.
type Event struct {
	// KeyID counts the stream's keys from 0.
	KeyID int
	// Number counts a key's events from 1.
	Number int
	// Time is what Options.Now gave when the event was first sent.
	Time int64
}

// Record is one delivery of an event. The caller may keep its bytes, but must not modify them.
type Record struct {
	Event
	Key, Value []byte
	// Duplicate is set if the event was delivered before.
	Duplicate bool
	// OutOfOrder is set if a later event of the key was delivered first.
	OutOfOrder bool
}

// Endless is the length of a key that lives as long as the stream.
const Endless = math.MaxInt

// Payload is the part that differs between loads, such as orders or ledger movements. Its methods must
// be pure functions, because a generator and a checker may call them at the same time.
type Payload interface {
	// Length returns the number of events in a key's life. Any Endless keys must have the lowest ids.
	Length(keyID int) int
	// Render returns the event's key and value. It should append the value to buffer, which is empty.
	Render(buffer []byte, e Event) (key, value []byte)
	// Identify returns the event that a value claims to be, or false if Render could not render it.
	Identify(value []byte) (Event, bool)
}

// Sent yields each key's id with the highest number that was sent for it.
type Sent = iter.Seq2[int, int]

// SentIn describes a list of records that leaves no gap in any key.
func SentIn(records []Record) Sent {
	highest := map[int]int{}
	for _, r := range records {
		highest[r.KeyID] = max(highest[r.KeyID], r.Number)
	}
	return maps.All(highest)
}

// NumberAfter returns the digits that follow the first occurrence of text in a value, or -1 if there
// are none. It lets Identify do without a JSON parser.
func NumberAfter(value []byte, text string) int64 {
	_, rest, _ := bytes.Cut(value, []byte(text))
	digits := 0
	for digits < len(rest) && '0' <= rest[digits] && rest[digits] <= '9' {
		digits++
	}
	n, err := strconv.ParseInt(string(rest[:digits]), 10, 64)
	if err != nil {
		return -1
	}
	return n
}
