package core

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/eosproc/eosproc/internal/record"
)

// The methods of this file read the store, so they answer as of the last Flush.

// shown bounds each list in a Story.
const shown = 100

// Story is all that a task knows of one key.
type Story struct {
	Key   []byte    `json:"key"`
	Known bool      `json:"known"`
	Wait  Wait      `json:"wait"`
	Since time.Time `json:"since,omitzero"`

	// Position is how far the key has come under the latest rule, for people to read.
	Position string `json:"position,omitempty"`
	// Expected is the lowest number that has not arrived or not had its turn, under a sequence rule.
	Expected *int64     `json:"expected,omitempty"`
	Missing  [][2]int64 `json:"missing,omitempty"` // ranges, both ends included
	SkipsAt  time.Time  `json:"skips_at,omitzero"` // the earliest that skip_gaps_after ends the first gap
	Held     int64      `json:"held"`
	Records  []Held     `json:"records,omitempty"` // the first of those held, in the order of their turns

	Attempts    int64     `json:"attempts,omitempty"` // failed so far, by the first of Records
	NextAttempt time.Time `json:"next_attempt,omitzero"`
	LastError   string    `json:"last_error,omitempty"`

	OpenLetters int64                      `json:"open_letters,omitempty"`
	Letters     []Letter                   `json:"letters,omitempty"` // all that park the key, and the oldest others
	Finished    time.Time                  `json:"finished,omitzero"`
	State       map[string]json.RawMessage `json:"state,omitempty"`
}

// Held is a record in a stash or an open dead letter.
type Held struct {
	Origin  Origin    `json:"origin"`
	Number  *int64    `json:"number,omitempty"`
	Arrived time.Time `json:"arrived"`
	Value   []byte    `json:"value"`
	Calls   []Call    `json:"calls,omitempty"`
}

// Letter is an open dead letter.
type Letter struct {
	ID       LetterID  `json:"id"`
	Key      []byte    `json:"key"`
	Reason   Reason    `json:"reason"`
	Error    string    `json:"error"`
	Attempts int64     `json:"attempts"`
	Written  time.Time `json:"written"`
	Parks    bool      `json:"parks"`
	Record   Held      `json:"record"`
}

// Waiter is a key in the index of those that wait.
type Waiter struct {
	Key   []byte    `json:"key"`
	Since time.Time `json:"since"`
}

func timeOf(milli int64) time.Time {
	if milli == 0 {
		return time.Time{}
	}
	return time.UnixMilli(milli).UTC()
}

func (r *Rules) view(e *event) Held {
	held := Held{Origin: originOf(&e.Record), Arrived: timeOf(e.arrived), Value: e.Value, Calls: r.callsOf(e)}
	if e.number != noNumber {
		held.Number = new(e.number)
	}
	return held
}

// Story tells where key stands.
func (p *Processor) Story(key []byte) Story { return p.story(key, shown) }

// Outline is a Story with only the first of each list, which is enough for Commands and cheap for many keys.
func (p *Processor) Outline(key []byte) Story { return p.story(key, 1) }

func (p *Processor) story(key []byte, shown int) Story {
	k := new(keyState)
	p.read(k, key)
	story := Story{
		Key: key, Known: k.stored, Wait: k.indexed.wait, Since: timeOf(k.indexed.since), Held: k.queued() + k.early + k.trailers + k.lined(),
		Attempts: k.attempts, NextAttempt: timeOf(k.retryAt), LastError: k.lastError,
		OpenLetters: k.letters, Finished: timeOf(k.finishedAt), State: map[string]json.RawMessage{},
	}
	for _, state := range []record.State{p.rules.State, k.state} {
		for name, value := range state.All() {
			story.State[string(name)] = value
		}
	}
	story.Position = p.showPosition(k)
	p.tellHeld(k, &story, shown)
	if len(k.lines) > 0 && len(story.Records) < shown {
		p.scanLane(place{k, laneClock, 0}, func(_ int64, value []byte) bool {
			story.Records = append(story.Records, p.rules.view(p.decodeHeld(value)))
			return len(story.Records) < shown
		})
	}
	if k.letters > 0 {
		from, parking := entryOf(nil, spaceLetter, k.key()), k.parking
		p.scanLetters(from, prefixEnd(from), func(l Letter) bool {
			if l.Parks || len(story.Letters) < shown {
				story.Letters = append(story.Letters, l)
			}
			if l.Parks {
				parking--
			}
			return parking > 0 || len(story.Letters) < shown
		})
	}
	if p.rules.Order.Sequence != nil && k.started {
		story.Expected = new(story.firstUndone(k.next))
	}
	if patience := p.rules.Order.SkipGapsAfter; patience > 0 && story.Wait == Gap {
		story.SkipsAt = story.Since.Add(patience)
	}
	return story
}

func (s *Story) firstUndone(next int64) int64 {
	for _, l := range s.Letters {
		if l.Parks && l.Reason != Conflict && l.Record.Number != nil {
			next = min(next, *l.Record.Number)
		}
	}
	if len(s.Records) > 0 && s.Records[0].Number != nil {
		next = min(next, *s.Records[0].Number)
	}
	return next
}

func (p *Processor) tellHeld(k *keyState, story *Story, shown int) {
	show := func(_ int64, value []byte) bool {
		if len(story.Records) < shown {
			held := p.decodeHeld(value)
			if len(story.Records) == 0 && k.lastError != "" {
				p.rules.inferCalls(k.key(), held, k.lastError, nil)
			}
			story.Records = append(story.Records, p.rules.view(held))
		}
		return len(story.Records) < shown
	}
	if k.queued() > 0 {
		p.scanLane(place{k, laneQueue, k.head}, show)
	}
	if k.early == 0 {
		return
	}
	next, left := k.next, k.early
	p.scanLane(place{k, laneEarly, next}, func(n int64, value []byte) bool {
		if n > next {
			story.Missing = append(story.Missing, [2]int64{next, n - 1})
		}
		next, left = n+1, left-1
		moreGaps := k.highest-n > left
		return show(n, value) || moreGaps && len(story.Missing) < shown
	})
}

// Waiters lists up to limit keys with one kind of wait, oldest first, after the last of an earlier page.
func (p *Processor) Waiters(wait Wait, after *Waiter, limit int) (page []Waiter) {
	from := indexEntry(nil, wait.space(), p.firstStart(wait), nil)
	if after != nil {
		from = append(indexEntry(nil, wait.space(), after.Since.UnixMilli(), after.Key), 0)
	}
	p.scan(from, SpaceEnd(wait.space()), func(entry, _ []byte) bool {
		since, key := splitIndexEntry(entry)
		page = append(page, Waiter{Key: bytes.Clone(key), Since: timeOf(since)})
		return len(page) < limit
	})
	return page
}

// Letters lists up to limit open dead letters, by key and then by age, after the last of an earlier page.
func (p *Processor) Letters(after *Letter, limit int) (page []Letter) {
	from := []byte{spaceLetter}
	to := SpaceEnd(from[0])
	if after != nil {
		from = bytes.Clone(p.letterEntry(after.Key, after.ID.Serial+1))
	}
	p.scanLetters(from, to, func(l Letter) bool {
		page = append(page, l)
		return len(page) < limit
	})
	return page
}

func (p *Processor) scanLetters(from, to []byte, yield func(Letter) bool) {
	p.scan(from, to, func(entry, value []byte) bool {
		l := p.decodeLetter(readOrdered(entry[len(entry)-orderedLen:]), value)
		name := record.NewReader(bytes.Clone(entry[1:]))
		key := name.Bytes()
		p.rules.inferLetterCalls(key, l)
		return yield(Letter{
			ID: LetterID{p.layout.Task, l.serial}, Key: key, Reason: l.reason, Error: l.problem,
			Attempts: l.attempts, Written: timeOf(l.written), Parks: l.parks, Record: p.rules.view(&l.event),
		})
	})
}
