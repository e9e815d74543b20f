package expression

import (
	"bytes"
	"encoding/binary"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/eosproc/eosproc/internal/record"
)

// formUnknown stands for the form of a field that format 1 stored.
const formUnknown = 0x7F

// field is a number or text of a position, or the start or the end of a list within it.
type field struct {
	order []byte
	form  byte
	asIs  bool
}

// cut takes the first field off p. Where p is empty, that is the end of a list.
func (p *Position) cut() field {
	if len(p.Order) == 0 {
		return field{order: []byte{tagEnd}}
	}
	rest := afterField(p.Order)
	f := field{order: p.Order[:len(p.Order)-len(rest)], form: formUnknown}
	if p.Order = rest; len(p.Forms) > 0 && f.kind() != kindNull && f.kind() != kindList {
		f.form, f.asIs, p.Forms = p.Forms[0]&^formAsIs, p.Forms[0]&formAsIs != 0, p.Forms[1:]
	}
	return f
}

// afterField skips a number or text, or enters or leaves a list.
func afterField(position []byte) (rest []byte) {
	digits := position[min(3, len(position)):]
	switch position[0] {
	case tagText:
		_, rest, _ = bytes.Cut(position, []byte{0, 1})
	case tagPositive:
		_, rest, _ = bytes.Cut(digits, []byte{0})
	case tagNegative:
		_, rest, _ = bytes.Cut(digits, []byte{0xFF})
	default:
		rest = position[1:]
	}
	return rest
}

// kind is kindNull for the end of a list.
func (f field) kind() kind {
	switch f.order[0] {
	case tagEnd:
		return kindNull
	case tagText:
		return kindText
	case tagList:
		return kindList
	}
	return kindNumber
}

func (f field) dotted() bool { return f.form > formDotted && f.form != formUnknown }

// wholeDigits counts the digits before the point of a positive number, and is zero for other fields.
func (f field) wholeDigits() int {
	if f.order[0] != tagPositive {
		return 0
	}
	return int(binary.BigEndian.Uint16(f.order[1:])) - 0x8000
}

// value turns a number or text back into what the record had, as far as its form tells.
func (f field) value() datum {
	switch {
	case f.kind() == kindText:
		return text(strings.ReplaceAll(string(f.order[1:len(f.order)-2]), "\x00\xFF", "\x00"))
	case f.form == formTime:
		return text(isoTime(f.number()))
	case f.dotted():
		return text(round(f.number(), int(f.form-formDotted), apd.RoundDown).text())
	}
	return f.number()
}

func (f field) number() datum {
	if f.order[0] == tagZero {
		return integer(0)
	}
	var json []byte
	plain := bytes.Clone(f.order)
	if plain[0] == tagNegative {
		for i := range plain {
			plain[i] = ^plain[i]
		}
		json, plain[0] = append(json, '-'), tagPositive
	}
	digits := string(plain[3 : len(plain)-1])
	return fromJSON(asString(appendScaled(json, digits, int64(field{order: plain}.wholeDigits()-len(digits))))).number()
}

func isoTime(millis datum) string {
	whole := round(millis, 0, apd.RoundFloor)
	nanos := round(multiply(subtract(millis, whole), integer(1_000_000)), 0, apd.RoundDown)
	return time.UnixMilli(int64(whole.whole())).Add(time.Duration(nanos.whole())).UTC().Format(time.RFC3339Nano)
}

// values takes the fields of a list off p, up to its end. It reads each number or text with read.
func (s *Scope) values(p *Position, read func(field) datum) (values []datum) {
	for f := p.cut(); f.kind() != kindNull; f = p.cut() {
		if f.kind() == kindList {
			values = append(values, s.list(s.values(p, read)))
		} else {
			values = append(values, read(f))
		}
	}
	return values
}

// oneValue is what an expression gave for a position with these fields.
func (s *Scope) oneValue(values []datum) datum {
	if len(values) == 1 && values[0].kind != kindList {
		return values[0]
	}
	return s.list(values)
}

// Show writes a position that the program gave as JSON, unless it may be secret.
func (p *Program) Show(position Position) (shown string) {
	s := &Scope{Record: new(record.Record)}
	var err error
	shown = NotShown
	defer p.catch(s, &err)
	if !p.Secret() {
		shown = string(s.oneValue(s.values(&position, field.value)).appendJSON(nil))
	}
	return shown
}
