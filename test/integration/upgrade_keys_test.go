//go:build unix

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

const spelledKeys = `
  - name: seq
    source: {topic: @in}
    key: fromJSON(key)
    order: {sequence: value.n}
    sinks:
      - topic: @out
`

func spelled(key string, n int) *kgo.Record {
	return kgo.KeyStringRecord(key, fmt.Sprintf(`{"n":%d}`, n))
}

// runRelease has the release take these records, and then starts this version in its place.
func (s *scene) runRelease(records ...*kgo.Record) *instance {
	s.Helper()
	s.create("in", 4)
	s.send("in", records...)
	release := s.start("a")
	s.awaitNoLag("seq", "in")
	release.stop()
	s.upgrade()
	return s.start("a")
}

func TestUpgradeFindsKeysInAnySpelling(t *testing.T) {
	s := newReleaseScene(t, spelledKeys)
	var before, after, want []*kgo.Record
	add := func(stored, other, output string) {
		before, after = append(before, spelled(stored, 1), spelled(stored, 3)), append(after, spelled(other, 2), spelled(stored, 4))
		want = append(want, spelled(output, 1), spelled(output, 2), spelled(output, 3), spelled(output, 4))
	}
	for i := 1; i <= 8; i++ {
		for _, pair := range [][2]string{
			{`{"shop":"s","id":%d}`, `{"id":%d, "shop":"s"}`},
			{`{"id":%d,"shop":"t"}`, `{"shop":"t","id":%d.0}`},
			{`%d.0`, `%d`},
			{`1%d`, `1%d.00`},
			{`[%d.50,{"b":1,"a":2}]`, `[%d.5,{"a":2,"b":1}]`},
		} {
			stored := fmt.Sprintf(pair[0], i)
			add(stored, fmt.Sprintf(pair[1], i), stored)
		}
	}
	add(`"0.1"`, `"0.1"`, `0.1`) // Texts stay apart.
	add(`"0.10"`, `"0.10"`, `0.10`)
	in := s.runRelease(before...).awaitTasks(4)
	for _, key := range []string{`3.0`, `3`, `{"id":3,"shop":"s"}`, `{"shop":"t","id":3}`} {
		if story := s.ask("key", key); story.Wait != "gap" {
			t.Errorf("%s is shown as %+v, want its gap", key, story.storyDocument)
		}
	}
	in.stop()
	s.start("b") // It has only the journal to learn from.
	s.send("in", after...)
	s.expect("out", want...)
	s.expectLetters("seq", nil)
	s.awaitNoLag("seq", "in")
	s.operate(0, "verify")
}

func TestUpgradeParksTwoKeysThatBecomeOne(t *testing.T) {
	t.Parallel()
	for name, stages := range map[string]string{
		"sequence": spelledKeys,
		"arrival":  strings.Replace(spelledKeys, "order: {sequence: value.n}", "steps: [{set: {last: value.n}}]", 1),
	} {
		t.Run(name, func(t *testing.T) {
			s := newReleaseScene(t, stages)
			s.runRelease(spelled(`7.0`, 1), spelled(`7`, 1))
			second := spelled(`7.00`, 2)
			s.send("in", second, spelled(`7.00`, 3))
			problem := s.expectLetters("seq", map[*kgo.Record]string{second: "rejected"})[second].about["error"]
			if !strings.Contains(problem, "7 and 7.0") || !strings.Contains(problem, "eosproc retry") {
				t.Errorf("the letter says %q", problem)
			}
			s.awaitHeld(1)
			s.operate(0, "retry", "7.00")
			s.send("in", spelled(`7.0`, 4))
			s.expect("out", spelled(`7.0`, 1), spelled(`7`, 1), spelled(`7`, 2), spelled(`7`, 3), spelled(`7`, 4))
		})
	}
}

// Neither of these stages stores anything that shows how its keys were spelled.
func TestUpgradeLearnsSpellingsFromTheSource(t *testing.T) {
	t.Parallel()
	t.Run("dedupe ids", func(t *testing.T) {
		s := newReleaseScene(t, strings.Replace(spelledKeys, "order: {sequence: value.n}", "steps: [{dedupe: {id: value.n}}]", 1))
		s.runRelease(spelled(`{"z":1,"a":1}`, 1), spelled(`{"a":2,"z":2}`, 1), spelled(`3.0`, 1))
		for _, key := range []string{`{"a":1,"z":1}`, `{"z":2,"a":2}`, `3`} {
			s.send("in", spelled(key, 1), spelled(key, 2))
		}
		var want []*kgo.Record
		for _, key := range []string{`{"z":1,"a":1}`, `{"a":2,"z":2}`, `3.0`} {
			want = append(want, spelled(key, 1), spelled(key, 2))
		}
		s.expect("out", want...)
	})
	t.Run("a number in text", func(t *testing.T) {
		s := newReleaseScene(t, strings.Replace(spelledKeys, "fromJSON(key)", `'"id-" + string(fromJSON(key))'`, 1))
		s.runRelease(spelled(`1.0`, 1))
		s.send("in", spelled(`1`, 2))
		s.expect("out", spelled(`id-1.0`, 1), spelled(`id-1.0`, 2))
	})
}

// The release kept no note of which key came with which Kafka key, so it is unknown which row to delete.
func TestUpgradeLetsNoTombstonePassUnderAnUnrelatedKafkaKey(t *testing.T) {
	s := newReleaseScene(t, strings.NewReplacer("fromJSON(key)", "value.n", "@in}", "@in, tombstones: pass}").Replace(spelledKeys))
	s.runRelease(spelled("row", 1))
	tombstone := &kgo.Record{Key: []byte("row")}
	s.send("in", tombstone)
	s.expectLetters("seq", map[*kgo.Record]string{tombstone: "unreadable"})
	s.expect("out", spelled("1", 1))
}
