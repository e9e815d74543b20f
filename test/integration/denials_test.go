//go:build unix

package integration

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// bulkyEvent does not shrink much when it is compressed.
func bulkyEvent(key string, number, bytes int) *kgo.Record {
	var scan strings.Builder
	for scan.Len() < bytes {
		scan.WriteString(rand.Text())
	}
	return kgo.KeyStringRecord(key, fmt.Sprintf(`{"orderNo":%q,"sequenceNo":%d,"scan":%q}`, key, number, scan.String()[:bytes]))
}

func TestASinkWithAHiddenLimitParksOnlyTheKeysOfLargeOutputs(t *testing.T) {
	needApache(t)
	s := newScene(t, sequencer)
	s.withLeastRights(nil) // Those do not let the stage read the sink's settings.
	s.create("out", 1, "max.message.bytes=20000")
	letters := map[*kgo.Record]string{}
	var passed, held []*kgo.Record
	sendRound := func(round int) {
		key := fmt.Sprint("large-", round)
		large, after := bulkyEvent(key, 1, 30000), event(key, 2)
		var small []*kgo.Record
		for i := range 100 { // Together they too are over the limit.
			small = append(small, bulkyEvent(fmt.Sprintf("small-%d-%d", round, i), 1, 500))
		}
		s.send("in", append(small[:50:50], append([]*kgo.Record{large, after}, small[50:]...)...)...)
		passed, held, letters[large] = append(passed, small...), append(held, large, after), "too-large"
		s.awaitNoLag("seq", "in")
	}
	in := s.start("a")
	sendRound(0)
	learned, _ := in.entries()
	for round := 1; round < 5; round++ {
		sendRound(round)
	}
	if count, _ := in.entries(); count != learned {
		t.Errorf("the task came in %d more times after it had learned the limit", count-learned)
	}
	in.stop()
	s.start("a")
	sendRound(5)
	s.expect("out", passed...)
	s.expectLetters("seq", letters)

	s.configure("out", "max.message.bytes", "1000000")
	s.eventually(func() error { // The brokers take a moment to learn of a setting.
		if s.operateAnyhow("retry", "--all"); len(s.read("out", len(passed))) < len(passed)+len(held) {
			return fmt.Errorf("the large outputs are not out")
		}
		return nil
	})
	s.expect("out", append(passed, held...)...)
}

// operateAnyhow runs a command that may fail.
func (s *scene) operateAnyhow(args ...string) { _ = s.command("operator", args...).Run() }

// The output is within the limit as the stage sends it, until the broker inflates it.
func TestAnOutputThatGrowsOnTheBrokerIsADeadLetterAndCallsOnce(t *testing.T) {
	needApache(t)
	s := newScene(t, sequencer)
	provider := s.callService("[10ms]", func(context.Context, subject, int) int { return http.StatusOK })
	s.withLeastRights(nil)
	s.create("out", 1, "max.message.bytes=20000", "compression.type=uncompressed")
	// This leaves the stage as a few hundred bytes.
	large := kgo.KeyStringRecord("a", `{"orderNo":"a","sequenceNo":1,"scan":"`+strings.Repeat("x", 30000)+`"}`)
	s.send("in", event("b", 1), large, event("b", 2))
	s.start("a")
	s.expectLetters("seq", map[*kgo.Record]string{large: "too-large"})
	s.expect("out", event("b", 1), event("b", 2))
	if keys, _ := provider.tally(); keys != 3 {
		t.Errorf("3 records called with %d idempotency keys", keys)
	}
}

func TestADeadLetterThatItsTopicDeniesDoesNotLoop(t *testing.T) {
	needApache(t)
	s := newScene(t, sequencer+"    dead_letter: {topic: @letters}\n")
	s.withLeastRights(nil)
	s.grant(allow(kadm.OpWrite).Topics(s.full("letters")))
	s.create("letters", 1, "cleanup.policy=compact", "max.message.bytes=5000")
	s.sendAsIs("in", &kgo.Record{Value: []byte("no key")}, &kgo.Record{Value: []byte("none either")})
	s.send("in", kgo.KeyStringRecord("a", "not JSON "+string(bulkyEvent("a", 1, 30000).Value)), event("b", 1))
	s.start("a")
	s.expect("out", event("b", 1))
	s.awaitNoLag("seq", "in")
	if letters := s.read("letters", 3); len(letters) != 3 || letters[2].Value != nil {
		t.Errorf("%d letters, want 3, the last of them without its record", len(letters))
	}
}
