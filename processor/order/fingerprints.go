package order

import (
	"encoding/binary"

	"github.com/eosproc/eosproc/processor/batch"
	"github.com/eosproc/eosproc/processor/keys"
	"github.com/eosproc/eosproc/processor/stored"
)

const (
	pageSize  = 32
	ringPages = 128

	// Remembered is the number of a key's latest events that a repeat can be compared with.
	Remembered = pageSize * ringPages
)

// fingerprints remembers which event had each of a key's numbers.
//
// The key's own entry holds the fingerprints of its newest events. Each full page of them moves to a ring of
// entries in stored.PrintSpace. So no entry grows with the key's history, and yet a whole batch that a producer
// sends again is recognised.
type fingerprints struct{ batch *batch.Batch }

func (f fingerprints) entry(k *keys.Key, n int64) []byte {
	f.batch.Entry = stored.PrintEntry(f.batch.Entry[:0], k.Name(), byte(n/pageSize%ringPages))
	return f.batch.Entry
}

// of returns the fingerprint of the event with number n, or zero if the key has none.
func (f fingerprints) of(k *keys.Key, n int64) stored.Fingerprint {
	page := stored.Page{End: k.Next, Prints: k.Prints}
	if n < page.Start() && k.Paged {
		page = f.storedPage(k, n)
	}
	return page.At(n)
}

// storedPage returns the page that would hold n. It is valid until the store is next used.
func (f fingerprints) storedPage(k *keys.Key, n int64) stored.Page {
	page, err := stored.ReadPage(f.batch.Store.Get(f.entry(k, n)))
	f.batch.Check("fingerprints", err)
	return page
}

// add remembers the fingerprint of the number just below k.Next.
func (f fingerprints) add(k *keys.Key, print stored.Fingerprint) {
	k.Prints = binary.LittleEndian.AppendUint32(k.Prints, uint32(print))
	if k.Next%pageSize == 0 {
		f.storePage(k)
	}
}

func (f fingerprints) storePage(k *keys.Key) {
	if len(k.Prints) == 0 {
		return
	}
	f.batch.Value = stored.Page{End: k.Next, Prints: k.Prints}.Append(f.batch.Value[:0])
	f.batch.Store.Set(f.entry(k, k.Next-1), f.batch.Value)
	k.Prints, k.Paged = k.Prints[:0], true
}

// contain reports whether a fingerprint is among those of the numbers below count.
func (f fingerprints) contain(k *keys.Key, count int64, print stored.Fingerprint) bool {
	page := stored.Page{End: count, Prints: k.Prints}
	for n := count - 1; n >= max(0, count-Remembered); n-- {
		if !page.Covers(n) {
			page = f.storedPage(k, n)
		}
		if page.At(n) == print {
			return true
		}
	}
	return false
}

func (f fingerprints) drop(k *keys.Key) {
	for n := int64(0); k.Paged && n < Remembered; n += pageSize {
		deleteIfPresent(f.batch, f.entry(k, n))
	}
	k.Prints, k.Paged = k.Prints[:0], false
}

// deleteIfPresent spares the changelog the deletion of an entry that does not exist.
func deleteIfPresent(b *batch.Batch, entry []byte) {
	if b.Store.Get(entry) != nil {
		b.Store.Delete(entry)
	}
}
