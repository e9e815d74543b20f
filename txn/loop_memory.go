package txn

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/eosproc/eosproc/txn/pacing"
)

// workInRoom does a round's work if the process has the memory for it. Otherwise the task waits for that, as it does
// for any other event, and so still commits, answers queries and stops.
func (l *loop) workInRoom(now time.Time) (err error) {
	if l.hasRoom = l.room.Enter(l.copies * l.fetcher.Largest()); l.hasRoom {
		if open, _ := l.processor.JobBytes(); l.memory.Calls != nil {
			l.processor.LimitJobs(l.room.CallLimit(open), l.memory.Replies)
		}
		l.resumeJobs()
		if !l.leaving() {
			err = l.takeInput(now)
		}
		l.room.Leave(l.round())
	}
	return cmp.Or(err, l.fetcher.Yield(now))
}

// resumeJobs goes on with the jobs that have run, as far as the batch can take their outputs.
func (l *loop) resumeJobs() {
	l.finished = append(l.finished, l.workers.Collect()...)
	resumed := 0
	for ; resumed < len(l.finished) && !l.processor.Budget().Overflows(); resumed++ {
		l.processor.Resume(l.finished[resumed])
	}
	l.finished = slices.Delete(l.finished, 0, resumed)
}

func (l *loop) round() pacing.Round {
	budget := l.processor.Budget()
	did := pacing.Round{Batch: budget.Bytes(), Overshoot: budget.Overshoot()}
	if did.Calls, did.AtCallLimit = l.processor.JobBytes(); l.open.large {
		did.Batch = did.Overshoot
	}
	return did
}

// pressed reports that the open batch should not wait to grow, since that would keep memory from others or itself.
func (l *loop) pressed() bool {
	return l.room.Pressed() || len(l.finished) > 0 || l.open.large && l.fetcher.Starved()
}

func (l *loop) limitBatch() {
	bytes := l.memory.SmallBatch()
	if l.open.large {
		bytes = l.memory.LargeBatch()
	}
	l.processor.Budget().SetLimits(min(bytes, cmp.Or(l.learned.batchBytes, bytes)), cmp.Or(l.stage.CommitRecords, math.MaxInt))
}
