// Package jsondoc reads JSON in place, without building a tree. One pass over a document validates it, finds
// the members that a stage's expressions read, and takes a digest that ignores how the document is spelled.
//
// Start with Document, in document.go. Digests (digest.go) and the one spelling (spelling.go) are stored,
// so neither may ever change.
package jsondoc

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/eosproc/eosproc/internal/nocopy"
)

// Document remembers what the one pass found in a record's value. It serves one goroutine at a time, and is
// meant to be reused. The zero Document is ready for Parse.
//
// It is either parsed or not. A Parse that succeeds fills a span for each slot of its Paths, and Forget or
// LookFor empties them again. It does not keep the value, so each method must be given the same one until
// the next Forget.
type Document struct {
	paths *Paths
	// spans holds the JSON at each path, by its slot, or "" where the value has nothing.
	spans []string
	// digest is zero if an object has a name twice, which the scanner cannot account for.
	digest    uint64
	scanner   scanner
	respelled []byte
}

// noPaths serves a Document that is parsed before anything was looked for.
var noPaths Paths

// Forget prepares for another value. The paths stay, as the next record is read by the same programs.
func (d *Document) Forget() { d.spans = d.spans[:0] }

// LookFor makes the next Parse find these paths.
func (d *Document) LookFor(paths *Paths) { d.paths, d.spans = paths, d.spans[:0] }

// Holds reports whether Span can answer for this slot of paths.
func (d *Document) Holds(paths *Paths, slot int) bool { return d.paths == paths && slot < len(d.spans) }

// Span returns the JSON in a slot, or "" if the value has nothing there.
func (d *Document) Span(slot int) string { return d.spans[slot] }

// Parse reports whether value is JSON or nil, and scans it unless that was done. Explain says what is wrong.
func (d *Document) Parse(value []byte) bool { return len(d.spans) > 0 || d.scan(value) }

func (d *Document) scan(value []byte) (ok bool) {
	if d.paths == nil {
		d.paths = &noPaths
	}
	spans := slices.Grow(d.spans, d.paths.slots+1)[:d.paths.slots+1]
	clear(spans)
	if value != nil {
		spans[Whole] = Trim(nocopy.String(value))
		if d.digest, ok = d.scanner.document(spans[Whole], &d.paths.root, spans); !ok {
			return false
		}
		if d.scanner.repeated {
			d.digest = 0
		}
	}
	d.spans = spans
	return true
}

// Digest returns a hash that is the same for every spelling of value, and costs nothing once that is parsed.
// A value that has no one spelling is hashed as it is.
func (d *Document) Digest(value []byte) uint64 {
	if value != nil && d.Parse(value) && d.digest != 0 {
		return d.digest
	}
	respelled, ok := d.Respelled(value)
	if !ok {
		return xxh3.Hash(value)
	}
	digest, _ := d.scanner.document(nocopy.String(respelled), nil, nil)
	return digest
}

// Respelled returns value in its one spelling, which is valid until d is next used. If value is not JSON, or
// takes more than MaxWork to respell, it returns value itself and false.
func (d *Document) Respelled(value []byte) (_ []byte, ok bool) {
	if value == nil || !d.Parse(value) {
		return value, false
	}
	var work int
	if d.respelled, work = AppendRespelled(d.respelled[:0], d.spans[Whole], nil); work > MaxWork {
		return value, false
	}
	return d.respelled, true
}
