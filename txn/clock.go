package txn

import (
	"cmp"
	"slices"
	"time"

	"github.com/eosproc/eosproc/internal/clock"
	"github.com/eosproc/eosproc/internal/record"
)

// notice is what the stage's clockWatch has to tell a task.
type notice struct {
	marks []topicMark
	// offsetsLost is set if the group lacks one of the task's offsets, without which every clock stands still.
	offsetsLost bool
	// inboxWaived is how far the clock may go without the inbox, if an operator has told it not to wait for that.
	inboxWaived int64
}

type topicMark struct {
	topic string
	clock.Mark
}

func (n *notice) add(topic string, mark clock.Mark) {
	n.marks = append(n.marks, topicMark{topic, mark})
}

// tell keeps a notice until a session takes it. A task that restores for long needs only the later marks.
func (t *task) tell(n *notice) {
	const mostKept = 1024
	t.mu.Lock()
	if over := len(t.told.marks) - mostKept; over > 0 {
		t.told.marks = slices.Delete(t.told.marks, 0, over)
	}
	t.told = notice{append(t.told.marks, n.marks...), n.offsetsLost, max(t.told.inboxWaived, n.inboxWaived)}
	t.mu.Unlock()
	signal(t.marked)
}

// takeMarks gives each input the marks that have come for it.
func (s *session) takeMarks() {
	s.mu.Lock()
	n := s.told
	s.told = notice{}
	s.mu.Unlock()
	for _, in := range s.inputs.all {
		for _, m := range n.marks {
			if m.topic == in.topic {
				in.times.Add(m.Mark)
			}
		}
		if in.isInbox {
			in.times.Skip(n.inboxWaived)
		}
	}
	s.outdated = s.outdated || n.offsetsLost
}

// startClock brings the processor's clock to where the checkpoint left it.
func (s *session) startClock() {
	if s.inputs.keepsTime {
		s.processor.SetClock(s.checkpoint.Clock)
	}
	s.outdated = s.outdated || s.owes() != s.checkpoint.Owes // as the topology may have changed
}

// moveClock follows the inbox. Its marks carry the time up to which all tasks have read their sources.
func (s *session) moveClock() {
	for _, in := range s.inputs.all {
		if !in.isInbox || !s.inputs.keepsTime {
			continue
		}
		before := s.processor.Clock()
		s.processor.SetClock(in.times.Advance(in.next))
		if now := s.processor.Clock(); now != before || !s.clockShown {
			s.clockShown = true
			s.update(func(status *TaskStatus) { status.Clock = &ClockStatus{Time: ClockTime(now)} })
		}
	}
}

// receiver returns what takes a source's records, which have all been fetched by now.
func (s *session) receiver(in *input, now time.Time) func(*record.Record) {
	if !s.inputs.keepsTime {
		return s.processor.Receive
	}
	fetched := now.UnixMilli()
	return func(r *record.Record) { s.processor.ReceiveAt(r, in.times.Place(r.Offset, r.Timestamp, fetched)) }
}

func (s *session) owes() int64 {
	if owes := s.processor.Owes(); owes != clock.Never {
		return owes
	}
	return 0
}

// saveClock puts what the processor knows of time in the checkpoint. It follows a Flush.
func (s *session) saveClock() {
	c := s.checkpoint
	if c.Owes = s.owes(); s.inputs.keepsTime {
		c.Clock, c.Growth.Repeated = s.processor.Clock(), s.processor.Regrown()
	}
}

// ClockStatus is where a home's clock stands.
type ClockStatus struct {
	Time time.Time `json:"time,omitzero"` // zero until every input has been read up to some time
	// Behind counts from the task's start while Time is zero.
	Behind float64 `json:"behind_seconds"`
	Hold
}

// ClockTime converts a reading of a stage's clock.
func ClockTime(milli int64) time.Time {
	if milli == 0 {
		return time.Time{}
	}
	return time.UnixMilli(milli).UTC()
}

// clockStatus completes what the session last reported.
func (t *task) clockStatus(c ClockStatus) *ClockStatus {
	behind := max(time.Since(cmp.Or(c.Time, t.started)), 0)
	if hold := t.stage.hold.Load(); hold != nil && behind > noticeablyBehind {
		c.Hold = *hold
	}
	c.Behind = behind.Round(time.Millisecond).Seconds()
	return &c
}
