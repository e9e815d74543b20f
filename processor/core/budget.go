package core

import "math"

const (
	unlimited = math.MaxInt / 4
	// overhead is roughly the memory that a record or a key takes in a batch, beyond its bytes.
	overhead = 200
)

// budget bounds a batch. Draining the stash and taking input have separate allowances, so that a large
// drain never starves other keys, and a hot key's input never outruns its drain.
type budget struct {
	maxBytes, maxRecords int

	taken, drained int // bytes
	records        int
	touched        bool
}

func (b *budget) reset() { *b = budget{maxBytes: b.maxBytes, maxRecords: b.maxRecords} }

func (b *budget) room() int { return b.maxBytes - b.taken - min(b.drained, b.maxBytes/4*3) }

func (b *budget) canDrain() bool { return b.drained < b.maxBytes }

// countAsDrained moves the cost of a stored record's turn, all that was taken since before, to the stash's allowance.
func (b *budget) countAsDrained(e *event, before int) {
	b.drained += e.Size() + b.taken - before + overhead
	b.taken = before
}

// SetLimits bounds the memory of the current and later batches, and their number of input records.
func (p *Processor) SetLimits(bytes, records int) {
	p.budget.maxBytes, p.budget.maxRecords = bytes, records
}

// Full reports that the batch should take no more input.
func (p *Processor) Full() bool { return p.budget.room() <= 0 || p.AtRecordLimit() }

// HasRoom reports whether the batch can be expected to take so many more records, with so many bytes in all.
func (p *Processor) HasRoom(records, bytes int) bool {
	const usual = 4 * overhead // a key of its own, an output, and a share of the stash's work
	return bytes+records*usual < p.budget.room() && records < p.budget.maxRecords-p.budget.records
}

// BatchBytes is about the memory that the batch takes.
func (p *Processor) BatchBytes() int { return p.budget.taken + p.budget.drained }

// AtRecordLimit reports that the batch is full by its number of records.
func (p *Processor) AtRecordLimit() bool { return p.budget.records >= p.budget.maxRecords }

// Drained reports that the batch has released as much from the stash as it may.
func (p *Processor) Drained() bool { return !p.budget.canDrain() }

// Changed reports whether the batch holds anything to commit.
func (p *Processor) Changed() bool { return p.budget.touched }
