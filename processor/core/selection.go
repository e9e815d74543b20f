package core

import (
	"bytes"

	"github.com/eosproc/eosproc/internal/record"
)

// Selection picks, from a task's changelog, what one kind of question needs. Given an entry and its value,
// it returns the value to keep, or nil.
type Selection func(entry, value []byte) []byte

// SelectKey keeps what Story needs for one key.
func SelectKey(key []byte) Selection {
	own, stash, letters := KeyEntry(nil, key), entryOf(nil, spaceStash, key), entryOf(nil, spaceLetter, key)
	return func(entry, value []byte) []byte {
		if bytes.Equal(entry, own) || bytes.HasPrefix(entry, stash) || bytes.HasPrefix(entry, letters) {
			return value
		}
		return nil
	}
}

// SelectWaiting keeps what Waiters, Outline and Letters need, without the records' contents.
func SelectWaiting(entry, value []byte) []byte {
	switch entry[0] {
	case spaceGap, spaceRetrying, spaceParked, spaceBusy, spaceClock:
		return value
	case spaceKey:
		if len(value) > 0 && value[0]&(hasWaits|isBusy) != 0 {
			return value
		}
	case spaceStash:
		r := record.NewReader(value)
		held := readEvent(&r)
		held.dropContents()
		return held.append(nil)
	case spaceLetter:
		l := new(Processor).decodeLetter(0, value)
		l.event.dropContents()
		return l.append(nil)
	}
	return nil
}

func (e *event) dropContents() {
	e.Key, e.Value, e.Headers = nil, nil, nil
	for i := range e.calls {
		e.calls[i].reply = nil
	}
}

// SelectLetters keeps what Letters needs.
func SelectLetters(entry, value []byte) []byte {
	if entry[0] == spaceLetter {
		return value
	}
	return nil
}

// StrayOrigin returns where the record in an inbox record's value was first read. It is false for a command.
func StrayOrigin(inboxValue []byte) (Origin, bool) {
	if len(inboxValue) == 0 || inboxValue[0] != inboxStray {
		return Origin{}, false
	}
	r := record.NewReader(inboxValue[1:])
	stray := readEvent(&r)
	return originOf(&stray.Record), r.Err() == nil
}
