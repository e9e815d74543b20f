package txn

import (
	"runtime"
	"sync/atomic"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	// baseMemory is the program itself: code, stacks, clients and buffers.
	baseMemory = 64 * mib
)

// memory divides the process's budget. What it does not hand out is room for garbage, without which the
// collector would run all the time.
type memory struct {
	usable int
	tasks  atomic.Int64

	// turns admits a few tasks at a time to a large batch, which costs less for each record than all of
	// them having small ones.
	turns    chan struct{}
	restores chan struct{} // admits a few long restores at a time
}

func newMemory(total int64) *memory {
	m := &memory{usable: int(max(total-baseMemory, baseMemory))}
	m.turns = make(chan struct{}, max(3, min(runtime.GOMAXPROCS(0)+1, m.usable/(128*mib))))
	m.restores = make(chan struct{}, max(1, min(runtime.GOMAXPROCS(0)+1, m.usable/(128*mib))))
	return m
}

func (m *memory) percent(share int) int { return m.usable / 100 * share }

func (m *memory) perTask(share, least, most int) int {
	return min(max(m.percent(share)/int(max(m.tasks.Load(), 1)), least), most)
}

func (m *memory) stores() int64 { return int64(m.percent(52)) }

// largeBatch is a batch's bytes during a turn. A commit must fit well inside the transaction timeout.
func (m *memory) largeBatch() int { return min(m.percent(15)/cap(m.turns), 64*mib) }

// smallBatch is a batch's bytes without a turn.
func (m *memory) smallBatch() int { return min(m.perTask(3, 128*kib, 4*mib), m.largeBatch()) }

// fetch is what one fetch may take once decompressed and decoded. A task holds two.
func (m *memory) fetch() int { return m.perTask(3, 128*kib, 8*mib) }
