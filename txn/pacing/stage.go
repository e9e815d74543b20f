package pacing

import (
	"sync/atomic"

	"github.com/eosproc/eosproc/internal/budget"
)

// StageMemory is one stage's part of a Memory.
type StageMemory struct {
	*Memory
	// Calls is nil for a stage with no step that waits.
	Calls *budget.Pool
	// Replies is by step, and is nil for one that gets no reply. A turn keeps its replies while it waits for a later
	// step's, so two steps that shared a pool could deadlock.
	Replies []*budget.Pool

	ownTasks atomic.Int64
	// turn is the most that one turn has lately added to a batch beyond its limit.
	turn atomic.Int64
}

// AddStage returns a part with no tasks. getsReply says of each step whether it reads a service's reply.
func (m *Memory) AddStage(hasStepsThatWait bool, getsReply ...bool) *StageMemory {
	defer m.divide()
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &StageMemory{Memory: m, Replies: make([]*budget.Pool, len(getsReply))}
	if hasStepsThatWait {
		s.Calls = m.newPool()
		m.calls = append(m.calls, s.Calls)
	}
	for i, gets := range getsReply {
		if gets {
			s.Replies[i] = m.newPool()
			m.replies = append(m.replies, s.Replies[i])
		}
	}
	return s
}

// AddTasks counts tasks that have started, or, if n is negative, ended.
func (s *StageMemory) AddTasks(n int64) {
	s.ownTasks.Add(n)
	s.tasks.Add(n)
	s.divide()
}

// CallsOfATask returns a task's fair part of Calls.
func (s *StageMemory) CallsOfATask() int {
	return s.Calls.Usage().Size / int(max(s.ownTasks.Load(), 1))
}

// Turn returns the room that a task must have before it works. What a turn takes is known only afterwards, since it
// depends on the key's state and on the sinks' expressions. So this is what the stage's turns have lately taken.
func (s *StageMemory) Turn() int { return max(int(s.turn.Load()), kib) }

// ExpectTurn says that a turn may take so many bytes, though none has yet. That is seldom true, so it costs the stores nothing.
func (s *StageMemory) ExpectTurn(bytes int) { s.NoteTurn(min(bytes, s.percent(batchesShare)/4*3)) }

// NoteTurn says that a turn took so many bytes.
func (s *StageMemory) NoteTurn(bytes int) {
	for known := s.turn.Load(); int64(bytes) > known && !s.turn.CompareAndSwap(known, int64(bytes)); {
		known = s.turn.Load()
	}
}

// NoteBatch says how far a batch with records in it went beyond its limit. If that is less than Turn, Turn falls a little.
func (s *StageMemory) NoteBatch(overshoot int) {
	if known := s.turn.Load(); int64(overshoot) < known {
		s.turn.CompareAndSwap(known, max(known-known/16, int64(overshoot)))
	}
}
