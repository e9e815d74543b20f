package txn

import (
	"sync"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/record"
)

// View fills r with a fetched record, whose bytes it shares. A record that a stage restamped gets its
// original timestamp back.
func View(r *record.Record, fetched *kgo.Record) {
	r.Key, r.Value, r.Headers = fetched.Key, fetched.Value, sameHeaders[record.Header](fetched.Headers)
	r.Timestamp, r.Topic, r.Partition, r.Offset = fetched.Timestamp.UnixMilli(), fetched.Topic, fetched.Partition, fetched.Offset
	r.RestoreTimestamp()
}

// spareOutputs are few and much used, so they stay in the CPU's cache.
var spareOutputs = sync.Pool{New: func() any { return new(kgo.Record) }}

// newOutput returns r as the client takes it, sharing its bytes.
func newOutput(r *record.Record) *kgo.Record {
	out := spareOutputs.Get().(*kgo.Record)
	out.Topic, out.Partition, out.Timestamp = r.Topic, r.Partition, time.UnixMilli(r.Timestamp)
	out.Key, out.Value, out.Headers = r.Key, r.Value, sameHeaders[kgo.RecordHeader](r.Headers)
	return out
}

func recycleOutput(out *kgo.Record) {
	*out = kgo.Record{}
	spareOutputs.Put(out)
}

// fetchedRecords reuses what the client decodes a Kafka batch into. The batch's bytes are never reused, as
// outputs, held records and handlers share them.
type fetchedRecords struct{ spare sync.Pool }

var spareInputs fetchedRecords

// leastPooled keeps markers and trickles from taking the place of large buffers.
const leastPooled = 16

// GetRecords implements kgo.PoolRecords.
func (f *fetchedRecords) GetRecords(n int) []kgo.Record {
	if n < leastPooled {
		return nil
	}
	if spare, ok := f.spare.Get().(*[]kgo.Record); ok && n <= cap(*spare) && cap(*spare) <= 4*n {
		return *spare
	}
	return make([]kgo.Record, n+n/8)
}

// PutRecords implements kgo.PoolRecords.
func (f *fetchedRecords) PutRecords(records []kgo.Record) {
	if cap(records) >= leastPooled {
		f.spare.Put(&records)
	}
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
