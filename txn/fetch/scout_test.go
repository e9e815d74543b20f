package fetch

import (
	"slices"
	"testing"
	"time"

	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/txn/checkpoint"
	"github.com/eosproc/eosproc/txn/internal/txntest"
)

// feed feeds what is pending, and returns the ids of all the commands that the task has obeyed.
func (k *task) feed() (obeyed []string) {
	_, err := k.feeder.Feed(k.t.Context(), time.Now())
	txntest.Must(k.t, err)
	for _, r := range k.outputs {
		if audit := stored.AuditIn(r.Key, r.Value); audit != nil {
			obeyed = append(obeyed, audit.Command.ID)
		}
	}
	return obeyed
}

func TestACommandPassesWaitingStraysAndIsObeyedOnce(t *testing.T) {
	k := newTask(t, "1")
	k.writeStray("2")
	for _, action := range []stored.Action{stored.ClearPosition, stored.Skip} {
		k.Write(k.Rules.Inbox(), nil, (&stored.Command{ID: string(action), Action: action}).Encode())
	}
	k.start(0)
	k.fetchTo("in", 1)
	k.fetchTo(k.Rules.Inbox(), 3)
	k.write("backlog") // The task never fetches this, so the stray stays at the gate.
	for len(k.feed()) == 0 {
		select {
		case <-k.feeder.Scouted():
		case <-time.After(time.Minute):
			t.Fatal("no command got through")
		}
	}
	c := checkpoint.New(offsets.TopicID{})
	k.fetcher.EndBatch(c)
	if at := c.Inputs[k.Rules.Inbox()]; !slices.Equal(k.feed(), []string{"skip"}) || at.Next != 0 {
		t.Fatalf("obeyed %q, with the inbox at %+v", k.feed(), at)
	}

	next := &task{Rig: k.Rig, t: t, fetcher: New(0, false), memory: k.memory, store: k.store, inbox: c.Inputs[k.Rules.Inbox()]}
	next.start(2)
	next.fetchTo(k.Rules.Inbox(), 3)
	if obeyed := next.feed(); !slices.Equal(obeyed, []string{"clear-position"}) {
		t.Errorf("the next session obeyed %q", obeyed)
	}
}

func TestARecordThatTheScoutDoesNotTakeForACommandIsNotPassedOver(t *testing.T) {
	s := scout{fetcher: &Fetcher{inbox: &input{obeyed: 1}}}
	if s.obeyed(&record.Record{Key: make([]byte, stored.MaxKeyBytes+1), Value: (&stored.Command{Action: stored.Skip}).Encode()}) {
		t.Error("a record with too long a key counts as obeyed, and so gets no dead letter")
	}
}
