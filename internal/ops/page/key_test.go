package page

import (
	"slices"
	"testing"

	"github.com/eosproc/eosproc/internal/ops/operate"
	"github.com/eosproc/eosproc/processor/calls"
	"github.com/eosproc/eosproc/processor/stored"
)

func TestADeadLetterShowsItsCalls(t *testing.T) {
	var report operate.KeyReport
	report.Letters = []operate.Letter{{Record: operate.Record{Calls: []calls.Call{{Step: "charge", Outcome: stored.Succeeded, IdempotencyKey: "c045"}}}}}
	want := []string{"Outcome of step charge: succeeded, with the idempotency key c045"}
	if got := timeline(report, "")[0].Calls; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
