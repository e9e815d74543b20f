package operate

import (
	"context"
	"fmt"
	"time"

	"github.com/eosproc/eosproc/processor/core"
)

// follow finds out what became of the retried records. An audit cannot tell: it commits before a call
// returns, and a dead letter that it names may be a later record's.
func (s *Stage) follow(ctx context.Context, orders []Order, waits map[Key]core.Wait, tasks []int32, patience time.Duration) error {
	f := follower{byOrigin: map[core.Origin]*Order{}, waits: waits, tasks: tasks, key: orders[0].Key}
	for i := range orders {
		if o := &orders[i]; o.Outcome == Done && o.Record != nil {
			f.byOrigin[*o.Record] = o
		}
		if o := &orders[i]; o.Key == nil || f.key != nil && *o.Key != *f.key {
			f.key = nil
		}
	}
	var running []*Order
	for fewest, deadline := len(orders)+1, time.Now(); ; {
		v, err := s.survey(ctx)
		if err == nil {
			running, err = f.look(ctx, v)
		}
		if err != nil {
			return err
		}
		if len(running) < fewest {
			fewest, deadline = len(running), time.Now().Add(patience)
		}
		if len(running) == 0 || time.Now().After(deadline) {
			for _, o := range running {
				o.Outcome = Running
			}
			return f.findLetters(ctx, v)
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

type follower struct {
	byOrigin map[core.Origin]*Order
	waits    map[Key]core.Wait
	tasks    []int32
	key      *Key // if all the orders are for one
}

// look marks the records that wait for another attempt, and returns the orders whose records still run.
func (f *follower) look(ctx context.Context, v *survey) (running []*Order, err error) {
	q := Query{Kind: WaitersKind, Reasons: []Reason{"busy", "retry"}}
	if f.key != nil {
		q = Query{Kind: StoryKind, Key: f.key}
	}
	err = v.ask(ctx, f.tasks, q, func(a Answer) bool {
		if a.Story != nil {
			a.Waiters = []Story{*a.Story}
		}
		for _, story := range a.Waiters {
			if f.waits[story.Key] = story.Wait; len(story.Records) == 0 {
				continue
			}
			switch o := f.byOrigin[story.Records[0].Origin]; {
			case o == nil || o.Outcome != Done:
			case story.Wait == core.Busy:
				running = append(running, o)
			case story.Wait == core.Retrying:
				o.Outcome, o.Detail = FailedAgain, "the record waits for another attempt: "+story.LastError
			}
		}
		return true
	})
	return running, err
}

func (f *follower) findLetters(ctx context.Context, v *survey) error {
	return v.ask(ctx, f.tasks, Query{Kind: LettersKind, Key: f.key}, func(a Answer) bool {
		for _, l := range a.Letters {
			if l.Parks && l.Key != nil {
				f.waits[*l.Key] = core.Parked
			}
			if o := f.byOrigin[l.Record.Origin]; o != nil && (o.Letter == nil || l.ID.Serial > o.Letter.Serial) {
				o.Outcome, o.Detail = FailedAgain, fmt.Sprintf("the record is now dead letter %s (%s): %s", l.ID, l.Reason, l.Error)
			}
		}
		return true
	})
}
