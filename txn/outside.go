package txn

import (
	"bytes"
	"errors"
)

// These let a check or an audit see Kafka's records as the engine does.

// IsRefusal reports that err would stop the stage, and that a retry cannot cure it.
func IsRefusal(err error) bool {
	_, fatal := errors.AsType[*fatalError](err)
	return fatal
}

// Fits fails if the topology's key or order rule is not the one that the stage's state was built with,
// or if a step would take over another's idempotency keys or ids.
func (s *Stored) Fits(agreed *Agreement) error { return s.fits(agreed) }

// CheckpointIn returns the checkpoint that a store entry holds, or nil if it is another entry.
func CheckpointIn(entry, value []byte) (*Checkpoint, error) {
	if value == nil || !bytes.Equal(entry, checkpointKey) {
		return nil, nil
	}
	return decodeCheckpoint(value)
}

// AgreementIn returns the agreement that a journal record proposes, or nil.
func AgreementIn(key, value []byte) *Agreement {
	proposed := new(Agreement)
	if string(key) != agreementKey || decodeVersioned(value, proposed) != nil {
		return nil
	}
	return proposed
}

// IsWaiver reports whether a journal record with this key tells the clock not to wait for an input.
func IsWaiver(key []byte) bool { return string(key) == waiverKey }

// LatestEdited reports that order.latest is not the expression that the stage's state was first built with.
func (s *Stored) LatestEdited(agreed *Agreement) bool { return agreed.firstLatest(s.rules) != "" }
