package brokers

import (
	"context"
	"sync"
	"time"

	"github.com/eosproc/eosproc/txn/limits"
)

const (
	// mostOpen is how many partitions a stage's open transactions may write together. Each costs its broker an append
	// and a marker, so a slow one gets through that many in a few seconds.
	mostOpen = 4096
	// leastCounted stands for a transaction's fixed cost, and so lets 64 small ones be open together.
	leastCounted = 64
	// longestCounted is how long a transaction keeps others out. It may be stuck on a broker that they do not need.
	longestCounted = limits.TransactionTimeout / 4
)

// Admit waits until a transaction that writes so many partitions may open. The caller calls ended when that is over.
//
// A thousand tasks commit at the same moment when they start, stop or meet a burst. If all their transactions opened
// together, each would take as long as all of them, time out, and be tried again together with the others.
func (s *Set) Admit(ctx context.Context, partitions int) (ended func(), err error) {
	weight := int64(min(max(partitions, leastCounted), mostOpen))
	if err := s.transactions.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	release := sync.OnceFunc(func() { s.transactions.Release(weight) })
	overdue := time.AfterFunc(longestCounted, release)
	return func() {
		overdue.Stop()
		release()
	}, nil
}
