package core

import (
	"bytes"
	"time"

	"github.com/eosproc/eosproc/internal/clock"
	"github.com/eosproc/eosproc/processor/stored"
)

// EachWaiter yields the keys with one kind of wait, oldest first, from the place of from in that order. A key's bytes
// are valid only during the call, and yield must not use the inspector.
func (i *Inspector) EachWaiter(wait stored.Wait, from Waiter, yield func(Waiter) bool) {
	// Starting at the oldest wait passes over none of the entries that were deleted before it.
	if oldest := i.waiting.Since(wait); oldest == clock.Never {
		return
	} else if from.Since < oldest {
		from = Waiter{Since: oldest}
	}
	i.batch.Scan(stored.IndexEntry(nil, wait.Index(), from.Since, from.Key), stored.SpaceEnd(wait.Index()), func(entry, value []byte) bool {
		since, key := stored.SplitIndexEntry(entry)
		return yield(Waiter{Key: key, Since: since, Hint: value})
	})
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

// EachLetter yields the open dead letters whose entries are in a range of stored.LetterSpace, so by key and then by
// age. It reads no record. The bytes are valid only during the call, and yield must not use the inspector.
func (i *Inspector) EachLetter(from, to []byte, yield func(LetterHead) bool) {
	i.batch.Scan(from, to, func(entry, value []byte) bool {
		l, err := stored.ReadLetterHead(stored.SlotOf(entry), value)
		i.batch.Check("a dead letter", err)
		return yield(LetterHead{Letter: i.letterOf(stored.OwnerOf(entry), &l), Entry: entry, Bytes: len(value)})
	})
}

// Letter returns the open dead letter in an entry that EachLetter has yielded.
func (i *Inspector) Letter(entry []byte) Letter {
	l, err := stored.ReadLetter(stored.SlotOf(entry), i.batch.Store.Get(entry))
	i.batch.Check("a dead letter", err)
	key := bytes.Clone(stored.OwnerOf(entry))
	i.notes.InferForLetter(key, l)
	whole := i.letterOf(key, l)
	whole.Record = i.view(&l.Event)
	return whole
}

// Letters returns all the open dead letters whose serials are above after.
func (i *Inspector) Letters(after int64) []Letter {
	return i.pickLetters([]byte{stored.LetterSpace}, stored.SpaceEnd(stored.LetterSpace), func(l LetterHead) (take, more bool) {
		return l.ID.Serial > after, true
	})
}

func (i *Inspector) pickLetters(from, to []byte, pick func(LetterHead) (take, more bool)) (letters []Letter) {
	var entries [][]byte
	i.EachLetter(from, to, func(l LetterHead) bool {
		take, more := pick(l)
		if take {
			entries = append(entries, bytes.Clone(l.Entry))
		}
		return more
	})
	for _, entry := range entries {
		letters = append(letters, i.Letter(entry))
	}
	return letters
}

func (i *Inspector) letterOf(key []byte, l *stored.Letter) Letter {
	return Letter{
		ID: stored.LetterID{Task: i.layout.Task, Serial: l.Serial}, Key: key, Reason: l.Reason, Error: l.Problem,
		Attempts: l.Attempts, Written: stored.Time(l.Written), Parks: l.Parks,
	}
}
