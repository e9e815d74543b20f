package topics

import (
	"testing"

	"github.com/eosproc/eosproc/internal/fault"
	"github.com/eosproc/eosproc/txn/internal/txntest"
	"github.com/eosproc/eosproc/txn/limits"
)

func TestSourceMayHaveExactlyMaxTasks(t *testing.T) {
	txntest.Must(t, checkWidth("in", limits.MaxTasks))
	if !fault.Of(checkWidth("in", limits.MaxTasks+1)).Stops() {
		t.Error("one partition more does not stop the stage")
	}
}
