package commit

import (
	"sync"

	"github.com/eosproc/eosproc/internal/record"
)

const slabSize = 256

type slab [slabSize]record.Record

var spareSlabs = sync.Pool{New: func() any { return new(slab) }}

// outputs holds what a batch writes to sinks, dead letters, the inbox and the journal. Against one growing
// slice, slabs save about 19% of the CPU a record on the base load, and reusing them 3%.
type outputs struct {
	slabs []*slab
	count int
}

// Add implements batch.Outbox. It keeps r's bytes, uncopied.
func (o *outputs) Add(r *record.Record) {
	i := o.count % slabSize
	if i == 0 {
		o.slabs = append(o.slabs, spareSlabs.Get().(*slab))
	}
	o.slabs[len(o.slabs)-1][i] = *r
	o.count++
}

// drain yields the records once, and reports whether yield took all. It lets go of them on the way, since
// they keep whole fetches alive.
func (o *outputs) drain(yield func(*record.Record) bool) bool {
	for i, s := range o.slabs {
		used := s[:min(slabSize, o.count-i*slabSize)]
		for j := range used {
			if !yield(&used[j]) {
				return false
			}
		}
		clear(used)
		o.slabs[i] = nil
		spareSlabs.Put(s)
	}
	return true
}
