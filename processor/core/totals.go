package core

// Reason says why a record was dead-lettered. It is the eosproc.reason header.
type Reason string

// The reasons for a dead letter.
const (
	Rejected   Reason = "rejected"
	Exhausted  Reason = "exhausted"
	TooLarge   Reason = "too-large"
	Conflict   Reason = "conflict"
	Unreadable Reason = "unreadable"
	Late       Reason = "late"
)

// Totals counts a task's records by fate since the stage began. It commits with every checkpoint.
//
// Read + Received + Replayed always equals Forwarded + Held + Released + Refused + Dropped() + Letters.Sum().
type Totals struct {
	Read     int64 `json:"read,omitempty"`     // from the sources
	Received int64 `json:"received,omitempty"` // strays from the inbox
	Replayed int64 `json:"replayed,omitempty"` // dead letters that an operator fed in again

	Forwarded int64 `json:"forwarded,omitempty"` // strays sent to their homes
	Held      int64 `json:"held,omitempty"`      // in the stash now
	Released  int64 `json:"released,omitempty"`  // passed every step
	Refused   int64 `json:"refused,omitempty"`   // went to a step's else sink

	Duplicate  int64 `json:"duplicate,omitempty"`
	Stale      int64 `json:"stale,omitempty"`
	Filtered   int64 `json:"filtered,omitempty"`
	Tombstones int64 `json:"tombstones,omitempty"` // dropped by source.tombstones

	Letters LetterCounts `json:"letters,omitzero"`

	Unrouted    int64      `json:"unrouted,omitempty"` // released, but no sink took them
	Retries     int64      `json:"retries,omitempty"`
	SkippedGaps int64      `json:"skipped_gaps,omitempty"`
	OpenLetters int64      `json:"open_letters,omitempty"`
	Waiting     WaitCounts `json:"waiting,omitzero"` // keys, now

	// EarlierLetters counts the dead letters from before the state was cleared, so that ids never repeat.
	EarlierLetters int64 `json:"earlier_letters,omitempty"`
	// PositionEpoch counts how often all the keys' positions were cleared. Those stored before then are void.
	PositionEpoch int64 `json:"position_epoch,omitempty"`
}

func (t Totals) lastSerial() int64 { return t.EarlierLetters + t.Letters.Sum() }

// Cleared returns the totals of a task whose state has been deleted.
func (t Totals) Cleared() Totals { return Totals{EarlierLetters: t.lastSerial()} }

// Dropped is the number of records dropped for any reason.
func (t Totals) Dropped() int64 { return t.Duplicate + t.Stale + t.Filtered + t.Tombstones }

// LetterCounts counts dead letters by reason.
type LetterCounts struct {
	Rejected   int64 `json:"rejected,omitempty"`
	Exhausted  int64 `json:"exhausted,omitempty"`
	TooLarge   int64 `json:"too_large,omitempty"`
	Conflict   int64 `json:"conflict,omitempty"`
	Unreadable int64 `json:"unreadable,omitempty"`
	Late       int64 `json:"late,omitempty"`
}

// Sum is the number of dead letters for any reason.
func (c LetterCounts) Sum() int64 {
	return c.Rejected + c.Exhausted + c.TooLarge + c.Conflict + c.Unreadable + c.Late
}

func (c *LetterCounts) of(reason Reason) *int64 {
	switch reason {
	case Rejected:
		return &c.Rejected
	case Exhausted:
		return &c.Exhausted
	case TooLarge:
		return &c.TooLarge
	case Conflict:
		return &c.Conflict
	case Late:
		return &c.Late
	default:
		return &c.Unreadable
	}
}

// WaitCounts counts waiting keys by what they wait for.
type WaitCounts struct {
	Gap    int64 `json:"gap,omitempty"`    // a missing number
	Retry  int64 `json:"retry,omitempty"`  // the next attempt
	Parked int64 `json:"parked,omitempty"` // an operator
	Busy   int64 `json:"busy,omitempty"`   // a running step, or their turn to drain
	Clock  int64 `json:"clock,omitempty"`  // the stage's clock
}

// Of returns the number of keys with one kind of wait.
func (c WaitCounts) Of(wait Wait) int64 { return *c.counter(wait) }

func (c *WaitCounts) counter(wait Wait) *int64 {
	return [...]*int64{Gap: &c.Gap, Retrying: &c.Retry, Parked: &c.Parked, Busy: &c.Busy, Clock: &c.Clock}[wait]
}
