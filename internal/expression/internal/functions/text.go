package functions

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"github.com/eosproc/eosproc/internal/expression/internal/datum"
	"github.com/eosproc/eosproc/internal/nocopy"
)

func converter(convert func(string) string) Function {
	return givingText(unary(func(_ *datum.Meter, d datum.Value) datum.Value { return datum.Text(convert(d.ScalarText())) }))
}

func ofTwoTexts(run func(a, b string) datum.Value) Function {
	return nullable(2, 2, func(_ *datum.Meter, args []datum.Value) datum.Value {
		return run(args[0].ScalarText(), args[1].ScalarText())
	})
}

// caseChanger fails on bytes that change would replace with U+FFFD, as that could merge two keys.
func caseChanger(change func(string) string) func(string) string {
	return func(s string) string {
		if !utf8.ValidString(s) {
			datum.FailWanting("UTF-8 text", datum.Text(s))
		}
		return change(s)
	}
}

func fromBase64(s string) string {
	decoded, err := base64.StdEncoding.DecodeString(s)
	if err != nil {
		datum.FailWanting("base64", datum.Text(s))
	}
	return nocopy.String(decoded)
}

func trim(_ *datum.Meter, args []datum.Value) datum.Value {
	if len(args) == 1 {
		return datum.Text(strings.TrimSpace(args[0].ScalarText()))
	}
	return datum.Text(strings.Trim(args[0].ScalarText(), args[1].ScalarText()))
}

// finder counts in characters, as len and slices do.
func finder(find func(s, part string) int) Function {
	return ofTwoTexts(func(s, part string) datum.Value {
		i := find(s, part)
		if i < 0 {
			return datum.Int(-1)
		}
		return datum.Int(utf8.RuneCountInString(s[:i]))
	})
}

func splitter(split func(s, separator string, n int) []string) Function {
	return nullable(2, 3, func(m *datum.Meter, args []datum.Value) datum.Value {
		whole, separator := args[0].ScalarText(), args[1].ScalarText()
		m.Spend(strings.Count(whole, separator) * datum.StepCost)
		most := -1
		if len(args) > 2 {
			most = args[2].Whole()
		}
		return m.List(datum.Map(split(whole, separator, most), datum.Text))
	})
}

func replace(m *datum.Meter, args []datum.Value) datum.Value {
	whole, old, replacement := args[0].ScalarText(), args[1].ScalarText(), args[2].ScalarText()
	m.Spend(strings.Count(whole, old) * len(replacement))
	return datum.Text(strings.ReplaceAll(whole, old, replacement))
}

func repeat(m *datum.Meter, args []datum.Value) datum.Value {
	unit, count := args[0].ScalarText(), min(max(args[1].Whole(), 0), datum.MaxWork+1)
	m.Spend(len(unit) * count)
	return datum.Text(strings.Repeat(unit, count))
}

func joinList(m *datum.Meter, args []datum.Value) datum.Value {
	separator := ""
	if len(args) > 1 {
		separator = args[1].ScalarText()
	}
	var parts []string
	for item := range m.Elements(args[0]) {
		m.Spend(len(separator))
		parts = append(parts, item.ScalarText())
	}
	return datum.Text(strings.Join(parts, separator))
}

func fromJSON(m *datum.Meter, d datum.Value) datum.Value {
	return m.Decode("the argument of fromJSON", nocopy.Bytes(d.ScalarText()))
}

func toJSON(_ *datum.Meter, args []datum.Value) datum.Value {
	return datum.Text(nocopy.String(args[0].AppendJSON(nil)))
}
