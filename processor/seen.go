package processor

import (
	"encoding/binary"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/eosproc/eosproc/internal/record"
)

// expirySlack lets expired ids gather, so that they are deleted many to a transaction.
const expirySlack = time.Second

// seenID is an id that a turn will remember if it succeeds.
type seenID struct {
	digest  [16]byte // of the key, the step and the id, so that an entry is small whatever they are
	expires int64
}

func (p *Processor) seenEntry(digest []byte) []byte {
	p.entry = append(append(p.entry[:0], spaceSeen), digest...)
	return p.entry
}

func (p *Processor) seenUntil(digest []byte) int64 {
	stored := p.store.Get(p.seenEntry(digest))
	if stored == nil {
		return 0
	}
	r := record.NewReader(stored)
	expires := r.Varint()
	p.check("a dedupe id", r.Err())
	return expires
}

// Seen reports whether this step saw id for this key within its time. If not, it remembers the id for
// keep, provided that the record takes effect. It is for steps that do not wait, such as dedupe.
func (tx *Tx) Seen(id []byte, keep time.Duration) bool {
	p, step := tx.processor, &tx.processor.rules.Steps[tx.step]
	if step.Concurrency > 0 {
		panic("Tx.Seen reads the store, which a handler cannot do: put a dedupe step before it")
	}
	p.value = append(record.AppendString(record.AppendBytes(p.value[:0], tx.scope.Key), step.Name), id...)
	digest := xxh3.Hash128(p.value).Bytes()
	if tx.repeated = p.seenUntil(digest[:]) > p.now; !tx.repeated {
		tx.seen = append(tx.seen, seenID{digest, p.now + keep.Milliseconds()})
	}
	return tx.repeated
}

func (p *Processor) keepSeen(id seenID) {
	p.value = binary.AppendVarint(p.value[:0], id.expires)
	p.store.Set(p.seenEntry(id.digest[:]), p.value)
	p.entry = indexEntry(p.entry[:0], spaceExpiry, id.expires, id.digest[:])
	p.store.Set(p.entry, []byte{})
	p.schedules.watch(p.entry)
	p.budget.taken += 2 * overhead
}

func (p *Processor) expire(entry []byte) {
	at, digest := splitIndexEntry(entry)
	if p.seenUntil(digest) == at { // or else it was seen anew after it expired
		p.store.Delete(p.seenEntry(digest))
	}
	p.store.Delete(entry)
}
