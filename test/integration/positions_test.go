//go:build unix

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

const byFile = `
  - name: seq
    source: {topic: @in}
    order: {latest: value.file}
    sinks:
      - topic: @out
`

func inFile(key string, file int) *kgo.Record {
	return kgo.KeyStringRecord(key, fmt.Sprintf(`{"file":"log.%06d"}`, file))
}

func TestLatestIsEditedAndPositionsAreCleared(t *testing.T) {
	s := newScene(t, byFile)
	s.create("in", 2)
	rolledOver := inFile("a", 1_000_000)
	s.send("in", inFile("a", 999_999), inFile("b", 999_999), inFile("c", 999_999), rolledOver)
	in := s.start("a")
	s.awaitNoLag("seq", "in")
	s.operate(0, "key", "a").says(`position "log.999999"`, "numbersIn(x)", "after correcting order.latest")
	in.stop()

	s.stages = strings.Replace(byFile, "value.file", "numbersIn(value.file)", 1)
	// Even after a reset, the journal must tell the first expression.
	s.operate(0, "reset", "--keep-state", "--to", "end")
	s.operate(0, "key", "a").says(`position "log.999999", by an earlier order.latest`)
	in = s.start("a").awaitTasks(2) // With no instance in the group, a command is only queued.
	s.operate(0, "retry", "--all", "--reason", "unreadable").says("1 done")
	s.operate(0, "clear-position", "b", "--dry-run").says("1 planned")
	s.operate(0, "clear-position", "b").says("1 done")
	s.operate(0, "clear-position", "b").says("the key has no position")
	s.send("in", inFile("a", 1), inFile("b", 1), inFile("c", 1))
	s.awaitNoLag("seq", "in")
	s.operate(0, "key", "b").says("position 1", `cleared the position "log.999999"`)

	s.operate(0, "clear-position", "--all").says("2 done")
	in.stop()
	s.operate(0, "key", "c").says("cleared the positions of all keys")
	s.start("b")
	s.send("in", inFile("c", 3), inFile("c", 2), inFile("c", 4))
	s.expect("out", inFile("a", 999_999), rolledOver, inFile("b", 999_999), inFile("b", 1), inFile("c", 999_999), inFile("c", 3), inFile("c", 4))
}

// The release stored fingerprints and ids of the bytes, and these are not in their one spelling.
func TestUpgradeKnowsRepeatsOfWhatTheReleaseTook(t *testing.T) {
	for name, test := range map[string]struct {
		settings string
		events   int
	}{
		"sequence": {"order: {sequence: value.n}", 40},
		"identity": {"order: {sequence: value.n, identity: value.id}", 40},
		"latest":   {"order: {latest: value.at}", 40},
		"dedupe":   {"steps: [{dedupe: {id: value.id}}]", 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := newReleaseScene(t, strings.Replace(byFile, "order: {latest: value.file}", test.settings, 1)+"        key: value.id\n")
			events := func(count int, key func(id string) string) (records []*kgo.Record) {
				for n := 1; n <= count; n++ {
					id := fmt.Sprintf(`{"z":%d.0,"a":1}`, n)
					records = append(records, kgo.KeyStringRecord(key(id), fmt.Sprintf(`{"n":%d,"at":5,"id":%s}`, n, id)))
				}
				return records
			}
			oneKey := func(string) string { return "k" }
			s.runRelease(events(test.events, oneKey)...)
			s.send("in", events(test.events+1, oneKey)...)
			s.send("in", events(test.events+2, oneKey)...)
			s.awaitNoLag("seq", "in")
			s.expect("out", events(test.events+2, func(id string) string { return id })...)
			s.expectLetters("seq", nil)
		})
	}
}
