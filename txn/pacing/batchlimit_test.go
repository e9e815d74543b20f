package pacing

import (
	"testing"
	"time"

	"github.com/eosproc/eosproc/txn/limits"
)

func TestBatchesSettleAtWhatTheBrokersTakeInTime(t *testing.T) {
	const most = 64 << 20
	for name, c := range map[string]struct {
		from, bytesPerSecond int
		overhead             time.Duration
		atLeast              int
	}{
		"a very slow link":               {from: firstBatch, bytesPerSecond: 50 << 10, atLeast: leastBatch},
		"a slow link":                    {from: firstBatch, bytesPerSecond: 1 << 20, atLeast: 1 << 20},
		"a quota that is set later":      {from: most, bytesPerSecond: 1 << 20, atLeast: 1 << 20},
		"a fast link":                    {from: firstBatch, bytesPerSecond: 1000 << 20, atLeast: most},
		"a busy machine, from the floor": {from: leastBatch, bytesPerSecond: 100 << 20, overhead: 1500 * ms, atLeast: 8 << 20},
		"a very busy machine":            {from: leastBatch, bytesPerSecond: 100 << 20, overhead: 3 * time.Second, atLeast: firstBatch},
	} {
		var l BatchLimit
		l.bytes.Store(int64(c.from))
		at := now
		for n := range 40 {
			bytes := min(l.Bytes(), most)
			took := c.overhead + time.Duration(bytes)*time.Second/time.Duration(c.bytesPerSecond)
			commit := Commit{Bytes: bytes, Start: at, End: at.Add(min(took, limits.TransactionTimeout)), Failed: took > limits.TransactionTimeout}
			if n > 2 && commit.Failed {
				t.Errorf("%s: commit %d timed out with %d bytes", name, n, bytes)
			}
			l.Learn(commit)
			at = commit.End
		}
		if l.Bytes() < c.atLeast {
			t.Errorf("%s: a batch has %d bytes, want at least %d", name, l.Bytes(), c.atLeast)
		}
	}
}

func TestWhatChangesTheBatchLimit(t *testing.T) {
	const limit = 8 << 20
	commit := func(bytes int, from, to time.Duration) Commit {
		return Commit{Bytes: bytes, Start: now.Add(from * time.Second), End: now.Add(to * time.Second)}
	}
	failed := func(c Commit) Commit { c.Failed = true; return c }
	for name, c := range map[string]struct {
		commits []Commit
		want    int
	}{
		"a quick full batch doubles it":       {[]Commit{commit(limit, 0, 0)}, 2 * limit},
		"a quick small batch proves nothing":  {[]Commit{commit(limit/8, 0, 0)}, limit},
		"a quick failure is not about size":   {[]Commit{failed(commit(limit, 0, 1)), failed(commit(limit, 1, 2))}, limit},
		"a batch that is just in time holds":  {[]Commit{commit(limit, 0, 2), commit(limit, 2, 4)}, limit},
		"an election delays many commits":     {[]Commit{commit(limit, 0, 3), commit(limit/2, 1, 4), failed(commit(limit, 0, 10))}, limit},
		"slow empty commits say nothing":      {[]Commit{commit(100, 0, 6), failed(commit(0, 6, 16))}, limit},
		"two slow batches in a row halve it":  {[]Commit{commit(limit, 0, 3), commit(limit, 3, 6)}, limit / 2},
		"also with a quick small one between": {[]Commit{commit(limit, 0, 3), commit(limit/8, 3, 3), commit(limit, 3, 6)}, limit / 2},
		"but not with a timely one as large":  {[]Commit{commit(limit, 0, 3), commit(limit, 3, 5), commit(limit, 5, 8)}, limit},
		"nor an hour apart":                   {[]Commit{commit(limit, 0, 3), commit(limit, 3600, 3603)}, limit},
		"two timeouts cut it to an eighth":    {[]Commit{failed(commit(limit, 0, 10)), failed(commit(limit, 11, 21))}, limit / 8},
		"an earlier batch does not undo that": {[]Commit{commit(limit, 0, 3), commit(limit, 3, 6), commit(limit, 5, 6)}, limit / 2},
		"it never falls below the least":      {[]Commit{commit(leastBatch, 0, 6), commit(leastBatch, 6, 12)}, leastBatch},
	} {
		var l BatchLimit
		l.bytes.Store(limit)
		for _, commit := range c.commits {
			l.Learn(commit)
		}
		if got := l.Bytes(); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
