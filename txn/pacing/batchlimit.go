package pacing

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eosproc/eosproc/txn/limits"
)

const (
	leastBatch = 128 << 10
	firstBatch = 1 << 20
	// suspicionLasts is how long a slow commit waits for a second one to confirm it.
	suspicionLasts = 5 * time.Minute
)

// BatchLimit is the largest batch that the brokers can be expected to take in time. Behind a quota or a slow link, a
// batch of all the memory there is would time out again and again. Any goroutine may use it, and its zero value is ready.
//
//	trusting    --a slow commit-->                                            suspicious
//	suspicious  --as large a batch commits in time, or suspicionLasts ends--> trusting
//	suspicious  --a commit that began after the slow one is slow too-->       suspicious, with a lower limit
//
// A leader election delays every commit that is in flight, whatever its size. So commits that overlap count as one,
// and one is not enough. A limit for each task was rejected, as a quota and a link are shared by all.
type BatchLimit struct {
	// bytes is zero until something has been learned.
	bytes atomic.Int64

	mu sync.Mutex
	// suspect is the last slow commit that counted, or zero while the limit is trusting.
	suspect Commit
}

// Commit describes a transaction that has ended.
type Commit struct {
	Bytes      int
	Start, End time.Time
	Failed     bool
}

// Bytes returns the limit.
func (l *BatchLimit) Bytes() int { return int(cmp.Or(l.bytes.Load(), firstBatch)) }

// Learn adjusts the limit to how long a batch took to commit, or to fail.
func (l *BatchLimit) Learn(c Commit) {
	if c.Bytes < leastBatch/2 { // No limit would have made this batch any smaller.
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.took() > c.allowed() {
		l.learnFromSlow(c)
	} else if !c.Failed {
		l.learnFromTimely(c)
	}
}

func (l *BatchLimit) learnFromSlow(c Commit) {
	if c.Start.Before(l.suspect.End) {
		return
	}
	if c.Start.Sub(l.suspect.End) < suspicionLasts {
		l.bytes.Store(int64(max(min(l.Bytes(), c.smaller()), leastBatch)))
	}
	l.suspect = c
}

func (l *BatchLimit) learnFromTimely(c Commit) {
	if c.Start.Before(l.suspect.End) { // It says nothing of how the brokers are now.
		return
	}
	if c.Bytes >= l.suspect.Bytes/4*3 {
		l.suspect = Commit{}
	}
	l.bytes.Store(int64(max(l.Bytes(), c.larger())))
}

func (c Commit) took() time.Duration { return c.End.Sub(c.Start) }

// allowed is as long as the commit should take. A small batch gets longer, since its time is mostly what any
// transaction takes on a busy machine, and still smaller batches would only mean more transactions.
func (c Commit) allowed() time.Duration {
	if c.Bytes <= 2*firstBatch {
		return limits.TransactionTimeout / 2
	}
	return limits.TransactionTimeout / 4
}

// smaller returns the size to try after a slow commit. One that timed out might have taken far longer.
func (c Commit) smaller() int {
	if c.Failed {
		return c.Bytes / 8
	}
	return c.Bytes / 2
}

// larger returns the size that would have used three quarters of the time allowed, but at most twice the batch's.
func (c Commit) larger() int {
	return int(float64(c.Bytes) * min(2, 0.75*c.allowed().Seconds()/c.took().Seconds()))
}
