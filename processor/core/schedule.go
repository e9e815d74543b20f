package core

import (
	"bytes"
	"time"

	"github.com/eosproc/eosproc/internal/clock"
)

const never = clock.Never

// schedule reads one index in time order, to wake each key when its time plus delay has come.
// Indexes hold when a wait began, not when it ends, so a changed delay also applies to old waits.
type schedule struct {
	space    byte
	delay    int64
	byClock  bool   // its times are the stage's clock's, not the wall clock's
	cursor   []byte // entries below it need no waking
	earliest int64  // no entry from the cursor on has an earlier time
}

type schedules []schedule

func newSchedules(rules *Rules, totals Totals) schedules {
	var all schedules
	add := func(space byte, delay time.Duration, mayHoldEntries bool) {
		byWallClock := space == spaceRetryAt || space == spaceBusy || space == spaceDeletedAlias
		s := schedule{space: space, delay: delay.Milliseconds(), cursor: []byte{space}, byClock: !byWallClock}
		if !mayHoldEntries {
			s.earliest = never
		}
		all = append(all, s)
	}
	add(spaceRetryAt, 0, totals.Waiting.Retry > 0)
	if after := rules.Order.SkipGapsAfter; after > 0 {
		add(spaceGap, after, true)
	}
	add(spaceBusy, 0, totals.Waiting.Busy > 0)
	add(spaceDue, 0, totals.Held > 0)
	if after := rules.Order.ForgetAfter; after > 0 {
		add(spaceFinished, after, true)
	}
	add(spaceExpiry, expirySlack, true)
	if rules.keysTombstonesByKafkaKey() {
		add(spaceDeletedAlias, deletedAliasLife, true)
	}
	return all
}

func (s *schedule) due() int64 {
	if s.earliest == never {
		return never
	}
	return s.earliest + s.delay
}

// watch makes sure that an index entry is woken in its time.
func (all schedules) watch(entry []byte) {
	for i := range all {
		if s := &all[i]; s.space == entry[0] {
			at, _ := splitIndexEntry(entry)
			if s.earliest == never || bytes.Compare(entry, s.cursor) < 0 {
				s.cursor = append(s.cursor[:0], entry...)
			}
			s.earliest = min(s.earliest, at)
		}
	}
}

// addToIndex adds an entry that belongs to no key's state, and that its schedule deletes when it is due.
func (p *Processor) addToIndex(space byte, at int64, name []byte) {
	p.entry = indexEntry(p.entry[:0], space, at, name)
	p.store.Set(p.entry, []byte{})
	p.schedules.watch(p.entry)
}

func (p *Processor) timeFor(s *schedule) int64 {
	if s.byClock {
		return p.clock
	}
	return p.now
}

// NextDue returns when, by the wall clock, Tick next has work. It is false if nothing is due until the
// batch is flushed, a job is resumed or the stage's clock moves.
func (p *Processor) NextDue() (time.Time, bool) {
	due := int64(never)
	for i := range p.schedules {
		switch s := &p.schedules[i]; {
		case !s.byClock || !p.keepsTime:
			due = min(due, s.due())
		case s.due() <= p.clock:
			due = min(due, p.now)
		}
	}
	return time.UnixMilli(due), due != never && p.canWake()
}

// NextDeadline returns a time that the stage's clock must reach before anything times out, or clock.Never.
func (p *Processor) NextDeadline() int64 {
	due := int64(never)
	for i := range p.schedules {
		if s := &p.schedules[i]; s.byClock {
			due = min(due, s.due())
		}
	}
	return due
}

func (p *Processor) canWake() bool { return p.budget.canDrain() && !p.Saturated() && p.err == nil }

// Tick does what is due, as far as the batch has room: retries, drains, skipped gaps and expiry.
func (p *Processor) Tick() {
	for i := range p.schedules {
		for s := &p.schedules[i]; s.due() <= p.timeFor(s) && p.canWake(); {
			for _, entry := range p.dueEntries(s) {
				p.wake(entry)
			}
		}
	}
}

// dueEntries moves the cursor past the next few entries that are due, and returns them.
func (p *Processor) dueEntries(s *schedule) (due [][]byte) {
	const most = 64
	s.earliest = never
	p.scan(s.cursor, SpaceEnd(s.space), func(entry, _ []byte) bool {
		at, _ := splitIndexEntry(entry)
		if len(due) == most || at+s.delay > p.timeFor(s) {
			s.earliest = at
			return false
		}
		due = append(due, bytes.Clone(entry))
		return true
	})
	if len(due) > 0 {
		s.cursor = append(append(s.cursor[:0], due[len(due)-1]...), 0)
	}
	return due
}

// wake looks at a key again. The entry may be out of date within a batch, so only the key's state counts.
func (p *Processor) wake(entry []byte) {
	p.budget.touched = true
	p.budget.drained += overhead
	switch entry[0] {
	case spaceExpiry:
		p.expire(entry)
	case spaceDeletedAlias:
		p.expireAlias(entry)
	default:
		_, key := splitIndexEntry(entry)
		p.advance(p.load(key))
	}
}

// reindex brings the indexes up to date with a key's state at the end of a batch.
func (p *Processor) reindex(k *keyState) {
	wait := k.wait()
	if wait == NotWaiting {
		k.since = 0
		if k.finishedAt == 0 && k.indexed == (indexed{}) && !p.keepsTime {
			return
		}
	} else if k.since == 0 {
		k.since = p.now
	}
	p.noteOwed(k, wait)
	old, now := k.indexed, k.indexAs(wait)
	if old == now && now == (indexed{}) {
		return
	}
	k.indexed, k.dirty = now, k.dirty || old != now
	p.countWait(old, -1)
	p.countWait(now, 1)
	was, is := old.marks(), now.marks()
	for i := range is {
		if was[i] != is[i] && was[i].at != 0 {
			p.store.Delete(p.markEntry(was[i], k))
		}
		if is[i].at == 0 {
			continue
		}
		entry := p.markEntry(is[i], k)
		if was[i] != is[i] {
			p.store.Set(entry, []byte{})
		}
		if !k.running {
			p.schedules.watch(entry)
		}
	}
}

// mark is a key's place in one index. A zero time means none.
type mark struct {
	space byte
	at    int64
}

func (x indexed) marks() [5]mark {
	return [...]mark{
		{x.wait.space(), x.since}, {spaceRetryAt, x.retryAt}, {spaceFinished, x.finishedAt}, {spaceDue, x.dueAt}, {spaceOwed, x.owedFrom},
	}
}

func (p *Processor) markEntry(m mark, k *keyState) []byte {
	p.entry = indexEntry(p.entry[:0], m.space, m.at, k.key())
	return p.entry
}
