package txn

import (
	"context"
	"slices"
	"time"

	"github.com/eosproc/eosproc/state"
	"github.com/eosproc/eosproc/topology/plan"
	"github.com/eosproc/eosproc/txn/internal/wait"
	"github.com/eosproc/eosproc/txn/journal"
)

const (
	sweepInterval = 10 * time.Second
	// movedStoreLife outlasts a rolling restart, after which a task may come back.
	movedStoreLife = time.Hour
	// strangeStoreLife is for a stage that this process does not run. That may be renamed or removed, or only left out
	// by --stage. A store that is this old must be rebuilt anyway, unless its changelog keeps tombstones unusually long.
	strangeStoreLife = 7 * 24 * time.Hour
	// lastSummaryWait bounds how long a stop waits to summarize the commands of its last moments.
	lastSummaryWait = 3 * time.Second
)

// tidy keeps the stage from growing with age, until ctx ends. It has a goroutine of its own, since to read a long
// journal or to remove a large store takes a while. One instance is enough for the journal, so task 0's does it.
func (s *stage) tidy(ctx context.Context) error {
	var summarizer journal.Summarizer
	summarizes := false
	for lastSweep := time.Now(); wait.Sleep(ctx, upkeepInterval) == nil; {
		if summarizes = s.tasks.find(0) != nil; summarizes {
			_ = summarizer.KeepUp(ctx, s.Stage) // The tasks report whatever is wrong with the brokers.
		}
		if time.Since(lastSweep) >= sweepInterval {
			s.sweepStores()
			lastSweep = time.Now()
		}
	}
	if summarizes {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSummaryWait)
		defer cancel()
		_ = summarizer.KeepUp(last, s.Stage)
	}
	return ctx.Err()
}

// sweepStores waits while the process is out of the group, since it then cannot tell which tasks have moved away.
func (s *stage) sweepStores() {
	if !s.tasks.joined.Load() {
		return
	}
	if err := s.process.dir.Sweep(s.storeLife); err != nil {
		s.Log.Warn("a store that is no longer used could not be removed, and will be tried again", "error", err)
	}
}

// storeLife says how long a closed store is kept. The process's other stages judge their own, so a stage that has
// stopped keeps them all.
func (s *stage) storeLife(stageID string, task int32) time.Duration {
	switch {
	case stageID == s.Rules.ID && s.tasks.find(task) == nil:
		return movedStoreLife
	case slices.ContainsFunc(s.process.plan.Stages, func(run *plan.Stage) bool { return run.Rules.ID == stageID }):
		return state.ForEver
	}
	return strangeStoreLife
}
