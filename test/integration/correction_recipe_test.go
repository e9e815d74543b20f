//go:build unix

package integration

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The manual makes a correction from `.letters[0].record.value`, which must be the whole value or nothing.
func TestCorrectionIsNeverMadeFromPartOfAValue(t *testing.T) {
	s := newScene(t, relay+"    steps: [{require: headers.ok}]\n")
	s.create("in", 1)
	long := strings.Repeat("x", 100_000)
	s.send("in", kgo.KeyStringRecord("a", long))
	s.runToTheEnd()
	if got := s.operate(0, "key", "a", "--json").document().Letters[0].Record.Value; got != long {
		t.Errorf("key shows %d of %d bytes as the value", len(got), len(long))
	}
	if got := s.operate(0, "dlq", "list", "--json").says("value_start").document().Letters[0].Record.Value; got != "" {
		t.Errorf("the list shows %d of %d bytes as the value", len(got), len(long))
	}
	s.operate(2, "retry", "a", "--value", s.operatorFile("fixed.json", "null\n")).says("holds only null")
}
