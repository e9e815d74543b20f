package batch

import "math"

const (
	// Unlimited is a limit that no batch reaches.
	Unlimited = math.MaxInt / 4
	// Overhead is roughly the memory that a record or a key takes in a batch, beyond its own bytes.
	Overhead = 200
)

// Budget bounds the memory of a batch. New input and the draining of the stash have separate allowances. With
// only one, a large drain would starve the other keys, or a hot key's input would outrun its drain.
type Budget struct {
	maxBytes, maxRecords int

	// taken and drained are the bytes spent on input and on draining.
	taken, drained int
	records        int
	changed        bool
}

// SetLimits bounds the memory of this batch and later ones, and their number of input records.
func (b *Budget) SetLimits(bytes, records int) { b.maxBytes, b.maxRecords = bytes, records }

// Reset begins the next batch.
func (b *Budget) Reset() { *b = Budget{maxBytes: b.maxBytes, maxRecords: b.maxRecords} }

// TakeInput counts one input record of the given size.
func (b *Budget) TakeInput(bytes int) {
	b.records, b.taken, b.changed = b.records+1, b.taken+bytes, true
}

// Spend counts memory that the batch holds until it commits.
func (b *Budget) Spend(bytes int) { b.taken += bytes }

// Wake counts work that no input caused, which also gives the batch something to commit.
func (b *Budget) Wake(bytes int) { b.drained, b.changed = b.drained+bytes, true }

// Taken returns a mark for CountAsDrained.
func (b *Budget) Taken() int { return b.taken }

// CountAsDrained moves all that was spent since the mark to the allowance for draining, and adds the size of the
// record that was read from the store.
func (b *Budget) CountAsDrained(mark, size int) {
	b.drained += size + b.taken - mark + Overhead
	b.taken = mark
}

func (b *Budget) room() int { return b.maxBytes - b.taken - min(b.drained, b.maxBytes/4*3) }

// Full reports that the batch should take no more input.
func (b *Budget) Full() bool { return b.room() <= 0 || b.AtRecordLimit() }

// AtRecordLimit reports that the batch is full by its number of records.
func (b *Budget) AtRecordLimit() bool { return b.records >= b.maxRecords }

// Drained reports that the batch has released as much from the stash as it may.
func (b *Budget) Drained() bool { return b.drained >= b.maxBytes }

// Overflows reports that the batch is well past its limit, so that even a turn that has begun should wait for the next.
func (b *Budget) Overflows() bool { return b.room() <= -b.maxBytes/2 }

// Overshoot is how far the last turns have taken the batch past an allowance.
func (b *Budget) Overshoot() int { return max(-b.room(), b.drained-b.maxBytes, 0) }

// HasRoom reports whether the batch can be expected to take so many more records, with so many bytes in all.
func (b *Budget) HasRoom(records, bytes int) bool {
	const usual = 4 * Overhead // This allows for a key of its own, an output, and a share of the stash's work.
	return bytes+records*usual < b.room() && records < b.maxRecords-b.records
}

// Bytes is about the memory that the batch takes.
func (b *Budget) Bytes() int { return b.taken + b.drained }

// Changed reports whether the batch holds anything to commit.
func (b *Budget) Changed() bool { return b.changed }
