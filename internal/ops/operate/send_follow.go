package operate

import (
	"context"
	"math"
	"time"

	"github.com/eosproc/eosproc/processor/stored"
)

// mostFollowed is the most busy keys that are listed while their number still falls. Listing more would take the
// tasks from the very records that are waited for.
const mostFollowed = 5000

// follower is a delivery's third phase. It asks the tasks what became of the retried records.
type follower struct {
	*delivery
	// key is set if all the commands are for one key, so that the tasks need not list the others.
	key *Key
	// fewest is the lowest number of running records so far. The waiting ends at deadline, unless that falls.
	fewest   int64
	deadline time.Time
	ended    bool
}

// follow waits for as long as the records that are still in their steps keep getting fewer.
func (d *delivery) follow(ctx context.Context) (err error) {
	defer d.progress(runningPhase, 0, 0)
	f := follower{delivery: d, key: d.commands.onlyKey, fewest: math.MaxInt64, deadline: time.Now().Add(d.timeout)}
	for err == nil && !f.ended {
		err = d.withSurvey(ctx, func(v *survey) error { return f.look(ctx, v) })
	}
	return err
}

func (f *follower) look(ctx context.Context, v *survey) (err error) {
	v.polling = true
	running, late := f.countBusy(v), time.Now().After(f.deadline)
	if late || f.key != nil || running <= mostFollowed || running > f.sent {
		if running, err = f.findRunning(ctx, v); err != nil {
			return err
		}
	}
	if running > 0 && running < f.fewest {
		f.fewest, f.deadline = running, time.Now().Add(f.timeout)
	} else if f.ended = running == 0 || late; f.ended {
		return f.findLetters(ctx, v)
	}
	f.progress(runningPhase, max(f.sent-running, 0), f.sent)
	return pause(ctx)
}

func (f *follower) countBusy(v *survey) (busy int64) {
	for _, task := range f.uncertain {
		if _, status := ownerOf(v.instances, task); status != nil {
			busy += status.Totals.Waiting.Busy
		}
	}
	return busy
}

// findRunning marks and counts the commands whose records are still in their steps. It also marks those whose records
// have failed and wait for another attempt.
func (f *follower) findRunning(ctx context.Context, v *survey) (running int64, err error) {
	for i, progress := range f.progresses {
		if progress == stillRunning {
			f.progresses[i] = carriedOut
		}
	}
	queries := []Query{{Kind: waitersKind, Filter: Filter{Reason: "busy"}}, {Kind: waitersKind, Filter: Filter{Reason: "retry"}}}
	if f.key != nil {
		queries = []Query{outlineOf(f.key)}
	}
	for i := 0; i < len(queries) && err == nil; i++ {
		err = v.ask(ctx, f.uncertain, &queries[i], func(a Answer) {
			if a.Key != nil {
				a.Waiters = []KeyStatus{*a.Key}
			}
			for _, status := range a.Waiters {
				if f.noteStatus(status) {
					running++
				}
			}
		})
	}
	return running, err
}

// noteStatus reports whether the key is busy with a retried record.
func (f *follower) noteStatus(status KeyStatus) bool {
	if f.noteWait(status.Key, status.Wait); len(status.Records) == 0 {
		return false
	}
	switch i, _, ours := f.commandFor(status.Records[0].Origin); {
	case !ours || f.progresses[i] == failedAgain:
	case status.Wait == stored.Busy:
		f.progresses[i] = stillRunning
		return true
	case status.Wait == stored.Retrying:
		f.noteFailure(i, "the record waits for another attempt: "+status.LastError)
	}
	return false
}

// findLetters marks the commands whose records have become dead letters again.
func (f *follower) findLetters(ctx context.Context, v *survey) error {
	return v.ask(ctx, f.uncertain, &Query{Kind: lettersKind, Filter: Filter{Key: f.key}}, func(a Answer) {
		for _, l := range a.Letters {
			if l.Parks && l.Key != nil {
				f.noteWait(*l.Key, stored.Parked)
			}
			if i, serial, ours := f.commandFor(l.Record.Origin); ours && l.ID.Serial > serial {
				f.noteFailure(i, "the record is now "+l.describe())
			}
		}
	})
}

// commandFor finds the command that has retried a record. serial is that of the dead letter that it closed, or zero.
func (f *follower) commandFor(origin stored.Origin) (index int, serial int64, found bool) {
	both := f.retried.Get([]byte(origin.String()))
	if both == nil {
		return 0, 0, false
	}
	index = int(stored.SlotOf(both[:len(both)/2]))
	return index, stored.SlotOf(both), f.progresses[index] >= carriedOut
}

func (f *follower) noteFailure(i int, detail string) {
	f.progresses[i] = failedAgain
	f.failures.Set(indexKey(i), []byte(detail))
}
