package fetch

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// recordPool reuses the records that the client decodes a Kafka batch into, which saves about 2% of the CPU a record on
// the base load. The batch's bytes are never reused, because outputs, held records and handlers share them.
type recordPool struct{ spare sync.Pool }

// spareRecords is shared by all tasks.
var spareRecords recordPool

// leastPooled keeps the small batches of markers and quiet topics from taking the place of large ones.
const leastPooled = 16

// GetRecords implements kgo.PoolRecords.
func (p *recordPool) GetRecords(n int) []kgo.Record {
	if n < leastPooled {
		return nil
	}
	if spare, ok := p.spare.Get().(*[]kgo.Record); ok && n <= cap(*spare) && cap(*spare) <= 4*n {
		return *spare
	}
	return make([]kgo.Record, n+n/8)
}

// PutRecords implements kgo.PoolRecords.
func (p *recordPool) PutRecords(records []kgo.Record) {
	if cap(records) >= leastPooled {
		p.spare.Put(&records)
	}
}
