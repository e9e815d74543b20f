//go:build unix

package integration

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestUnreadableRecordsNeverStopThePartition(t *testing.T) {
	s := newScene(t, sequencer)
	s.create("in", 1)
	tombstone := &kgo.Record{Key: []byte("a")}
	bad := []*kgo.Record{tombstone, {}, {Key: []byte{}, Value: []byte{}}}
	for _, value := range []string{
		`{"orderNo":"a","sequenceNo":`,
		`{"orderNo":"a","sequenceNo":99} trailing`,
		"\xff\xfe\x00 binary",
		`null`,
		`[1]`,
		`{"sequenceNo":1}`,
		`{"orderNo":null,"sequenceNo":1}`,
		`{"orderNo":"a"}`,
		`{"orderNo":"a","sequenceNo":null}`,
		`{"orderNo":"a","sequenceNo":"two"}`,
		`{"orderNo":"a","sequenceNo":1.5}`,
		`{"orderNo":"a","sequenceNo":-1}`,
		`{"orderNo":"a","sequenceNo":18446744073709551617}`,
		`{"orderNo":"a","sequenceNo":"99999999999999999999"}`,
	} {
		bad = append(bad, kgo.KeyStringRecord("a", value))
	}
	var good []*kgo.Record
	reasons := map[*kgo.Record]string{}
	for i, r := range bad {
		good, reasons[r] = append(good, event("a", i+1)), "unreadable"
		s.send("in", r, good[i])
	}
	s.start("a")
	s.awaitNoLag("seq", "in")
	s.expect("out", good...)
	letters := s.expectLetters("seq", reasons)
	if cause := letters[tombstone].about["error"]; !strings.Contains(cause, "source.tombstones") {
		t.Errorf("the tombstone's error does not name the setting for it: %s", cause)
	}
}

func TestUnreadableRecordsInArrivalOrder(t *testing.T) {
	s := newScene(t, relay+"        when: value.sequenceNo > 0\n")
	s.create("in", 1)
	keyless, broken := event("", 1), kgo.KeyStringRecord("a", "{")
	keyless.Key = nil
	s.send("in", event("a", 1), keyless, event("b", 1), broken, event("a", 2), event("b", 2))
	s.start("a")
	s.awaitNoLag("seq", "in")
	s.expectLetters("seq", map[*kgo.Record]string{keyless: "unreadable", broken: "unreadable"})
	// With no number to hold it by, key a is parked.
	s.expect("out", event("a", 1), event("b", 1), event("b", 2))
}

// defaultLimit is the broker's message.max.bytes.
const defaultLimit = 1_048_588

// sized is an event that fills a batch of exactly so many bytes, and that snappy cannot shrink.
func sized(key string, number, batchBytes int) *kgo.Record {
	// These sizes hold for a short key and a value of 8 KiB to 1 MiB.
	const batchHeader, recordFraming = 61, 11
	start, end := fmt.Sprintf(`{"orderNo":%q,"sequenceNo":%d,"scan":"`, key, number), `"}`
	noise := make([]byte, batchBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	room := batchBytes - batchHeader - recordFraming - len(key) - len(start) - len(end)
	return kgo.KeyStringRecord(key, start+base64.StdEncoding.EncodeToString(noise)[:room]+end)
}

// sendLarge writes each record as is, uncompressed and in a batch of its own.
func (s *scene) sendLarge(topic string, records ...*kgo.Record) error {
	client := s.newClient(kgo.ProducerBatchMaxBytes(8<<20), kgo.ProducerBatchCompression(kgo.NoCompression()))
	defer client.Close()
	for _, r := range records {
		if err := s.sendWith(client, topic, r); err != nil {
			return err
		}
	}
	return nil
}

func TestRecordsAtTheSizeLimitPassEveryPath(t *testing.T) {
	s := newScene(t, sequencer)
	s.create("in", 2)
	if s.sendLarge("in", sized("a", 2, defaultLimit+1)) == nil {
		t.Fatal("the broker took one byte more, so these records are not at its limit")
	}
	early, broken := sized("a", 2, defaultLimit), sized("a", 9, defaultLimit)
	broken.Value[0] = '?'
	s.must(s.sendLarge("in", s.astray("in", early, broken)...))
	s.sendAstray("in", event("a", 3))
	first := s.start("a")
	s.awaitNoLag("seq", "in")
	s.expectLetters("seq", map[*kgo.Record]string{broken: "unreadable"})

	first.stop()
	s.wipe("a")
	s.send("in", event("a", 1))
	s.start("a")
	s.expect("out", event("a", 1), early, event("a", 3))
}

func TestOutputOverTheSinksLimitParksItsKey(t *testing.T) {
	s := newScene(t, sequencer)
	s.create("in", 1, "max.message.bytes=4194304")
	s.create("out", 1)
	fits, huge := sized("b", 1, defaultLimit-4096), sized("a", 2, 2*defaultLimit)
	s.must(s.sendLarge("in", event("a", 1), huge, event("a", 3), fits, event("b", 2)))
	s.start("a")
	s.awaitNoLag("seq", "in")
	s.expectLetters("seq", map[*kgo.Record]string{huge: "too-large"})
	s.expect("out", event("a", 1), fits, event("b", 2))
}

// Whether such a record fits depends on a few bytes of framing and compression, so both fates are right.
func TestOutputAtTheSinksLimitIsWrittenOrDeadLettered(t *testing.T) {
	s := newScene(t, sequencer)
	s.create("in", 1)
	s.create("out", 1)
	sent := map[string]*kgo.Record{}
	for _, under := range []int{0, 1, 16, 64, 256, 1024} {
		key := fmt.Sprint("under-", under)
		sent[key] = sized(key, 1, defaultLimit-under)
		s.must(s.sendLarge("in", sent[key]))
	}
	s.start("a")
	s.awaitNoLag("seq", "in")
	for _, r := range s.read("out", 0) {
		if input := sent[string(r.Key)]; input == nil || !reflect.DeepEqual(contentOf(r), contentOf(input)) {
			t.Errorf("unexpected output%v", contentOf(r))
		}
		delete(sent, string(r.Key))
	}
	reasons := map[*kgo.Record]string{}
	for _, r := range sent {
		reasons[r] = "too-large"
	}
	s.expectLetters("seq", reasons)
}
