package expression

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/eosproc/eosproc/internal/record"
)

const (
	// maxWork bounds one evaluation, in bytes read or built. It counts work and not time, so a record
	// has the same fate on every machine.
	maxWork = 1 << 27
	// stepCost is the work that one element counts for beyond its bytes.
	stepCost = 16
)

// Scope is what programs see: one record, and its key's state. The zero Scope is ready for Reset.
// It serves one goroutine at a time, and is meant to be reused.
type Scope struct {
	Record *record.Record
	Key    []byte
	// A state field comes from State, or else from Initial, or else is null.
	State, Initial record.State

	paths    *paths   // of the last program that read the value; kept across records
	spans    []string // the JSON of each path by its slot; empty until a parse succeeds
	parseErr error
	digest   uint64 // of the parsed value; zero if the scanner could not tell
	scanner  scanner

	bindings []binding
	locals   []datum // let variables and the elements of running loops
	operands []datum // a stack of function arguments
	indexed  indexedList
	scratch  []byte
	forms    []byte // of the position that is being built
	work     int
	naming   bool // the result is a name; see Program.Name
}

type binding struct {
	name    string
	json    []byte
	checked bool
	value   datum
}

// Reset moves on to the next record. It forgets the parse, the bindings and State, and keeps Initial.
func (s *Scope) Reset(r *record.Record) {
	s.Record, s.Key, s.State = r, r.Key, nil
	s.bindings = s.bindings[:0]
	s.ValueChanged()
}

// ValueChanged must be called after Record.Value was replaced.
func (s *Scope) ValueChanged() { s.spans, s.parseErr = s.spans[:0], nil }

// Bind gives name a JSON value until Reset. A name that is not bound is null.
func (s *Scope) Bind(name string, json []byte) {
	s.bindings = slices.DeleteFunc(s.bindings, func(b binding) bool { return b.name == name })
	s.bindings = append(s.bindings, binding{name: name, json: json})
}

// noPaths serves a Scope that parses before any program has read from it.
var noPaths paths

// Parse parses the value now, unless that was done. It returns ErrNotJSON for anything but JSON or
// a null value.
func (s *Scope) Parse() error {
	if len(s.spans) == 0 && s.parseErr == nil && !s.parse() {
		s.parseErr = fmt.Errorf("the value is %w", explainSyntax(asString(s.Record.Value)))
	}
	return s.parseErr
}

func (s *Scope) parse() (ok bool) {
	if s.paths == nil {
		s.paths = &noPaths
	}
	spans := slices.Grow(s.spans, s.paths.slots+1)[:s.paths.slots+1]
	clear(spans)
	if s.Record.Value != nil {
		spans[0] = trimDocument(asString(s.Record.Value))
		if s.digest, ok = s.scanner.document(spans[0], &s.paths.root, spans); !ok {
			return false
		}
		if s.scanner.repeated {
			s.digest = 0
		}
	}
	s.spans = spans
	return true
}

// ValueDigest is a hash of the record's value. For JSON it is the same for all spellings that Program.Name
// takes for one, and costs nothing once the value is parsed. It is stored, and so must never change.
func (s *Scope) ValueDigest() uint64 {
	switch {
	case s.Record.Value == nil || len(s.spans) == 0 && !s.parse():
		return xxh3.Hash(s.Record.Value)
	case s.digest == 0:
		return s.respelledDigest()
	}
	return s.digest
}

// respelledDigest serves a value that has a name twice in one object, where only the last counts.
func (s *Scope) respelledDigest() (digest uint64) {
	respelled, ok := s.respellValue()
	if !ok {
		return xxh3.Hash(s.Record.Value)
	}
	digest, _ = s.scanner.document(asString(respelled), nil, nil)
	return digest
}

// RespelledValue returns the value in its one spelling, or as it is if it has none. The result is valid until
// the Scope is next used.
func (s *Scope) RespelledValue() []byte {
	if s.Record.Value != nil && s.Parse() == nil {
		if respelled, ok := s.respellValue(); ok {
			return respelled
		}
	}
	return s.Record.Value
}

// respellValue fails for a parsed value that is too deep and large.
func (s *Scope) respellValue() (_ []byte, ok bool) {
	defer func() { ok = recover() == nil }()
	s.begin()
	s.scratch, _ = s.appendRespelled(s.scratch[:0], s.spans[0], nil)
	return s.scratch, true
}

// span is the JSON in one slot of tree, or "" if the value has nothing there.
func (s *Scope) span(tree *paths, slot int) string {
	if s.paths != tree || slot >= len(s.spans) {
		s.paths, s.spans = tree, s.spans[:0]
		check(s.Parse())
	}
	return s.spans[slot]
}

func (s *Scope) header(name string) datum {
	for i := len(s.Record.Headers) - 1; i >= 0; i-- {
		if h := &s.Record.Headers[i]; h.Key == name {
			if h.Value == nil {
				return explicitNull
			}
			return text(asString(h.Value))
		}
	}
	return datum{}
}

func (s *Scope) allHeaders() datum {
	var m members
	for _, h := range s.Record.Headers {
		m.set(h.Key, textOrNull(h.Value))
	}
	return s.object(m)
}

func (s *Scope) stateField(name string) datum {
	json := s.State.Get(name)
	if json == nil {
		json = s.Initial.Get(name)
	}
	return fromJSON(trimDocument(asString(json)))
}

func (s *Scope) allState() datum {
	var m members
	for _, state := range []record.State{s.Initial, s.State} {
		for name, json := range state.All() {
			m.set(asString(name), fromJSON(trimDocument(asString(json))))
		}
	}
	slices.Sort(m.names) // the stored order depends on which field was written last
	return s.object(m)
}

func (s *Scope) bound(name string) datum {
	for i := range s.bindings {
		b := &s.bindings[i]
		if b.name != name || b.json == nil {
			continue
		}
		if !b.checked {
			b.value, b.checked = s.decode(name, b.json), true
		}
		return b.value
	}
	return datum{}
}

// decode validates JSON other than the record's value, so its error is not ErrNotJSON.
func (s *Scope) decode(what string, json []byte) datum {
	s.spend(len(json))
	body := trimDocument(asString(json))
	if _, ok := s.scanner.document(body, nil, nil); !ok {
		_, cause, _ := strings.Cut(explainSyntax(asString(json)).Error(), ": ")
		failf("%s is not JSON: %s", public{what}, cause)
	}
	return fromJSON(body)
}

// begin starts an evaluation.
func (s *Scope) begin() {
	s.work, s.operands, s.indexed.json, s.naming = 0, s.operands[:0], "", false
}

func (s *Scope) spend(work int) {
	if s.work += work; s.work > maxWork {
		failf("reads or builds more than %d MiB for one record; avoid loops inside loops", public{maxWork >> 20})
	}
}
