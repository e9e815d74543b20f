package pacing

import "testing"

// openJobs has a task open jobs of one size for as long as it is let, and returns the bytes that it then has open.
func openJobs(r *Room, open, size int) int {
	for again := true; again && r.Enter(0); {
		for limit := r.CallLimit(open); open < limit; {
			open += size
		}
		r.Leave(Round{Calls: open, AtCallLimit: true})
		if again = len(r.Granted) > 0; again {
			<-r.Granted
		}
	}
	return open
}

func TestATaskWhoseCallsHangLeavesRoomForTheOthers(t *testing.T) {
	m := NewMemory(256*mib, 2)
	stage, other := m.AddStage(true), m.AddStage(true)
	stage.AddTasks(8)
	other.AddTasks(1)
	size := stage.Calls.Usage().Size
	if hog := openJobs(NewRoom(stage), 0, 10*kib); hog < size/2 || hog > size/8*5 {
		t.Fatalf("a task that is busy alone has %d of %d bytes", hog, size)
	}
	if second := openJobs(NewRoom(stage), 0, 10*kib); second < size/8 || second > size/6 {
		t.Fatalf("a second task has %d of %d bytes", second, size)
	}
	if ofOther := openJobs(NewRoom(other), 0, 10*kib); ofOther < size/10*9 {
		t.Fatalf("another stage's task has %d of %d bytes", ofOther, size)
	}
}

func TestJobsLargerThanThePoolRunOneAtATime(t *testing.T) {
	stage := NewMemory(256*mib, 2).AddStage(true)
	stage.AddTasks(2)
	first, second := NewRoom(stage), NewRoom(stage)
	if a, b := openJobs(first, 0, 100*mib), openJobs(second, 0, 100*mib); a != 100*mib || b != 0 {
		t.Fatalf("the tasks have %d and %d bytes open", a, b)
	}
	first.Close()
	if told := len(second.Granted); told == 0 || openJobs(second, 0, 100*mib) != 100*mib {
		t.Fatalf("once the first task had ended, the second was told %d times and got no job", told)
	}
}

func TestAfterALargeTurnTheOtherTasksWaitForItsCommit(t *testing.T) {
	stage := NewMemory(256*mib, 2).AddStage(false)
	first, second, third := NewRoom(stage), NewRoom(stage), NewRoom(stage)
	first.Enter(0)
	first.Leave(Round{Batch: 30 * mib, Overshoot: 29 * mib})
	if second.Enter(0) || third.Enter(0) || !first.Pressed() {
		t.Fatalf("with a batch of 30 MiB open, the pool is at %+v", stage.Batches.Usage())
	}
	first.EndBatch().Release()
	if len(second.Granted) == 0 || !second.Enter(0) || third.Enter(0) {
		t.Fatalf("after the commit the pool is at %+v, want room for one such turn", stage.Batches.Usage())
	}
}
