package operate

import (
	"context"
	"time"

	"github.com/eosproc/eosproc/processor/stored"
)

// follower is a delivery's third phase. It asks the tasks what became of the retried records.
type follower struct {
	*delivery
	byOrigin map[stored.Origin]*Command
	// key is set if all the commands are for one key, so that the tasks need not list the others.
	key *Key
}

func newFollower(d *delivery) *follower {
	f := &follower{delivery: d, byOrigin: map[stored.Origin]*Command{}, key: d.commands[0].Key}
	for i := range d.commands {
		c := &d.commands[i]
		if c.Outcome == Done && c.Record != nil {
			f.byOrigin[*c.Record] = c
		}
		if c.Key == nil || f.key != nil && *c.Key != *f.key {
			f.key = nil
		}
	}
	return f
}

// follow waits for as long as the records that are still in their steps keep getting fewer.
func (f *follower) follow(ctx context.Context) error {
	for fewest, deadline := len(f.commands)+1, time.Now(); ; {
		v, err := f.survey(ctx)
		if err != nil {
			return err
		}
		running, err := f.findRunning(ctx, v)
		if err != nil {
			return err
		}
		if len(running) < fewest {
			fewest, deadline = len(running), time.Now().Add(f.timeout)
		}
		if len(running) == 0 || time.Now().After(deadline) {
			for _, c := range running {
				c.Outcome = Running
			}
			return f.findLetters(ctx, v)
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

// findRunning returns the commands whose records are still in their steps. It also marks those whose records
// have failed and wait for another attempt.
func (f *follower) findRunning(ctx context.Context, v *survey) (running []*Command, err error) {
	q := Query{Kind: waitersKind, Reasons: []Reason{"busy", "retry"}}
	if f.key != nil {
		q = Query{Kind: keyKind, Key: f.key}
	}
	err = v.ask(ctx, f.uncertain, q, func(a Answer) bool {
		if a.Key != nil {
			a.Waiters = []KeyStatus{*a.Key}
		}
		for _, status := range a.Waiters {
			if f.waits[status.Key] = status.Wait; len(status.Records) == 0 {
				continue
			}
			switch c := f.byOrigin[status.Records[0].Origin]; {
			case c == nil || c.Outcome != Done:
			case status.Wait == stored.Busy:
				running = append(running, c)
			case status.Wait == stored.Retrying:
				c.Outcome, c.Detail = FailedAgain, "the record waits for another attempt: "+status.LastError
			}
		}
		return true
	})
	return running, err
}

// findLetters marks the commands whose records have become dead letters again.
func (f *follower) findLetters(ctx context.Context, v *survey) error {
	return v.ask(ctx, f.uncertain, Query{Kind: lettersKind, Key: f.key}, func(a Answer) bool {
		for _, l := range a.Letters {
			if l.Parks && l.Key != nil {
				f.waits[*l.Key] = stored.Parked
			}
			if c := f.byOrigin[l.Record.Origin]; c != nil && (c.Letter == nil || l.ID.Serial > c.Letter.Serial) {
				c.Outcome, c.Detail = FailedAgain, "the record is now "+l.describe()
			}
		}
		return true
	})
}
