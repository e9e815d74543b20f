package txn

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/eosproc/eosproc/internal/clock"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/state"
)

// Store keys that start with a zero byte are this package's.
var (
	checkpointKey = []byte("\x00checkpoint")
	// barrierKey marks the end of what a restore must read. Its value is always null.
	barrierKey = []byte("\x00barrier")
)

// checkpoint decides where a task resumes. It is the last changelog record of every transaction, and so
// an entry of the store like any other. The group's offsets are only a copy for lag tools.
type checkpoint struct {
	Format       int                 `json:"format"`
	Journal      TopicID             `json:"journal"`
	Generation   int64               `json:"generation,omitempty"`
	Transactions int64               `json:"transactions"`
	Time         time.Time           `json:"time"`
	Inputs       map[string]position `json:"inputs"`
	Totals       core.Totals         `json:"totals"`
	Logic        string              `json:"logic,omitempty"` // of the stage that wrote its outputs; see plan.Stage

	Clock  int64  `json:"clock,omitempty"` // the stage's, in epoch milliseconds
	Owes   int64  `json:"owes,omitempty"`  // see clock.Progress
	Growth growth `json:"growth,omitzero"`
}

// position is where a task is in its partition of one topic.
type position struct {
	ID   TopicID `json:"id"`
	Next int64   `json:"next"`
	// Mark is the last one that was passed, and Reached how far the timestamps since have come.
	Mark    clock.Mark `json:"mark,omitzero"`
	Reached int64      `json:"reached,omitempty"`
}

// loadCheckpoint returns nil for a task that has never committed.
func loadCheckpoint(store *state.Store) (*checkpoint, error) {
	encoded := store.Get(checkpointKey)
	if encoded == nil {
		return nil, store.Err()
	}
	c, err := decodeCheckpoint(encoded)
	if err != nil {
		return nil, fatalf("%w", err)
	}
	return c, nil
}

func decodeCheckpoint(encoded []byte) (*checkpoint, error) {
	c := &checkpoint{Inputs: map[string]position{}}
	err := decodeVersioned(encoded, c)
	if err == nil && (c.Format < 1 || c.Inputs == nil) {
		err = errForeignRecord
	}
	if err != nil {
		return nil, fmt.Errorf("reading a checkpoint: %w", err)
	}
	return c, nil
}

// save makes c the next transaction's checkpoint. Nothing may change the store between it and Seal.
func (c *checkpoint) save(store *state.Store, now time.Time) error {
	c.Format, c.Time = format, now.UTC().Truncate(time.Millisecond)
	c.Transactions++
	encoded, err := json.Marshal(c)
	if err != nil {
		return fmt.Errorf("encoding the checkpoint: %w", err)
	}
	store.Set(checkpointKey, encoded)
	return store.Err()
}
