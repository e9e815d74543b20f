// Package limits holds the fixed times and sizes that a stage needs its cluster to allow.
package limits

import (
	"time"
)

const (
	// TransactionTimeout is short, since an open transaction stalls every reader of its partitions.
	TransactionTimeout = 10 * time.Second
	// SessionTimeout is how long the group waits for a silent instance before it moves that instance's tasks.
	SessionTimeout = 8 * time.Second

	// MaxTasks is the most partitions that a source may have. Each is a task, with a store of its own.
	MaxTasks = 4096
	// Framing is the length prefix that franz-go counts as a part of a batch, and the broker does not.
	Framing = 4
)
