package core

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/eosproc/eosproc/internal/clock"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/batch"
	"github.com/eosproc/eosproc/processor/keys"
	"github.com/eosproc/eosproc/processor/stored"
)

// Inspector answers an operator's questions from a task's store, which it does not change.
type Inspector struct{ *task }

// NewInspector reads a store that no Processor is using, such as one that a tool has loaded from the changelog.
func NewInspector(rules *Rules, layout Layout, store batch.Store, totals stored.Totals) *Inspector {
	return &Inspector{newTask(rules, layout, store, totals)}
}

// Totals returns the task's counts.
func (i *Inspector) Totals() stored.Totals { return i.batch.Totals }

// Err reports a stored entry that could not be read, which makes the answers so far incomplete.
func (i *Inspector) Err() error { return i.batch.Err() }

// HomeOf returns the task that holds key's state.
func (i *Inspector) HomeOf(key []byte) int32 { return i.homeOf(key) }

// Key tells where a key stands, with up to 100 entries in each list.
func (i *Inspector) Key(key []byte) KeyStatus { return i.status(key, 100) }

// Outline is Key with only the first entry of each list, which is enough for Commands and cheap for many keys.
func (i *Inspector) Outline(key []byte) KeyStatus { return i.status(key, 1) }

func (i *Inspector) status(key []byte, shown int) KeyStatus {
	k := keys.Read(i.batch, key)
	s := KeyStatus{
		Key: key, Known: k.Exists(), Wait: k.Indexed.Wait, Since: stored.Time(k.Indexed.Since), Held: k.Held(),
		Attempts: k.Attempts, NextAttempt: stored.Time(k.RetryAt), LastError: k.LastError,
		OpenLetters: k.Letters, Letters: i.lettersOf(k, shown), Finished: stored.Time(k.FinishedAt), State: map[string]json.RawMessage{},
	}
	for _, state := range []record.State{i.rules.State, k.State} {
		for name, value := range state.All() {
			s.State[string(name)] = value
		}
	}
	i.listHeld(k, &s, shown)
	progress := i.rule.Describe(k)
	if s.Position = progress.Position; progress.Next != nil {
		s.Expected = new(s.firstUndone(*progress.Next))
	}
	if patience := i.rules.Order.SkipGapsAfter; patience > 0 && s.Wait == stored.Gap {
		s.SkipsAt = s.Since.Add(patience)
	}
	return s
}

// listHeld fills in Records and Missing.
func (i *Inspector) listHeld(k *keys.Key, s *KeyStatus, shown int) {
	show := func(_ int64, value []byte) bool {
		if len(s.Records) < shown {
			held := i.stash.Decode(value)
			if len(s.Records) == 0 && k.LastError != "" {
				i.notes.InferForRetry(k.Name(), held, k.LastError)
			}
			s.Records = append(s.Records, i.view(held))
		}
		return len(s.Records) < shown
	}
	if k.Queued() > 0 {
		i.stash.Scan(k.QueueHead(), show)
	}
	if next, left := k.Next, k.Early; left > 0 {
		i.stash.Scan(k.At(stored.EarlyLane, next), func(n int64, value []byte) bool {
			if n > next {
				s.Missing = append(s.Missing, [2]int64{next, n - 1})
			}
			next, left = n+1, left-1
			moreGaps := k.Highest-n > left
			return show(n, value) || moreGaps && len(s.Missing) < shown
		})
	}
	if len(k.Lines) > 0 {
		i.stash.Scan(k.At(stored.ClockLane, 0), show)
	}
}

func (i *Inspector) view(e *stored.Event) Held {
	held := Held{Origin: e.Origin(), Arrived: stored.Time(e.Arrived), Value: e.Value, Calls: i.notes.List(e)}
	if e.Number != stored.NoNumber {
		held.Number = new(e.Number)
	}
	return held
}

func (i *Inspector) lettersOf(k *keys.Key, shown int) (letters []Letter) {
	if k.Letters == 0 {
		return nil
	}
	from, parking := stored.Prefix(nil, stored.LetterSpace, k.Name()), k.Parking
	i.scanLetters(from, stored.SlotsEnd(from), func(l Letter) bool {
		if l.Parks || len(letters) < shown {
			letters = append(letters, l)
		}
		if l.Parks {
			parking--
		}
		return parking > 0 || len(letters) < shown
	})
	return letters
}

// Letters lists up to limit open dead letters, by key and then by age. after is the last of an earlier page, or nil.
func (i *Inspector) Letters(after *Letter, limit int) (page []Letter) {
	from := []byte{stored.LetterSpace}
	if after != nil {
		from = stored.LetterEntry(nil, after.Key, after.ID.Serial+1)
	}
	i.scanLetters(from, stored.SpaceEnd(stored.LetterSpace), func(l Letter) bool {
		page = append(page, l)
		return len(page) < limit
	})
	return page
}

func (i *Inspector) scanLetters(from, to []byte, yield func(Letter) bool) {
	i.batch.Scan(from, to, func(entry, value []byte) bool {
		l, err := stored.ReadLetter(stored.SlotOf(entry), value)
		i.batch.Check("a dead letter", err)
		key := bytes.Clone(stored.OwnerOf(entry))
		i.notes.InferForLetter(key, l)
		return yield(Letter{
			ID: stored.LetterID{Task: i.layout.Task, Serial: l.Serial}, Key: key, Reason: l.Reason, Error: l.Problem,
			Attempts: l.Attempts, Written: stored.Time(l.Written), Parks: l.Parks, Record: i.view(&l.Event),
		})
	})
}

// Waiters lists up to limit keys with one kind of wait, oldest first. after is the last of an earlier page, or nil.
func (i *Inspector) Waiters(wait stored.Wait, after *Waiter, limit int) (page []Waiter) {
	from := stored.IndexEntry(nil, wait.Index(), i.waiting.Since(wait), nil)
	if after != nil {
		from = append(stored.IndexEntry(nil, wait.Index(), after.Since.UnixMilli(), after.Key), 0)
	}
	i.batch.Scan(from, stored.SpaceEnd(wait.Index()), func(entry, _ []byte) bool {
		since, key := stored.SplitIndexEntry(entry)
		page = append(page, Waiter{Key: bytes.Clone(key), Since: stored.Time(since)})
		return len(page) < limit
	})
	return page
}

// OldestWait returns when the longest wait of these kinds began, or the zero time if no key has one.
func (i *Inspector) OldestWait(waits ...stored.Wait) time.Time {
	oldest := int64(clock.Never)
	for _, wait := range waits {
		oldest = min(oldest, i.waiting.Since(wait))
	}
	if oldest == clock.Never {
		return time.Time{}
	}
	return stored.Time(oldest)
}
