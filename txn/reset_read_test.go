package txn

import (
	"slices"
	"testing"
)

func TestUniteKeepsHolesAndStopsAtTheLogsEnd(t *testing.T) {
	got := unite([]readSpan{{From: 8, To: 20}, {From: 2, To: 4}, {From: 6, To: 6}, {From: 0, To: 2}, {From: 1, To: 3}, {From: 15, To: 30}}, 12)
	if want := []readSpan{{From: 0, To: 4}, {From: 8, To: 12}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
