package operate

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/stored"
)

// letterSearch looks through a stretch of a task's dead letters, and remembers which of them the page will hold.
//
// Letters are stored by key, so a list by age has to look at them all. An index by age would spare that, but each
// letter would be written twice, and the letters of an earlier format would not be in it.
type letterSearch struct {
	Query
	answer *Answer
	// picks is sorted as the page is.
	picks                    []letterPick
	lookedBytes, pickedBytes int
	// last is the entry that was looked at last.
	last []byte
}

type letterPick struct {
	at    Cursor
	entry []byte
	bytes int
}

func (q Query) listLetters(p *core.Inspector, a *Answer) {
	if a.Of = p.Totals().OpenLetters; !q.Reason.mayOccur(p.Totals()) {
		return
	}
	s := letterSearch{Query: q, answer: a}
	from, to := q.letterEntries()
	p.EachLetter(from, to, s.look)
	for _, pick := range s.picks {
		kept := p.Letter(pick.entry)
		l := letterOf(kept, q.Values)
		if q.Values && q.ID != nil {
			l.Record.show(kept.Record.Value, len(kept.Record.Value))
		}
		a.Letters = append(a.Letters, l)
	}
}

// letterEntries returns the range of entries that q has yet to look at.
func (q Query) letterEntries() (from, to []byte) {
	from, to = []byte{stored.LetterSpace}, stored.SpaceEnd(stored.LetterSpace)
	if q.Key != nil {
		from = stored.Prefix(nil, stored.LetterSpace, q.Key.bytes())
		to = stored.SlotsEnd(from)
	}
	if q.After != nil {
		from = []byte(max(Cursor(from), (*q.After)[:len(*q.After)-taskBytes]))
	}
	return from, to
}

func (s *letterSearch) look(l core.LetterHead) bool {
	a := s.answer
	if a.Looked == 0 && !s.After.precedes(letterCursor(l.Key, l.ID)) {
		return true
	}
	if a.Looked == maxLooked || s.lookedBytes >= maxLookedBytes || s.pickedBytes >= s.Bytes || len(s.picks) == s.Limit && !s.Oldest {
		a.Next = new(letterCursor(stored.OwnerOf(s.last), stored.LetterID{Task: *a.Task, Serial: stored.SlotOf(s.last)}))
		return false
	}
	a.Looked, s.lookedBytes, s.last = a.Looked+1, s.lookedBytes+l.Bytes, append(s.last[:0], l.Entry...)
	if !s.matches(&l.Letter) {
		return true
	}
	s.pick(l)
	return s.ID == nil
}

func (s *letterSearch) pick(l core.LetterHead) {
	pick, place := letterPick{bytes: rowBytes + len(l.Key) + len(l.Error)}, len(s.picks)
	if s.Oldest {
		if pick.at = oldestCursor(l.Written, l.ID); !s.OldestAfter.precedes(pick.at) {
			return
		}
		place, _ = slices.BinarySearchFunc(s.picks, pick.at, func(p letterPick, at Cursor) int { return cmp.Compare(p.at, at) })
	}
	if s.answer.Matched++; place == s.Limit || s.OldestBefore != nil && pick.at > *s.OldestBefore {
		return
	}
	if pick.entry = bytes.Clone(l.Entry); s.Values {
		pick.bytes += min(l.Bytes, maxValueBytes)
	}
	if s.picks, s.pickedBytes = slices.Insert(s.picks, place, pick), s.pickedBytes+pick.bytes; len(s.picks) > s.Limit {
		s.picks, s.pickedBytes = s.picks[:s.Limit], s.pickedBytes-s.picks[s.Limit].bytes
	}
}
