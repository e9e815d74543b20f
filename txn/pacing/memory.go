package pacing

import (
	"sync/atomic"

	"github.com/eosproc/eosproc/txn/internal/wait"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	// baseMemory is the program itself: code, stacks, clients and buffers.
	baseMemory = 64 * mib
	// memoryPerPermit is how much of the budget each further permit needs.
	memoryPerPermit = 128 * mib
)

// Memory divides a process's budget. What it does not hand out is room for garbage, without which the
// collector would run all the time. Any goroutine may use it.
//
//	50%  the local stores
//	20%  the large batches
//	 3%  the small batches, and as much for each of a task's two fetches
type Memory struct {
	// LargeBatches admits a few tasks at a time to a large batch, which costs less for each record than all
	// of them having small ones.
	LargeBatches wait.Permits
	// Restores admits a few tasks at a time to a long restore.
	Restores wait.Permits
	// BatchLimit caps every batch at what the brokers take in time.
	BatchLimit BatchLimit

	usable int
	tasks  atomic.Int64
}

// NewMemory takes the bytes and the cores of the whole process.
func NewMemory(total int64, cores int) *Memory {
	m := &Memory{usable: int(max(total-baseMemory, baseMemory))}
	m.LargeBatches = make(wait.Permits, max(2, min(cores, m.usable/memoryPerPermit)))
	m.Restores = make(wait.Permits, max(1, min(cores+1, m.usable/memoryPerPermit)))
	return m
}

// AddTasks counts tasks that have started, or, if n is negative, ended.
func (m *Memory) AddTasks(n int64) { m.tasks.Add(n) }

func (m *Memory) percent(share int) int { return m.usable / 100 * share }

func (m *Memory) perTask(share, least, most int) int {
	return min(max(m.percent(share)/int(max(m.tasks.Load(), 1)), least), most)
}

// Stores returns the bytes for all the local stores together.
func (m *Memory) Stores() int64 { return int64(m.percent(50)) }

// LargeBatch returns the bytes of a batch that holds a permit. The larger it is, the more of a key's changes become one.
func (m *Memory) LargeBatch() int {
	return min(m.percent(20)/cap(m.LargeBatches), 128*mib, m.BatchLimit.Bytes())
}

// SmallBatch returns the bytes of any other batch.
func (m *Memory) SmallBatch() int { return min(m.perTask(3, leastBatch, 4*mib), m.LargeBatch()) }

// Fetch returns the bytes that one fetch may take once it is decompressed and decoded.
func (m *Memory) Fetch() int { return m.perTask(3, 128*kib, 8*mib) }

// FirstFetch is the limit of a task's first fetches. It is small, as nothing is known yet of how far the
// records are compressed.
const FirstFetch = 32 * kib

// Fetched sums up some Kafka batches: their number, their bytes as sent, and their bytes once decoded.
type Fetched struct{ Batches, WireBytes, MemoryBytes int64 }

// FetchLimit returns the compressed bytes that fill so much memory, if the next batches are like the last.
// Kafka's own limit is on compressed bytes.
func FetchLimit(memory int64, last Fetched) int64 {
	limit := min(max(memory*last.WireBytes/max(last.MemoryBytes, 1), kib), memory)
	// A broker fills a fetch with the start of a further batch, which has to be fetched again. So the limit
	// lies just after a whole number of batches.
	if batch := last.WireBytes / max(last.Batches, 1); batch > 0 && batch < limit {
		limit += batch/16 - limit%batch
	}
	return limit
}
