package txn

import (
	"time"

	"github.com/eosproc/eosproc/processor/core"
)

// Phase is where a task is in its life cycle.
type Phase string

// A task goes from fencing through restoring to running. After an error it backs off and starts again.
const (
	Fencing    Phase = "fencing"
	Restoring  Phase = "restoring"
	Running    Phase = "running"
	BackingOff Phase = "backing-off"
)

// TaskStatus is a snapshot of one task that this process owns.
type TaskStatus struct {
	Stage string `json:"stage"` // as in the topology file
	Task  int32  `json:"task"`
	Phase Phase  `json:"phase"`

	Totals     core.Totals `json:"totals"`               // as of the last commit
	Lag        int64       `json:"lag"`                  // input offsets past the last commit
	OldestWait time.Time   `json:"oldest_wait,omitzero"` // since when the longest-waiting key has waited
	OldestGap  time.Time   `json:"oldest_gap,omitzero"`  // the same, of the keys that wait for a missing number
	LastCommit time.Time   `json:"last_commit,omitzero"`
	// Clock is set for a home of a stage that keeps time.
	Clock *ClockStatus `json:"clock,omitempty"`
	// RestoreLeft is the number of changelog offsets still to read while restoring.
	RestoreLeft int64 `json:"restore_left,omitempty"`
	// Inherited is Totals as the task last restored them. The rest is this process's own work.
	Inherited core.Totals `json:"-"`
}
