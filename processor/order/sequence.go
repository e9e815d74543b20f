package order

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/setting"
	"github.com/eosproc/eosproc/processor/batch"
	"github.com/eosproc/eosproc/processor/keys"
	"github.com/eosproc/eosproc/processor/stored"
)

// Sequence releases a key's records by the numbers that their producer gave them, with none left out.
var Sequence = &Kind{
	Name: "sequence", Summary: "by sequence number", KnowsRepeats: true, Reorders: true,
	New: func(t *Task) Rule { return &sequence{t, fingerprints{t.Batch}} },
	fields: func(r *reader) []setting.Field {
		return []setting.Field{
			setting.Optional("sequence", r.mustVary(r.beforeTurn.Expression(&r.By), "value.sequenceNo"),
				"An expression for the number that the producer gave the event within its key."),
			setting.Optional("first", firstNumber(r.Settings), "A key's first number, or any to start at the first one seen.").Default("1"),
			setting.Optional("skip_gaps_after", setting.Duration(&r.SkipGapsAfter), "How long to wait for a missing number.").Otherwise("for ever"),
		}
	},
}

func firstNumber(s *Settings) setting.Shape {
	schema := setting.OrVariable(setting.AnyOf(setting.Schema{"type": "integer", "minimum": 0}, setting.Schema{"const": "any"}))
	return setting.Value("whole number, or `any`", schema, "a whole number from 0, or any", func(text string) bool {
		if s.AnyFirst = strings.EqualFold(text, "any"); s.AnyFirst {
			return true
		}
		first, err := strconv.ParseInt(text, 10, 64)
		s.First = first
		return err == nil && first >= 0
	})
}

// sequence compares a record's number with the one that its key expects, which is Next:
//
//	the number is        the record
//	Next                 takes its turn, and so do the early records that follow it without a gap
//	above Next           waits in the stash as an early record
//	already taken        is a duplicate if it has the same fingerprint, and a conflict if not
//	skipped, or too old  is late
//
// A number is used up when its record is admitted, and not when its turn succeeds. So a record that fails keeps
// its place, and its repeats are still dropped.
type sequence struct {
	*Task
	prints fingerprints
}

func (s *sequence) Places(scope *expression.Scope) bool {
	_, err := s.By.Sequence(scope)
	return err == nil
}

func (s *sequence) Admit(k *keys.Key, in *batch.Input) Decision {
	if in.Kind == stored.Tombstone {
		return s.admitTombstone(k, in)
	}
	n, err := s.By.Sequence(&in.Scope)
	if err != nil {
		return unreadable(k, in, fmt.Errorf("sequence %s: %w", s.By.Source(), err))
	}
	in.Number = n
	if _, err := s.identify(in); err != nil {
		return unreadable(k, in, err)
	}
	if k.Deletion != nil {
		noteReplaying(k, n <= k.Deletion.After && n < newest(k) && n < k.Next)
	}
	if !k.Started {
		if k.Started, k.Next = true, s.First; s.AnyFirst {
			k.Next = n
		}
	}
	return s.place(k, in)
}

func (s *sequence) place(k *keys.Key, in *batch.Input) Decision {
	n := in.Number
	if n < k.Next {
		return s.judgeRepeat(k, in, s.prints.of(k, n))
	}
	if held := s.earlyAt(k, n); held.Event != nil {
		return s.judgeRepeat(k, in, held.Print)
	}
	if n == k.Next {
		return s.useNumber(k, &in.Event)
	}
	if s.SkipGapsAfter > 0 && k.Early == 0 {
		k.GapFrom = max(k.TurnAt, in.Arrived)
	}
	s.Stash.Hold(k.At(stored.EarlyLane, n), &in.Event)
	k.Early, k.Highest = k.Early+1, max(k.Highest, n)
	return Decision{Action: Hold}
}

func (s *sequence) earlyAt(k *keys.Key, n int64) keys.Held {
	if k.Early == 0 || n > k.Highest {
		return keys.Held{}
	}
	return s.Stash.Peek(k.At(stored.EarlyLane, n))
}

func (s *sequence) Next(k *keys.Key) keys.Held { return s.earlyAt(k, k.Next) }

func (s *sequence) Release(k *keys.Key, held keys.Held) Decision {
	s.Stash.Remove(held.At)
	if k.Early--; k.Early == 0 {
		k.Highest, k.GapFrom = 0, 0
	}
	return s.useNumber(k, held.Event)
}

// useNumber admits the record that has the number which the key expects.
func (s *sequence) useNumber(k *keys.Key, e *stored.Event) Decision {
	trailer := s.removeTrailer(k, k.Next)
	s.countNumber(k, e.Print)
	k.RestartGap(e.Arrived)
	return Decision{Action: TakeTurn, Trailer: trailer}
}

func (s *sequence) countNumber(k *keys.Key, print stored.Fingerprint) {
	if k.Next++; s.DropRepeats {
		k.Prints = k.Prints[:0]
	} else {
		s.prints.add(k, print)
	}
}

// judgeRepeat decides about a record whose number went to the event with the given fingerprint.
func (s *sequence) judgeRepeat(k *keys.Key, in *batch.Input, earlier stored.Fingerprint) Decision {
	switch {
	case !s.AnyFirst && in.Number < s.First:
		return deadLetter(stored.Late, fmt.Sprintf(
			"number %d is below the first number, %d: set order.first if producers start lower", in.Number, s.First))
	case s.DropRepeats || in.Print == earlier || s.printInFormat1(&in.Scope) == earlier:
		return s.admitRepeat(k, in)
	case earlier == 0:
		return deadLetter(stored.Late, s.whyLate(k, in.Number))
	}
	noteReplaying(k, false)
	return Decision{Action: DeadLetter, Letter: &stored.Letter{Reason: stored.Conflict, Parks: true, Problem: fmt.Sprintf(
		"number %d was already used by a different event: skip this record, or retry it with a corrected number", in.Number)}}
}

// whyLate explains a used number for which the key has no event.
func (s *sequence) whyLate(k *keys.Key, n int64) string {
	why := "it was skipped by skip_gaps_after or by an operator"
	if k.Next-n > Remembered {
		why = "it is too old to be compared with the event that had this number"
	} else if s.AnyFirst {
		why += ", or the key's first record had a higher number"
	}
	return fmt.Sprintf("number %d arrived when the key was already at number %d, so it can no longer be put in order: %s. "+
		"Skip this record, or retry it with a number that is still free", n, k.Next-1, why)
}

func (s *sequence) Forget(k *keys.Key) { s.prints.drop(k) }

func (s *sequence) CheckCorrection(admitted *stored.Event, corrected *expression.Scope) error {
	if admitted.Kind == stored.Tombstone {
		return errCorrectedTombstone
	}
	if n, err := s.By.Sequence(corrected); admitted.Number != stored.NoNumber && (err != nil || n != admitted.Number) {
		return fmt.Errorf("%s must stay %d", s.By.Source(), admitted.Number)
	}
	return nil
}

func (s *sequence) Describe(k *keys.Key) Description {
	if !k.Started {
		return Description{}
	}
	return Description{Next: new(k.Next)}
}
