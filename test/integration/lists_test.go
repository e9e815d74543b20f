//go:build unix

package integration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// offered returns the command in a reply that begins with these words, or "".
func (r reply) offered(words string) string {
	return regexp.MustCompile(`eosproc ` + words + `[^#\n]*`).FindString(r.stdout)
}

// startAsked runs one instance that can be asked, until it has read what was sent.
func (s *scene) startAsked(partitions int, records ...*kgo.Record) *instance {
	s.serveHTTP()
	s.create("in", partitions)
	s.send("in", records...)
	in := s.start("a")
	s.awaitNoLag("seq", "in")
	return in
}

func TestAnOfferedSkipDoesNothingTheSecondTime(t *testing.T) {
	s := newScene(t, picky)
	s.startAsked(1, numbered("A", 1), numbered("A", 3), numbered("A", 6), bad("B", 1), bad("B", 2), numbered("fine", 1))
	for key, after := range map[string]string{"A": "missing 4-5", "B": "0-2 rejected"} {
		skip := s.operate(0, "key", key).offered("skip")
		s.typeIn(skip).says("1 command:")
		s.typeIn(skip).says("Nothing to do")
		s.operate(0, "key", key).says(after)
	}
	s.operate(0, "key", "fine ").says(`nothing is stored for fine\x20`, "done every number below 2 has been processed")
	s.operate(0, "skip", " A").says("Nothing to do", "`eosproc key A`")
	s.expect("out", numbered("A", 1), numbered("A", 3), numbered("fine", 1))
}

func TestAnOfferedRetryMakesOneAttempt(t *testing.T) {
	s := newScene(t, "")
	s.callService("[1h, 1h, 1h]", func(context.Context, subject, int) int { return http.StatusInternalServerError })
	s.startAsked(1, event("A", 1), event("A", 2))
	s.awaitStatus("keys that retry", 1, func(t taskDocument) int { return t.Totals.Waiting.Retry })
	told := s.operate(0, "key", "A")
	s.operate(1, strings.Fields(told.offered("retry"))[1:]...).says("failed again")
	s.typeIn(told.offered("retry")).says("Nothing to do")
	s.typeIn(told.offered("skip")).says("1 done")
	s.typeIn(told.offered("skip")).says("Nothing to do")
}

func TestSkipAllAgainGivesUpNoFurtherGap(t *testing.T) {
	s := newScene(t, picky)
	s.startAsked(1, numbered("A", 1), numbered("A", 3), numbered("A", 6)).stop()
	s.operate(0, "skip", "--all", "--reason", "gap").says("1 queued")
	s.start("a")
	s.awaitNoLag("seq", "in", "seq.inbox")
	s.operate(0, "skip", "--all", "--reason", "gap").says("did not see all its results", "Nothing to do")
	s.operate(0, "skip", "--all", "--reason", "gap").says("numbers 4 to 5", "1 done")
}

func TestEveryRowCanBeReachedByTheOfferedPages(t *testing.T) {
	const many = 150
	records := []*kgo.Record{numbered("Big", 1)}
	for i := range many {
		records = append(records, numbered("Big", 2*i+3), kgo.KeySliceRecord([]byte("Big"), fmt.Appendf(nil, `{"sequenceNo":"%d!"}`, i)), bad(fmt.Sprint("k", i), 1))
	}
	s := newScene(t, picky)
	in := s.startAsked(3, records...)
	// rows follows the offered commands, and counts the different lines that match.
	rows := func(pattern, next string, args ...string) int {
		var found []string
		for r := s.operate(0, args...); ; r = s.typeIn(r.offered(next)) {
			if found = append(found, regexp.MustCompile("(?m)"+pattern).FindAllString(r.stdout, -1)...); r.offered(next) == "" {
				break
			}
		}
		if slices.Sort(found); len(slices.Compact(slices.Clone(found))) != len(found) {
			t.Errorf("%q lists a row twice", args)
		}
		return len(found)
	}
	if told := s.operate(0, "key", "Big").says("(the first 10 of 150)", "dlq list --key Big"); strings.Count(told.stdout, "\n") > 90 {
		t.Errorf("the view is not bounded:\n%s", told.stdout)
	}
	if held := rows(`^\d+ +t\d+\.in/`, "key --limit", "key", "Big", "--limit", "60"); held != many {
		t.Errorf("the pages have %d held records", held)
	}
	for range 2 {
		keys, letters := rows(`^k\d+ `, "keys", "keys", "--search", " K1", "--limit", "40"), rows(`^\d-\d+ `, "dlq list", "dlq", "list", "--search", "bi")
		if keys != 61 || letters != many {
			t.Errorf("the pages have %d keys and %d dead letters", keys, letters)
		}
		s.operate(0, "keys", "--search", "nobody").says("No key that contains 'nobody' is waiting")
		if in != nil {
			in.stop()
			in = nil
		}
	}
}

func TestARetryThatNamesARunningCallInterruptsItOnce(t *testing.T) {
	s := newScene(t, "")
	s.callService("[1h]", func(ctx context.Context, _ subject, _ int) int {
		select {
		case <-ctx.Done():
		case <-t.Context().Done():
		}
		return http.StatusOK
	})
	s.startAsked(1, event("A", 1))
	var told struct{ Since time.Time }
	s.must(json.Unmarshal([]byte(s.operate(0, "key", "A", "--json").stdout), &told))
	retry := []string{"retry", "--record", s.full("in") + "/0@0", "--until", told.Since.Add(time.Millisecond).Format(time.RFC3339Nano), "--timeout", "200ms", "A"}
	s.operate(0, retry...).says("1 command:")
	s.eventually(func() error { // The result may not have come within the timeout.
		if r := s.operate(0, append(retry, "--dry-run")...); !strings.Contains(r.stdout, "has been retried") {
			return errors.New(r.stdout)
		}
		return nil
	})
}
