//go:build unix

package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

// picky rejects an event that says it is bad, and takes the Kafka key, which can be any bytes.
const picky = `
  - name: seq
    source: {topic: @in}
    order: {sequence: value.sequenceNo}
    steps:
      - require: value.bad != true
    sinks:
      - topic: @out
`

func numbered(key string, number int) *kgo.Record {
	return kgo.KeySliceRecord([]byte(key), fmt.Appendf(nil, `{"sequenceNo":%d}`, number))
}

func bad(key string, number int) *kgo.Record {
	return kgo.KeySliceRecord([]byte(key), fmt.Appendf(nil, `{"sequenceNo":%d,"bad":true}`, number))
}

func TestRetryTwiceAcrossAKillAndThenReplay(t *testing.T) {
	s := newScene(t, "")
	var mended atomic.Bool
	called, killed := make(chan struct{}, 16), make(chan struct{})
	s.callService("[]", func(_ context.Context, about subject, _ int) int {
		if about.Number == 2 && !mended.Load() {
			return http.StatusUnprocessableEntity
		} else if about.Number == 2 {
			called <- struct{}{}
			select {
			case <-killed:
			case <-t.Context().Done():
			}
		}
		return http.StatusOK
	})
	instances := s.startThree()
	s.send("in", event("A1", 1), event("A1", 2), event("A1", 3), event("A1", 4))
	s.awaitParked(1)
	s.awaitHeld(2)
	s.askInstances("keys").says("A1 parked", "(rejected)", "422")
	s.askInstances("key", "A1").says("expects number 2", "-1 A1 # try again", "-1 A1 # go on without")
	s.operate(1, "retry", "A1").says("1 failed again", "422")

	// The owner dies in the middle of the retried call, and the second retry finds the key in any state.
	mended.Store(true)
	owner := s.ownerOf("A1", instances)
	s.operate(0, "retry", "A1", "--timeout", "300ms")
	s.eventually(func() error {
		if len(called) == 0 {
			return fmt.Errorf("the service was not called again")
		}
		return nil
	})
	instances[owner].Kill()
	close(killed)
	s.operate(0, "retry", "A1", "--timeout", "300ms")
	s.start(owner) // It listens on another port.
	s.operate(0, "dlq", "replay")

	s.expect("out", event("A1", 1), event("A1", 2), event("A1", 3), event("A1", 4))
	s.askInstances("keys").says("No key is waiting")
	if d := s.ask("dlq", "list", "--all"); d.Total != 2 || d.Letters[0].Open || d.Letters[1].Open {
		t.Errorf("want two closed letters, got %+v", d.Letters)
	}
	if audits := s.ask("key", "A1").Audits; len(audits) < 2 || !audits[1].Done || !strings.Contains(audits[1].By, "@") {
		t.Errorf("the audit trail is %+v", audits)
	}
}

func TestOneCommandFreesTenThousandKeys(t *testing.T) {
	const keys = 10_000
	s := newScene(t, picky)
	instances := s.startThree()
	var in, want []*kgo.Record
	for i := range keys {
		key := fmt.Sprint("k", i)
		in, want = append(in, bad(key, 1), numbered(key, 2)), append(want, bad(key, 1), numbered(key, 2))
	}
	s.send("in", in...)
	s.awaitParked(keys)
	s.awaitHeld(keys)

	all := s.askInstances("keys", "--json", "--limit", "0").document().Keys
	var paged []storyDocument
	for args := []string{"keys", "--reason", "rejected", "--limit", "4000"}; ; {
		page := s.ask(args...)
		if paged = append(paged, page.Keys...); page.Next == nil {
			break
		}
		args = append(args[:5], "--after", strings.Trim(string(page.Next), `"`))
	}
	if len(all) != keys || !reflect.DeepEqual(paged, all) {
		t.Fatalf("the list has %d keys and its pages %d; want the same %d", len(all), len(paged), keys)
	}

	s.stages = strings.Replace(picky, "value.bad != true", "value.sequenceNo > 0", 1)
	for _, in := range instances {
		in.stop()
	}
	if stored := s.ask("keys", "--limit", "0").Keys; !reflect.DeepEqual(stored, all) {
		t.Fatal("Kafka and the instances list different keys")
	}
	for name := range instances {
		s.start(name)
	}
	s.awaitMembers("seq", 3)
	s.askInstances("keys")
	r := s.operate(0, "retry", "--all", "--reason", "rejected").says("10000 commands: 10000 done")
	t.Logf("retry --all took %v for %d keys", r.took, keys)
	s.expect("out", want...)
	s.operate(0, "retry", "--all").says("Nothing to do")
}

func TestOddKeysShowAsTextAndCanBeRetried(t *testing.T) {
	s := newScene(t, picky)
	s.startThree()
	keys := []string{"<script>alert(1)</script>", "two\nlines", "\x1b[2J\u009b\u202e", "\xff\xfe\x00", `it's $HOME \n`, "-f", " padded ", ""}
	var want []*kgo.Record
	for _, key := range keys {
		s.send("in", bad(key, 1), numbered(key, 2))
		want = append(want, numbered(key, 1), numbered(key, 2))
	}
	s.awaitParked(len(keys))
	s.awaitHeld(len(keys))
	isText := func(r reply) reply {
		t.Helper()
		all := r.stdout + r.stderr
		if !utf8.ValidString(all) || strings.ContainsFunc(all, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("not plain text: %q", all)
		}
		return r
	}
	for _, args := range [][]string{{"keys"}, {"dlq", "list", "--all"}, {"retry", "--all", "--dry-run"}} {
		if lines := strings.Count(isText(s.operate(0, args...)).stdout, "\n"); lines > len(keys)+1 && args[0] != "retry" {
			t.Errorf("%q printed %d lines for %d keys", args, lines, len(keys))
		}
		isText(s.operate(0, append(args, "--json")...))
	}
	s.operatorFile("fixed.json", "\ufeff{\"sequenceNo\":1}\r\n")
	for _, listed := range s.ask("keys").Keys {
		told := isText(s.askInstances("key", "--", listed.Key)).says("wait parked")
		s.typeIn(strings.Replace(regexp.MustCompile(`(?m)^eosproc dlq value .*`).FindString(told.stdout), "> fixed.json", "", 1)).says(`"bad":true`)
		isText(s.typeIn(regexp.MustCompile(`(?m)^eosproc retry --id \S+ --value .*`).FindString(told.stdout))).says("1 done")
	}
	s.expect("out", want...)
}

func TestCommandsWithNoInstance(t *testing.T) {
	s := newScene(t, picky)
	s.settings = "http: 127.0.0.1:0"
	s.create("in", 2)
	s.operate(0, "status").says("has not run")
	s.operate(1, "keys").says("has not run")
	s.send("in", numbered("gap", 1), numbered("gap", 4), numbered("gap", 7), bad("parked", 1), numbered("parked", 2), numbered("fine", 1),
		numbered("fine", 0))
	s.sendAsIs("in", kgo.StringRecord("no key"))
	in := s.start("a")
	s.awaitNoLag("seq", "in")

	questions := [][]string{{"keys"}, {"keys", "--reason", "gap"}, {"key", "gap"}, {"key", "parked"}, {"key", "fine"}, {"key", "unknown"}, {"dlq", "list"}}
	var live []string
	for _, args := range questions {
		live = append(live, s.askInstances(append(args, "--json")...).stdout)
	}
	in.stop()
	changelog := s.ends("seq.changelog")
	for i, args := range questions {
		if r := s.operate(0, append(args, "--json")...).says("no instance is running"); r.stdout != live[i] {
			t.Errorf("%q from Kafka:\n%sfrom the instance:\n%s", args, r.stdout, live[i])
		}
	}
	if d := s.ask("key", "gap"); d.Expected != 2 || d.Held != 2 || !reflect.DeepEqual(d.Missing, [][2]int{{2, 3}, {5, 6}}) {
		t.Errorf("the story of a gap is %+v", d.storyDocument)
	}
	for filter, want := range map[string]int{"--reason=late": 1, "--reason=parked": 1, "--key=fine": 1, "--error=Kafka key": 1, "--since=1h": 3, "--until=1h": 0} {
		if got := s.ask("dlq", "list", filter).Total; got != want {
			t.Errorf("dlq list %s finds %d letters, want %d", filter, got, want)
		}
	}
	s.send("in", numbered("fine", 2))
	s.awaitStatus("lag", 1, func(t taskDocument) int { return t.Lag })
	s.operate(0, "status").says("0 instances", "To start one: eosproc run", "stopped", "all 1 2 3 1 0 1 0 3")

	s.operate(0, "skip", "parked", "--dry-run").says("nothing was sent")
	fixed := s.operatorFile("fixed.json", `{"sequenceNo":1}`)
	for range 2 {
		s.operate(0, "retry", "parked", "--value", fixed).says("queued: no instance is running", "only the first has an effect")
		s.operate(0, "skip", "gap").says("numbers 2 to 3", "queued")
	}
	s.operate(0, "skip", "--id", s.ask("dlq", "list", "--reason", "unreadable").Letters[0].ID).says("(none)", "queued")
	if !reflect.DeepEqual(s.ends("seq.changelog"), changelog) {
		t.Error("a command wrote to the changelog")
	}
	s.start("a")
	s.awaitNoLag("seq", "in", "seq.inbox")
	s.expect("out", numbered("gap", 1), numbered("gap", 4), numbered("parked", 1), numbered("parked", 2), numbered("fine", 1), numbered("fine", 2))
	s.operate(0, "key", "parked").says("retry --value retried dead letter", "is not open")
	s.operate(0, "skip", "--all", "--reason", "late").says("1 done")
	s.operate(0, "dlq", "list").says("No dead letters")
}

func TestAResentCorrectionIsNotThrownAway(t *testing.T) {
	s := newScene(t, picky)
	s.serveHTTP()
	s.create("in", 1)
	s.send("in", numbered("V", 1), bad("V", 2), numbered("V", 2), numbered("V", 3))
	s.start("a")
	s.awaitNoLag("seq", "in")
	s.operate(2, "skip", "V").says("nothing was skipped", "0-1 (rejected), 0-2 (conflict)", "--id")
	s.operate(0, "retry", "V", "--dry-run").says("retry dead letter 0-1", "1 command:")
	s.operate(0, "key", "V").says("0-2 conflict, at", "Next eosproc dlq value 0-2 V > fixed.json #",
		"eosproc retry --id 0-1 --value fixed.json V # try a corrected value, such as that of dead letter 0-2",
		"eosproc retry --id 0-2 --value fixed.json V #", "eosproc skip --id 0-2 V #")
	for value, why := range map[string]string{`{"sequenceNo":7}`: "must stay 2", `{"sequenceNo":`: "was not used"} {
		s.operate(1, "retry", "--id", "0-1", "--value", s.operatorFile("fixed.json", value)).says("1 refused", why)
	}
	fixed := s.operatorFile("fixed.json", `{"sequenceNo":2}`)
	s.operate(0, "retry", "--id", "0-1", "--value", fixed).says("1 key parked", "another dead letter parks the key")
	s.operate(0, "retry", "V").says("Nothing to do: the dead letter is a conflict", "cannot pass unchanged")
	s.operate(0, "skip", "--id", "0-2").says("1 done")
	s.expect("out", numbered("V", 1), numbered("V", 2), numbered("V", 3))
	s.operate(1, "retry", "V", "--value", fixed).says("no record to correct")
	s.operate(0, "retry", "nope", "--json").says(`"reason":"nothing is stored for the key"`)
}

func TestAResultSaysWhatTheKeyWaitsForNext(t *testing.T) {
	s := newScene(t, picky)
	s.serveHTTP()
	s.create("in", 1)
	s.send("in", bad("twice", 1), bad("twice", 2), numbered("gaps", 2), numbered("gaps", 4), kgo.KeyStringRecord("gaps", "{}"))
	s.start("a")
	s.awaitNoLag("seq", "in")
	s.operate(0, "key", "gaps").says("Z from ", "eosproc retry --id 0-2 --value fixed.json gaps # try a corrected value eosproc skip --gap 1 gaps #")
	s.operate(0, "skip", "twice").says("key parked: the command was carried out, but a later record of the key became dead letter 0-3")
	s.operate(0, "skip", "gaps").says("done; the key now waits for a missing number")
}

func TestACorrectionForAnotherTaskIsOnlySentHome(t *testing.T) {
	s := newScene(t, sequencer)
	s.serveHTTP()
	s.create("in", 2)
	s.sendAsIs("in", kgo.StringRecord("{}"))
	s.start("a")
	s.awaitNoLag("seq", "in")
	s.operate(0, "retry", "--id", "0-1", "--value", s.operatorFile("fixed.json", string(event(onOne, 1).Value))).says("1 sent home")
	s.expect("out", event(onOne, 1))
}

func TestRetryAndSkipAKeyThatWaitsForAnAttempt(t *testing.T) {
	s := newScene(t, "")
	s.callService("[1h, 1h, 1h]", func(_ context.Context, about subject, nth int) int {
		if about.Number == 1 && (about.Order == "never" || nth < 3) {
			return http.StatusInternalServerError
		}
		return http.StatusOK
	})
	s.create("in", 1)
	s.send("in", event("third", 1), event("never", 1), event("never", 2))
	s.start("a")
	s.awaitStatus("keys that retry", 2, func(t taskDocument) int { return t.Totals.Waiting.Retry })
	s.operate(0, "key", "third").says("serves no HTTP", "attempt 1 failed", "500")
	s.operate(1, "retry", "third").says("failed again: the record waits for another attempt")
	s.operate(0, "retry", "third").says("1 done")
	s.operate(0, "skip", "never").says("1 done")
	s.expect("out", event("third", 1), event("never", 2))
	s.operate(0, "dlq", "list", "--all").says("closed never exhausted")
}

func TestLiveButNotReadyDuringALongRestore(t *testing.T) {
	s := newScene(t, sequencer)
	s.create("in", 1)
	s.send("in", event("a", 1), event("a", 3))
	first := s.start("a")
	s.awaitNoLag("seq", "in")
	first.stop()
	s.wipe("a")

	// No restore can read past an open transaction, so this one lasts as long as the test likes.
	blocker := s.newClient(kgo.TransactionalID(s.full("blocker")), kgo.TransactionTimeout(5*time.Minute))
	defer blocker.Close()
	s.must(blocker.BeginTransaction())
	s.must(s.sendWith(blocker, "seq.changelog", kgo.KeyStringRecord("never", "committed")))
	addr := s.serveHTTP()
	s.start("a")
	s.eventually(func() error {
		if restoring, err := metric(addr, `eosproc_task_phase{phase="restoring",stage="seq",task="0"}`); restoring != 1 {
			return fmt.Errorf("the task is not restoring: %w", err)
		}
		return nil
	})
	s.operate(0, "status").says("restoring (")
	s.must(answers(addr, "/livez", http.StatusOK))
	s.must(answers(addr, "/readyz", http.StatusServiceUnavailable))
	s.operate(0, "keys").says("its phase is restoring", "a gap")

	s.must(blocker.EndTransaction(s.ctx, kgo.TryAbort))
	s.eventually(func() error { return answers(addr, "/readyz", http.StatusOK) })
}

func answers(addr, path string, want int) error {
	response, err := (&http.Client{Timeout: patience}).Get("http://" + addr + path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != want {
		return fmt.Errorf("%s answers %d, want %d", path, response.StatusCode, want)
	}
	return nil
}

func TestAnswersAmongManyKeys(t *testing.T) {
	keys, everyGap := scaled(20_000, 5_000_000), 500
	s := newScene(t, picky)
	instances := s.startThree()
	for first := 0; first < keys; first += 20_000 {
		var records []*kgo.Record
		for i := first; i < first+20_000; i++ {
			records = append(records, numbered(fmt.Sprint("order-", i), 1))
			if i%everyGap == 0 {
				records = append(records, numbered(fmt.Sprint("order-", i), 3))
			}
		}
		s.send("in", records...)
	}
	s.awaitNoLag("seq", "in")
	s.awaitHeld(keys / everyGap)
	questions := [][]string{{"status"}, {"keys", "--limit", "30"}, {"key", "order-1000"}}
	check := func(r reply, args []string) time.Duration {
		if d := r.document(); args[0] == "keys" && len(d.Keys) != 30 || args[0] == "key" && (d.Wait != "gap" || d.Expected != 2) {
			told, _ := json.Marshal(d)
			t.Fatalf("%q answers %s", args, told)
		}
		return r.took
	}
	for _, args := range questions {
		took := make([]time.Duration, scaled(1, 11))
		for i := range took {
			took[i] = check(s.askInstances(append(args, "--json")...), args)
		}
		slices.Sort(took)
		t.Logf("%d keys, from instances: %s took %v (median of %d; slowest %v)", keys, args[0], took[len(took)/2], len(took), took[len(took)-1])
	}
	for _, in := range instances {
		in.stop()
	}
	for _, args := range questions {
		t.Logf("%d keys, from Kafka: %s took %v", keys, args[0], check(s.operate(0, append(args, "--json")...), args))
	}
}
