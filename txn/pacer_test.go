package txn

import (
	"testing"
	"time"
)

func TestTasksThatCommitTogetherAreSpreadOut(t *testing.T) {
	var p pacer
	start, tasks := time.Unix(1000, 0), make([]pace, 12)
	for i := range tasks {
		p.committed(&tasks[i], 0, start, start.Add(2*time.Millisecond))
	}
	for i := 2; i < len(tasks); i++ {
		if gap := tasks[i].next.Sub(tasks[i-1].next); gap != commitSlot {
			t.Errorf("task %d follows the one before by %v, want %v", i, gap, commitSlot)
		}
	}
}

func TestOnlyRepeatedSlowCommitsLengthenTheRest(t *testing.T) {
	var p pacer
	var task pace
	now := time.Unix(1000, 0)
	for _, c := range []struct{ took, rest time.Duration }{
		{time.Millisecond, markerTime}, {40 * time.Millisecond, markerTime}, {40 * time.Millisecond, 20 * time.Millisecond},
		{time.Second, 20 * time.Millisecond}, {time.Second, longestRest}, {time.Millisecond, markerTime},
	} {
		now = now.Add(time.Minute)
		p.committed(&task, 0, now.Add(-c.took), now)
		if rest := task.next.Sub(now); rest != c.rest {
			t.Errorf("after a commit of %v the rest is %v, want %v", c.took, rest, c.rest)
		}
	}
}

func TestFullBatchesDoNotPutLaterCommitsOff(t *testing.T) {
	var p pacer
	now, tasks := time.Unix(1000, 0), make([]pace, 4)
	for i := range 10_000 {
		start := now
		now = now.Add(commitSlot / 4)
		p.committed(&tasks[i%len(tasks)], 0, start, now)
	}
	for i, task := range tasks {
		if wait := task.next.Sub(now); wait > time.Duration(len(tasks))*widestSlot {
			t.Errorf("task %d must wait %v", i, wait)
		}
	}
}
