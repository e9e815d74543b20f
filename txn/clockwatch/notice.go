package clockwatch

import (
	"slices"
	"sync"

	"github.com/eosproc/eosproc/internal/clock"
	"github.com/eosproc/eosproc/txn/internal/wait"
)

// Notice is what a Watcher has to tell one task.
type Notice struct {
	// Marks are oldest first.
	Marks []TopicMark
	// OffsetsLost is set if the group lacks one of the task's offsets, without which every clock stands still.
	OffsetsLost bool
	// InboxWaived is how far the clock may go without the inbox, if an operator has told it not to wait for that.
	InboxWaived int64
}

// TopicMark is a mark for the task's partition of a topic.
type TopicMark struct {
	Topic string
	clock.Mark
}

// Add appends a mark.
func (n *Notice) Add(topic string, mark clock.Mark) {
	n.Marks = append(n.Marks, TopicMark{topic, mark})
}

// Mailbox keeps a task's notices until the task has time for them. Any goroutine may use it.
type Mailbox struct {
	// Filled is signalled after each Put.
	Filled wait.Signal

	mu   sync.Mutex
	kept Notice
}

// NewMailbox returns an empty mailbox.
func NewMailbox() *Mailbox { return &Mailbox{Filled: wait.NewSignal()} }

// Put joins a notice to those that are kept. A task that restores for long needs only the later marks.
func (m *Mailbox) Put(n *Notice) {
	const mostKept = 1024
	defer m.Filled.Send()
	m.mu.Lock()
	defer m.mu.Unlock()
	marks := slices.Delete(m.kept.Marks, 0, max(len(m.kept.Marks)-mostKept, 0))
	m.kept = Notice{Marks: append(marks, n.Marks...), OffsetsLost: n.OffsetsLost, InboxWaived: max(m.kept.InboxWaived, n.InboxWaived)}
}

// Take empties the mailbox.
func (m *Mailbox) Take() (n Notice) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n, m.kept = m.kept, Notice{}
	return n
}
