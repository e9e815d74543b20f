package position

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/eosproc/eosproc/internal/expression/internal/datum"
	"github.com/eosproc/eosproc/internal/jsondoc"
	"github.com/eosproc/eosproc/internal/nocopy"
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
	if p.Order = rest; len(p.Forms) > 0 && f.kind() != datum.KindNull && f.kind() != datum.KindList {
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

// kind is KindNull for the end of a list.
func (f field) kind() datum.Kind {
	switch f.order[0] {
	case tagEnd:
		return datum.KindNull
	case tagText:
		return datum.KindText
	case tagList:
		return datum.KindList
	}
	return datum.KindNumber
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
func (f field) value() datum.Value {
	switch {
	case f.kind() == datum.KindText:
		return datum.Text(strings.ReplaceAll(string(f.order[1:len(f.order)-2]), "\x00\xFF", "\x00"))
	case f.form == formTime:
		return datum.Text(datum.FormatTime(f.number()))
	case f.dotted():
		return datum.Text(datum.Round(f.number(), int(f.form-formDotted), apd.RoundDown).Text())
	}
	return f.number()
}

func (f field) number() datum.Value {
	if f.order[0] == tagZero {
		return datum.Int(0)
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
	return datum.FromJSON(nocopy.String(jsondoc.AppendScaled(json, digits, int64(field{order: plain}.wholeDigits()-len(digits))))).Number()
}

// Items returns what the expression gave for each field of p, as far as p tells.
func (p Position) Items(m *datum.Meter) []datum.Value { return p.cutItems(m, field.value) }

// ItemsToTranslate is Items for the input of another expression, so it fails where p may have lost a part of
// a field. With asTimes, a number that looks like an epoch time in any unit is given as ISO 8601.
func (p Position) ItemsToTranslate(m *datum.Meter, asTimes bool) []datum.Value {
	return p.cutItems(m, func(f field) datum.Value {
		if f.form == formUnknown && f.kind() == datum.KindNumber && f.wholeDigits() <= maxDottedDigits && f.number().HasFixedPlaces() {
			datum.Failf("the stored position 1.1 may have been the version 1.10")
		}
		if asTimes && f.form != formTime && f.unit() != "" {
			toMillis := datum.Power(datum.Int(10), datum.Int(13-f.wholeDigits()))
			return datum.Text(datum.FormatTime(datum.Multiply(f.number(), toMillis)))
		}
		return f.value()
	})
}

// cutItems takes the fields of a list off p, up to its end. It reads each number or text with read.
func (p *Position) cutItems(m *datum.Meter, read func(field) datum.Value) (values []datum.Value) {
	for f := p.cut(); f.kind() != datum.KindNull; f = p.cut() {
		if f.kind() == datum.KindList {
			values = append(values, m.List(p.cutItems(m, read)))
		} else {
			values = append(values, read(f))
		}
	}
	return values
}

// Whole returns what an expression gave for a position with these items.
func Whole(m *datum.Meter, values []datum.Value) datum.Value {
	if len(values) == 1 && values[0].Kind != datum.KindList {
		return values[0]
	}
	return m.List(values)
}

// Leading returns the position of p's first n items.
func (p Position) Leading(n int) Position {
	rest := p
	for depth := 0; n > 0; {
		switch rest.cut().kind() {
		case datum.KindList:
			depth++
		case datum.KindNull:
			depth--
		default:
		}
		if depth <= 0 {
			n--
		}
	}
	return Position{Order: p.Order[:len(p.Order)-len(rest.Order)], Forms: p.Forms}
}
