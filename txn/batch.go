package txn

import (
	"iter"
	"sync"

	"github.com/eosproc/eosproc/internal/record"
)

const slabSize = 256

type slab [slabSize]record.Record

var slabs = sync.Pool{New: func() any { return new(slab) }}

// batch is the outputs of one transaction. It is the processor's Outbox.
type batch struct {
	slabs []*slab
	count int
	// oversized is set when a record needs more than the usual Kafka batch.
	oversized bool
}

// Add keeps r's bytes, uncopied.
func (b *batch) Add(r *record.Record) {
	b.measure(r)
	i := b.count % slabSize
	if i == 0 {
		b.slabs = append(b.slabs, slabs.Get().(*slab))
	}
	b.slabs[len(b.slabs)-1][i] = *r
	b.count++
}

func (b *batch) measure(r *record.Record) { b.oversized = b.oversized || !r.Fits(usualBatch) }

// drain yields the records once, and lets go of them on the way, since they keep whole fetches alive.
func (b *batch) drain() iter.Seq[*record.Record] {
	return func(yield func(*record.Record) bool) {
		for i, s := range b.slabs {
			used := s[:min(slabSize, b.count-i*slabSize)]
			for j := range used {
				if !yield(&used[j]) {
					return
				}
			}
			clear(used)
			b.slabs[i] = nil
			slabs.Put(s)
		}
	}
}
