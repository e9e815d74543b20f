package reset

import (
	"slices"
	"testing"

	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/processor/stored"
)

func TestUniteKeepsHolesAndStopsAtTheLogsEnd(t *testing.T) {
	got := unite([]offsets.Range{{From: 8, To: 20}, {From: 2, To: 4}, {From: 6, To: 6}, {From: 0, To: 2}, {From: 1, To: 3}, {From: 15, To: 30}}, 12)
	if want := []offsets.Range{{From: 0, To: 4}, {From: 8, To: 12}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestUnfinishedRecordsAreCutOutOfTheirOwnPartitionOnly(t *testing.T) {
	unfinished := []stored.Origin{{Topic: "in", Offset: 0}, {Topic: "other", Offset: 2}, {Topic: "in", Partition: 1, Offset: 3}, {Topic: "in", Offset: 5}, {Topic: "in", Offset: 9}}
	got := offsets.Union(without([]offsets.Range{{Topic: "in", To: 9}}, unfinished))
	if want := []offsets.Range{{Topic: "in", From: 1, To: 5}, {Topic: "in", From: 6, To: 9}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
