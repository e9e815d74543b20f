package operate

import (
	"context"
	"fmt"
	"slices"

	"github.com/eosproc/eosproc/processor/core"
)

// Outcome is what became of an Order.
type Outcome string

// An order is Planned, then Queued, and ends in one of the others.
const (
	Planned     Outcome = "planned"
	Queued      Outcome = "queued" // in the inbox, where its task will find it
	Done        Outcome = "done"
	NothingToDo Outcome = "nothing-to-do" // its wait was already over, or it cannot end it
	FailedAgain Outcome = "failed-again"
	Running     Outcome = "running"    // its record's steps had not ended in time
	Refused     Outcome = "refused"    // its record was not retried, or its value not used
	KeyParked   Outcome = "key-parked" // it was obeyed, but another dead letter parks the key
	SentHome    Outcome = "sent-home"  // its record's fate is another task's to decide
)

// Order is a command that ends one wait, and what became of it.
type Order struct {
	Action core.Action `json:"action"`
	Key    *Key        `json:"key"`

	// The wait is a gap, or else Record: in a dead letter, or before its next attempt.
	Gap    *[2]int64      `json:"gap,omitempty"`
	Letter *core.LetterID `json:"letter,omitempty"`
	Record *core.Origin   `json:"record,omitempty"`
	Reason core.Reason    `json:"reason,omitempty"` // the letter's

	// Position is the one to clear. With no Key, all those of a task are.
	Position string `json:"position,omitempty"`

	Value  []byte `json:"-"`                 // a corrected value
	NewKey string `json:"new_key,omitempty"` // the step whose call is made anew
	Force  bool   `json:"force,omitempty"`
	// NotRepeated names the record's calls that have succeeded, and that a retry leaves out.
	NotRepeated string `json:"not_repeated,omitempty"`

	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail,omitempty"`
	// Wait is what the key waits for afterwards, and Wrote the last dead letter that the order led to at once.
	Wait  core.Wait      `json:"wait,omitempty"`
	Wrote *core.LetterID `json:"wrote,omitempty"`

	task   int32
	calls  []core.Call // the record's
	inTurn bool        // its key has not gone on without it
}

// Subject names the wait.
func (o *Order) Subject() string {
	switch {
	case o.Action == core.ClearPosition && o.Key == nil:
		return fmt.Sprintf("of every key of task %d", o.task)
	case o.Action == core.ClearPosition:
		return o.Position
	case o.Letter != nil:
		return "dead letter " + o.Letter.String()
	case o.Record != nil:
		return "record " + o.Record.String()
	}
	return Numbers(*o.Gap)
}

func (o *Order) command(id, by string) *core.Command {
	c := &core.Command{ID: id, By: by, Action: o.Action, Key: o.Key.bytes(), Letter: o.Letter, Value: o.Value, NewKey: o.NewKey, Force: o.Force}
	c.Position = o.Position
	if o.Gap != nil {
		c.Gap = &o.Gap[0]
	} else if o.Letter == nil {
		c.Retrying = o.Record
	}
	return c
}

func (l Letter) order(action core.Action) Order {
	return Order{
		Action: action, Key: l.Key, Letter: &l.ID, Record: &l.Record.Origin, Reason: l.Reason, Outcome: Planned,
		task: l.ID.Task, calls: l.Record.Calls, inTurn: l.Parks,
	}
}

// Orders returns an order for each of the commands that end the key's wait.
func (s *Story) Orders(action core.Action) (orders []Order) {
	outline, letters := core.Story{Wait: s.Wait, Missing: s.Missing}, map[core.LetterID]Letter{}
	for _, r := range s.Records {
		outline.Records = append(outline.Records, core.Held{Origin: r.Origin})
	}
	for _, l := range s.Letters {
		outline.Letters, letters[l.ID] = append(outline.Letters, core.Letter{ID: l.ID, Parks: l.Parks}), l
	}
	for _, c := range outline.Commands(action) {
		o := Order{Action: action, Key: &s.Key, Record: c.Retrying, Outcome: Planned, task: s.Task}
		if c.Letter != nil {
			o = letters[*c.Letter].order(action)
		} else if c.Gap != nil {
			o.Gap = &s.Missing[0]
		} else {
			o.calls, o.inTurn = s.Records[0].Calls, true
		}
		orders = append(orders, o)
	}
	return orders
}

// PlanWaits returns the orders for every key that waits for one of the reasons, which are kinds of wait.
func (s *Stage) PlanWaits(ctx context.Context, action core.Action, reasons ...Reason) (orders []Order, err error) {
	v, err := s.survey(ctx)
	if err != nil {
		return nil, err
	}
	seen := map[Key]bool{} // a key that makes progress meanwhile comes again on a later page
	err = v.askAll(ctx, Query{Kind: WaitersKind, Reasons: reasons}, func(a Answer) bool {
		for _, story := range a.Waiters {
			if !seen[story.Key] {
				seen[story.Key], orders = true, append(orders, story.Orders(action)...)
			}
		}
		return true
	})
	return orders, err
}

// PlanLetters returns the orders for the open dead letters that f picks, each task's in the order of writing.
func (s *Stage) PlanLetters(ctx context.Context, action core.Action, f Filter) (orders []Order, err error) {
	v, err := s.survey(ctx)
	if err != nil {
		return nil, err
	}
	err = v.eachOpen(ctx, f, false, func(l Letter) { orders = append(orders, l.order(action)) })
	slices.SortFunc(orders, func(a, b Order) int { return compareIDs(*a.Letter, *b.Letter) })
	return orders, err
}
