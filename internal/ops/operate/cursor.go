package operate

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/stored"
)

// Cursor is a row's place in a list. Cursors sort as their rows do, across all tasks, so the last one of a page
// says where the next page starts. The first byte says which list it is for.
type Cursor string

const (
	// waiterList is followed by the start of the wait, and the key.
	waiterList = 'w'
	// letterList begins the name of the letter's entry, which is followed by the task.
	letterList = stored.LetterSpace
	// oldestList is followed by when the letter was written, and its id.
	oldestList = 'o'
	// heldList is followed by a record's slot and lane.
	heldList = 'h'

	taskBytes = 4
)

func waiterCursor(since int64, key []byte) Cursor {
	return Cursor(stored.IndexEntry(nil, waiterList, since, key))
}

func letterCursor(key []byte, id stored.LetterID) Cursor {
	return Cursor(binary.BigEndian.AppendUint32(stored.LetterEntry(nil, key, id.Serial), uint32(id.Task)))
}

func oldestCursor(written time.Time, id stored.LetterID) Cursor {
	return Cursor(stored.IndexEntry(nil, oldestList, written.UnixMilli(), appendID(nil, id)))
}

func heldCursor(at core.HeldAt) Cursor {
	return Cursor(stored.IndexEntry(nil, heldList, at.Slot, []byte{byte(at.Lane)}))
}

// appendID writes an id so that each task's letters sort as they were written.
func appendID(dst []byte, id stored.LetterID) []byte {
	return stored.AppendSlot(binary.BigEndian.AppendUint32(dst, uint32(id.Task)), id.Serial)
}

// nextWaiter returns the first place after the cursor, or the start of the list for nil.
func (c *Cursor) nextWaiter() (w core.Waiter) {
	if c != nil {
		w.Since, w.Key = stored.SplitIndexEntry([]byte(*c + "\x00"))
	}
	return w
}

func (c *Cursor) heldAt() core.HeldAt {
	slot, lane := stored.SplitIndexEntry([]byte(*c))
	return core.HeldAt{Lane: stored.Lane(lane[0]), Slot: slot}
}

// precedes reports whether a row at other comes after the cursor. A nil cursor is the start of the list.
func (c *Cursor) precedes(other Cursor) bool { return c == nil || *c < other }

// check fails unless the cursor is nil or is for the list.
func (c *Cursor) check(list byte) error {
	least := map[byte]int{waiterList: 9, letterList: 10 + taskBytes, oldestList: 17 + taskBytes, heldList: 10}[list]
	if c != nil && (len(*c) < least || (*c)[0] != list) {
		return notACursor(c.String())
	}
	return nil
}

func notACursor(text string) error {
	return fmt.Errorf("%q is not a cursor of this list; copy the one that ends the previous page", text)
}

// String writes the cursor with no character that a shell or a URL would need escaped.
func (c Cursor) String() string { return base64.RawURLEncoding.EncodeToString([]byte(c)) }

// MarshalText writes what String does.
func (c Cursor) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (c *Cursor) UnmarshalText(text []byte) error {
	decoded, err := base64.RawURLEncoding.DecodeString(string(text))
	if *c = Cursor(decoded); err != nil {
		return notACursor(string(text))
	}
	return nil
}
