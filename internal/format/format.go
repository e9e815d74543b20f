// Package format translates between a record's value as it is in Kafka, its wire bytes, and the JSON document
// that expressions and handlers read.
//
// Start with Format, in format.go. A new format is a file like json.go.
package format

import (
	"context"
	"errors"
)

// Format is one encoding of values. Its methods are called from many goroutines at once. They are never given
// a tombstone, must not modify their arguments, and may return them.
//
// An error that wraps ErrUnavailable means "try again". Any other error blames the record, which becomes a
// dead letter with that error as its problem.
type Format interface {
	// Decode returns the JSON document of wire bytes. It must give the same document every time, as a repeat is
	// recognised by that. It may wait, for a schema say, until ctx is done. If ctx is done already it still
	// answers from what it has at hand, and goes on fetching what it lacks for the next call.
	Decode(ctx context.Context, wire []byte) (document []byte, err error)

	// Encode returns the wire bytes of a document that a step or an operator has changed. The record came as
	// original, from which a format can keep the schema and any fields that the document does not show. An
	// operator corrects bad bytes too, so original may not be valid.
	//
	// Encode runs in the record's turn, so it never waits. If it lacks something, as it may after a restart,
	// it begins to fetch that and returns ErrUnavailable.
	Encode(document, original []byte) (wire []byte, err error)
}

// ErrUnavailable reports that something which a format needs, such as a schema registry, cannot be had now.
var ErrUnavailable = errors.New("unavailable")
