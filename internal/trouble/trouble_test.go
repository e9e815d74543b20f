package trouble

import (
	"slices"
	"testing"
	"time"
)

func TestATroubleKeepsItsStartUntilItIsCleared(t *testing.T) {
	var b Board
	charge, task := OfStep(ServiceFailing, "charge"), OfTask(TaskFailing, 0)
	first, second, third := time.Unix(100, 0), time.Unix(200, 0), time.Unix(300, 0)
	if !b.Raise(Trouble{Place: task, Since: second}) || !b.Raise(Trouble{Place: charge, Since: first, Summary: "503"}) {
		t.Fatal("a new trouble was not reported as new")
	}
	if b.Raise(Trouble{Place: charge, Since: third, Summary: "401"}) {
		t.Error("a known trouble was reported as new")
	}
	if got, want := b.List(), []Trouble{{Place: charge, Since: first, Summary: "401"}, {Place: task, Since: second}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if !b.Clear(charge) || b.Clear(charge) {
		t.Error("a trouble must end exactly once")
	}
	b.Raise(Trouble{Place: charge})
	if got := b.List()[1]; got.Place != charge || !got.Since.After(third) {
		t.Errorf("a trouble that came back is %v, and should begin now", got)
	}
}
