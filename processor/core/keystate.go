package core

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/eosproc/eosproc/internal/record"
)

// Wait is what a key waits for.
type Wait uint8

// A key that waits for several things reports the one that must end first.
const (
	NotWaiting Wait = iota
	Gap             // a missing number
	Retrying        // its next attempt
	Parked          // an operator
	Busy            // a running step, or its turn to drain
	Clock           // the stage's clock, since unread input may belong before its records
)

func (w Wait) String() string {
	return [...]string{"none", "gap", "retry", "parked", "busy", "clock"}[w]
}

// MarshalText writes the wait's name.
func (w Wait) MarshalText() ([]byte, error) { return []byte(w.String()), nil }

// UnmarshalText reads a wait's name.
func (w *Wait) UnmarshalText(name []byte) error {
	for *w = NotWaiting; *w <= Clock; *w++ {
		if w.String() == string(name) {
			return nil
		}
	}
	return fmt.Errorf("%q is not a kind of wait: use gap, retry, parked, busy or clock", name)
}

func (w Wait) space() byte {
	return [...]byte{0, spaceGap, spaceRetrying, spaceParked, spaceBusy, spaceClock}[w]
}

// keyState is one key's entry, decoded for the length of a batch.
//
// The order rule admits records: it uses up their numbers or positions and puts them in line. The queue
// holds those admitted but not yet done; its head is the one that runs or retries. A record that
// is admitted while the key is idle runs at once and is never stored.
type keyState struct {
	inline [64]byte // where a usual entry and prints live, to spare two more trips to memory
	entry  []byte   // the store key

	prints   []byte // fingerprints of the numbers just below next
	position []byte
	notes    []byte // positionNotes, encoded
	state    record.State
	next     int64 // the next number; under latest, the count of events at position

	flags
	waits
	keyTimes
	lines    []line
	deletion *deletion
	indexed  indexed
}

type flags struct {
	started   bool // next has a value
	paged     bool // has pages of older fingerprints
	lastStale bool // the last record to arrive was stale

	stored, dirty     bool
	running, deferred bool
	fresh             int32 // its records in the freshStash
}

// waits is the part of a keyState that is zero for nearly every key.
type waits struct {
	early, highest int64 // the count and the top of the held numbers beyond next
	trailers       int64 // tombstones that follow an early record
	head, tail     int64 // the queue's slots

	attempts, retryAt int64 // of the queue's head
	lastError         string

	letters, parking int64 // open dead letters, and those that park the key
	since            int64 // the later of the start of the wait and the last progress
	finishedAt       int64
}

// indexed is what the indexes hold for a key.
type indexed struct {
	wait                       Wait
	since, retryAt, finishedAt int64
	dueAt, owedFrom            int64
}

func newKeyState() *keyState {
	k := new(keyState)
	k.entry, k.prints = k.inline[:0:40], k.inline[40:40]
	return k
}

func (k *keyState) key() []byte   { return k.entry[1:] }
func (k *keyState) queued() int64 { return k.tail - k.head }

// idle reports that an admitted record may run at once.
func (k *keyState) idle() bool { return k.head == k.tail && k.parking == 0 }

func (k *keyState) wait() Wait {
	switch {
	case k.running: // even if parked meanwhile: a restart must find it
		return Busy
	case k.parking > 0:
		return Parked
	case k.retryAt > 0:
		return Retrying
	case k.deferred || k.queued() > 0:
		return Busy
	case len(k.lines) > 0:
		return Clock
	case k.early > 0:
		return Gap
	}
	return NotWaiting
}

// indexAs returns what the indexes hold for a key with that wait.
func (k *keyState) indexAs(wait Wait) (x indexed) {
	if wait == NotWaiting {
		if k.letters == 0 {
			x.finishedAt = k.finishedAt
		}
		return x
	}
	x = indexed{wait: wait, since: k.since, dueAt: k.dueAt, owedFrom: k.owedFrom}
	if wait == Retrying {
		x.retryAt = k.retryAt
	} else if wait == Gap && k.gapFrom != 0 {
		x.since = k.gapFrom
	}
	return x
}

// The first number of an encoded keyState says which parts follow. These are stored.
const (
	hasNext = 1 << iota
	hasState
	hasPosition
	hasWaits
	isPaged
	isLastStale
	isBusy
)

// The tags of the optional parts that follow those. Never renumber them.
const (
	partTimes = 1 + iota
	partLines
	partNotes
	partDeletion
)

func flagIf(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

func (w *waits) numbers() [11]*int64 {
	return [...]*int64{
		&w.early, &w.highest, &w.trailers, &w.head, &w.tail, &w.attempts, &w.retryAt,
		&w.letters, &w.parking, &w.since, &w.finishedAt,
	}
}

// encode returns nil for a key with nothing to remember.
func (k *keyState) encode(dst []byte) []byte {
	flags := flagIf(k.started, hasNext) | flagIf(len(k.state) > 0, hasState) |
		flagIf(len(k.position) > 0, hasPosition) | flagIf(k.waits != waits{}, hasWaits) |
		flagIf(k.paged, isPaged) | flagIf(k.lastStale, isLastStale) | flagIf(k.wait() == Busy, isBusy)
	if flags == 0 && k.deletion == nil {
		return nil
	}
	dst = append(dst, flags)
	if flags&hasNext != 0 {
		dst = record.AppendBytes(binary.AppendUvarint(dst, uint64(k.next)), k.prints)
	}
	if flags&hasState != 0 {
		dst = record.AppendBytes(dst, k.state)
	}
	if flags&hasPosition != 0 {
		dst = record.AppendBytes(dst, k.position)
	}
	if flags&hasWaits != 0 {
		for _, n := range k.numbers() {
			dst = binary.AppendVarint(dst, *n)
		}
		dst = record.AppendString(dst, k.lastError)
	}
	if len(k.notes) > 0 {
		dst = record.AppendBytes(append(dst, partNotes), k.notes)
	}
	if k.keyTimes != (keyTimes{}) {
		dst = k.appendTimes(append(dst, partTimes))
	}
	if len(k.lines) > 0 {
		dst = appendLines(append(dst, partLines), k.lines)
	}
	if k.deletion != nil {
		dst = k.deletion.append(append(dst, partDeletion))
	}
	return dst
}

func (k *keyState) decode(stored []byte) error {
	r := record.NewReader(stored)
	flags := r.Uvarint()
	k.stored, k.started, k.paged = true, flags&hasNext != 0, flags&isPaged != 0
	k.lastStale, k.deferred = flags&isLastStale != 0, flags&isBusy != 0
	if k.started {
		k.next = int64(r.Uvarint())
		k.prints = append(k.prints, r.Bytes()...)
	}
	if flags&hasState != 0 {
		k.state = append(k.state, r.Bytes()...)
	}
	if flags&hasPosition != 0 {
		k.position = append(k.position, r.Bytes()...)
	}
	if flags&hasWaits != 0 {
		for _, n := range k.numbers() {
			*n = r.Varint()
		}
		k.lastError = string(r.Bytes())
	}
	for r.More() { // the optional parts, each after its tag
		switch r.Uvarint() {
		case partNotes:
			k.notes = append(k.notes[:0], r.Bytes()...)
		case partTimes:
			k.readTimes(&r)
		case partLines:
			k.lines = readLines(&r)
		case partDeletion:
			k.deletion = readDeletion(&r)
		default:
			r.Fail()
		}
	}
	if flags&hasWaits != 0 && k.deferred {
		k.indexed = k.indexAs(Busy)
	} else if flags&hasWaits != 0 {
		k.indexed = k.indexAs(k.wait())
	}
	if r.Err() != nil || !k.plausible() {
		k.blank() // the batch goes on to its end, though it never commits
		return record.ErrMalformed
	}
	return nil
}

// plausible reports that no count is one that eosproc could not have written.
func (k *keyState) plausible() bool {
	return min(k.next, k.early, k.highest, k.trailers, k.queued(), k.attempts, k.letters, k.parking) >= 0 &&
		k.highest < math.MaxInt64 && len(k.prints)%printBytes == 0
}

// blank empties k, keeping its key and its buffers.
func (k *keyState) blank() {
	k.prints, k.position, k.notes, k.state = k.prints[:0], k.position[:0], k.notes[:0], k.state[:0]
	k.next, k.flags, k.waits, k.indexed = 0, flags{}, waits{}, indexed{}
	k.keyTimes, k.lines, k.deletion = keyTimes{}, nil, nil
}
