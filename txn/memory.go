package txn

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	// baseMemory is the program itself: code, stacks, clients and buffers.
	baseMemory = 64 * mib

	leastBatch = 128 * kib
	// slowCommit is as long as a batch should take to commit.
	slowCommit = TransactionTimeout / 4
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

	// reach is the largest batch that the brokers can be expected to take in time. Behind a quota or a slow
	// link, a batch of all the memory there is would time out again and again.
	reach atomic.Int64
}

func newMemory(total int64) *memory {
	m := &memory{usable: int(max(total-baseMemory, baseMemory))}
	m.turns = make(chan struct{}, max(2, min(runtime.GOMAXPROCS(0), m.usable/(128*mib))))
	m.restores = make(chan struct{}, max(1, min(runtime.GOMAXPROCS(0)+1, m.usable/(128*mib))))
	m.reach.Store(mib)
	return m
}

func (m *memory) percent(share int) int { return m.usable / 100 * share }

func (m *memory) perTask(share, least, most int) int {
	return min(max(m.percent(share)/int(max(m.tasks.Load(), 1)), least), most)
}

func (m *memory) stores() int64 { return int64(m.percent(50)) }

// largeBatch is a batch's bytes during a turn. The larger it is, the more of a key's changes become one.
func (m *memory) largeBatch() int {
	return min(m.percent(20)/cap(m.turns), 128*mib, int(m.reach.Load()))
}

// learn adjusts reach to how long a batch of so many bytes took to commit, or to fail.
func (m *memory) learn(bytes int, took time.Duration, err error) {
	reach := m.reach.Load()
	switch {
	case took > slowCommit && err != nil:
		reach = min(reach, int64(bytes)/8)
	case took > slowCommit:
		reach = min(reach, int64(bytes)/2)
	case took < slowCommit/2 && err == nil:
		reach = max(reach, 2*int64(bytes))
	}
	m.reach.Store(max(reach, leastBatch))
}

// smallBatch is a batch's bytes without a turn.
func (m *memory) smallBatch() int { return min(m.perTask(3, leastBatch, 4*mib), m.largeBatch()) }

// fetch is what one fetch may take once decompressed and decoded. A task holds two.
func (m *memory) fetch() int { return m.perTask(3, 128*kib, 8*mib) }
