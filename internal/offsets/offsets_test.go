package offsets

import (
	"encoding/json"
	"slices"
	"testing"
)

func TestUnionJoinsWhatTouchesAndKeepsHoles(t *testing.T) {
	got := Union([]Range{{From: 8, To: 20}, {From: 2, To: 4}, {From: 6, To: 6}, {From: 0, To: 2}, {From: 1, To: 3}, {From: 15, To: 30}})
	if want := []Range{{From: 0, To: 4}, {From: 8, To: 30}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSetContainsOnlyItsOwnPartitionsOffsets(t *testing.T) {
	set := NewSet(Range{Topic: "in", Partition: 1, From: 7, To: 9}, Range{Topic: "in", Partition: 1, From: 2, To: 4})
	var got []int64
	for offset := range int64(12) {
		if set.Contains("in", 1, offset) {
			got = append(got, offset)
		}
		if set.Contains("in", 0, offset) || set.Contains("other", 1, offset) || (Set{}).Contains("in", 1, offset) {
			t.Errorf("offset %d is found where no range is", offset)
		}
	}
	if want := []int64{2, 3, 7, 8}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRangeKeepsItsStoredForm(t *testing.T) {
	const stored = `{"topic":"in","id":"AQAAAAAAAAAAAAAAAAAAAA","partition":2,"from":3,"to":4}`
	var r Range
	if err := json.Unmarshal([]byte(stored), &r); err != nil || r != (Range{"in", TopicID{1}, 2, 3, 4}) {
		t.Fatalf("read %v, %v", r, err)
	}
	if again, err := json.Marshal(r); err != nil || string(again) != stored {
		t.Errorf("wrote %s, %v", again, err)
	}
}
