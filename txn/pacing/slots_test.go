package pacing

import (
	"slices"
	"testing"
	"time"
)

func TestTasksThatCommitTogetherAreSpreadOut(t *testing.T) {
	var slots Slots
	start, tasks := time.Unix(1000, 0), slices.Repeat([]Pace{{slots: &slots}}, 12)
	for i := range tasks {
		tasks[i].Committed(start, start.Add(2*time.Millisecond))
	}
	for i := 2; i < len(tasks); i++ {
		if gap := tasks[i].slot.Sub(tasks[i-1].slot); gap != narrowestSlot {
			t.Errorf("task %d follows the one before by %v, want %v", i, gap, narrowestSlot)
		}
	}
}

func TestOnlyRepeatedSlowCommitsLengthenTheRest(t *testing.T) {
	var slots Slots
	task := NewPace(&slots, 0)
	now := time.Unix(1000, 0)
	for _, c := range []struct{ took, rest time.Duration }{
		{time.Millisecond, MarkerTime}, {40 * time.Millisecond, MarkerTime}, {40 * time.Millisecond, 20 * time.Millisecond},
		{time.Second, 20 * time.Millisecond}, {time.Second, longestRest}, {time.Millisecond, MarkerTime},
	} {
		now = now.Add(time.Minute)
		task.Committed(now.Add(-c.took), now)
		if rest := task.slot.Sub(now); rest != c.rest {
			t.Errorf("after a commit of %v the rest is %v, want %v", c.took, rest, c.rest)
		}
	}
}

func TestFullBatchesDoNotPutLaterCommitsOff(t *testing.T) {
	var slots Slots
	now, tasks := time.Unix(1000, 0), slices.Repeat([]Pace{{slots: &slots}}, 4)
	for i := range 10_000 {
		start := now
		now = now.Add(narrowestSlot / 4)
		tasks[i%len(tasks)].Committed(start, now)
	}
	for i, task := range tasks {
		if wait := task.slot.Sub(now); wait > time.Duration(len(tasks))*widestSlot {
			t.Errorf("task %d must wait %v", i, wait)
		}
	}
}
