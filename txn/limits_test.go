package txn

import "testing"

func TestSourceMayHaveExactlyMaxTasks(t *testing.T) {
	succeed(t, checkWidth("in", MaxTasks))
	if _, fatal := classify(checkWidth("in", MaxTasks+1), "t.s"); !fatal {
		t.Error("one partition more does not stop the stage")
	}
}
