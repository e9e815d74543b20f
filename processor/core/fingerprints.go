package core

import (
	"encoding/binary"

	"github.com/eosproc/eosproc/internal/record"
)

// A key's entry holds the fingerprints of its newest events. Each full page of them moves to a ring of
// entries of its own, so that no entry grows and yet a producer's resent batch is recognised.
const (
	printBytes = 4
	pageSize   = 32
	ringPages  = 128

	// Remembered is the number of a key's latest events that a repeat can be compared with.
	Remembered = pageSize * ringPages
)

// fingerprint tells events with one number apart. Zero stands for an event that was never seen.
type fingerprint uint32

func fingerprintOf(digest uint64) fingerprint { return max(fingerprint(digest), 1) }

// page holds the fingerprints of the numbers just below end.
type page struct {
	end    int64
	prints []byte
}

func (g page) start() int64 { return g.end - int64(len(g.prints)/printBytes) }

func (g page) at(n int64) fingerprint {
	if n < g.start() || n >= g.end {
		return 0
	}
	return fingerprint(binary.LittleEndian.Uint32(g.prints[(n-g.start())*printBytes:]))
}

func (k *keyState) page() page { return page{end: k.next, prints: k.prints} }

func (p *Processor) pageEntry(k *keyState, n int64) []byte {
	p.entry = append(entryOf(p.entry[:0], spacePrints, k.key()), byte(n/pageSize%ringPages))
	return p.entry
}

// pageOf returns the page that would hold n. It is valid until the next use of the store.
func (p *Processor) pageOf(k *keyState, n int64) page {
	if n >= k.page().start() || !k.paged {
		return k.page()
	}
	return p.storedPage(k, n)
}

func (p *Processor) storedPage(k *keyState, n int64) page {
	stored := p.store.Get(p.pageEntry(k, n))
	if stored == nil {
		return page{}
	}
	r := record.NewReader(stored)
	g := page{end: int64(r.Uvarint()), prints: r.Bytes()}
	p.check("fingerprints", r.Err())
	return g
}

// useNumber gives k.next to an event.
func (p *Processor) useNumber(k *keyState, event fingerprint) {
	k.next, k.dirty = k.next+1, true
	if p.rules.Order.DropRepeats {
		k.prints = k.prints[:0]
		return
	}
	k.prints = binary.LittleEndian.AppendUint32(k.prints, uint32(event))
	if k.next%pageSize == 0 {
		p.turnPage(k)
	}
}

func (p *Processor) turnPage(k *keyState) {
	if len(k.prints) == 0 {
		return
	}
	p.value = record.AppendBytes(binary.AppendUvarint(p.value[:0], uint64(k.next)), k.prints)
	p.store.Set(p.pageEntry(k, k.next-1), p.value)
	k.prints, k.paged = k.prints[:0], true
}

// skipTo gives up the numbers below n.
func (p *Processor) skipTo(k *keyState, n int64) {
	if n/pageSize != k.next/pageSize {
		p.turnPage(k)
		k.next, k.dirty = n, true
	}
	for k.next < n {
		p.useNumber(k, 0)
	}
}

// remembers reports whether event is among the count that format 1 took at a key's position. It numbered
// them, and kept their fingerprints as the sequence rule does.
func (p *Processor) remembers(k *keyState, count int64, event fingerprint) bool {
	g := page{end: count, prints: k.prints}
	for n := count - 1; n >= max(0, count-Remembered); n-- {
		if n < g.start() || n >= g.end {
			g = p.storedPage(k, n)
		}
		if g.at(n) == event {
			return true
		}
	}
	return false
}

func (p *Processor) dropPrints(k *keyState) {
	for n := int64(0); k.paged && n < Remembered; n += pageSize {
		if entry := p.pageEntry(k, n); p.store.Get(entry) != nil {
			p.store.Delete(entry)
		}
	}
}
