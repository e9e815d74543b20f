package topics

import (
	"testing"

	"github.com/eosproc/eosproc/txn/fatal"
	"github.com/eosproc/eosproc/txn/internal/txntest"
	"github.com/eosproc/eosproc/txn/limits"
)

func TestSourceMayHaveExactlyMaxTasks(t *testing.T) {
	txntest.Must(t, checkWidth("in", limits.MaxTasks))
	if !fatal.Is(checkWidth("in", limits.MaxTasks+1)) {
		t.Error("one partition more does not stop the stage")
	}
}
