package txn

import (
	"iter"
	"sync"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/record"
)

const slabSize = 256

type slab [slabSize]kgo.Record

var slabs = sync.Pool{New: func() any { return new(slab) }}

// batch is the records of one transaction. It is the processor's Outbox.
type batch struct {
	slabs []*slab
	count int
	// oversized is set when a record needs more than the usual Kafka batch.
	oversized bool
}

func (b *batch) next() *kgo.Record {
	i := b.count % slabSize
	if i == 0 {
		b.slabs = append(b.slabs, slabs.Get().(*slab))
	}
	b.count++
	return &b.slabs[len(b.slabs)-1][i]
}

// Add keeps r's bytes, uncopied.
func (b *batch) Add(r *record.Record) {
	b.oversized = b.oversized || !r.Fits(usualBatch)
	out := b.next()
	out.Topic, out.Partition, out.Timestamp = r.Topic, r.Partition, time.UnixMilli(r.Timestamp)
	out.Key, out.Value, out.Headers = r.Key, r.Value, sameHeaders[kgo.RecordHeader](r.Headers)
}

func (b *batch) all() iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) {
		for i := range b.count {
			if !yield(&b.slabs[i/slabSize][i%slabSize]) {
				return
			}
		}
	}
}

// recycle is only for a batch that committed: after a failure the client may still hold its records.
func (b *batch) recycle() {
	for i, s := range b.slabs {
		clear(s[:min(slabSize, b.count-i*slabSize)])
		slabs.Put(s)
	}
	*b = batch{}
}

type header interface {
	~struct {
		Key   string
		Value []byte
	}
}

// sameHeaders converts without copying. The constraint proves that the layouts are equal.
func sameHeaders[To, From header](headers []From) []To {
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(headers))), len(headers))
}

// view fills r with a fetched record, whose bytes it shares.
func view(r *record.Record, fetched *kgo.Record) {
	r.Key, r.Value, r.Headers = fetched.Key, fetched.Value, sameHeaders[record.Header](fetched.Headers)
	r.Timestamp, r.Topic, r.Partition, r.Offset = fetched.Timestamp.UnixMilli(), fetched.Topic, fetched.Partition, fetched.Offset
}
