package jsondoc

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/eosproc/eosproc/internal/nocopy"
)

// maxOrderBytes bounds what MemberOrders learn, as the names of an object's members may be data.
const maxOrderBytes = 16 << 10

// MemberOrders lets a stage keep the keys that format 1 stored, whose objects list their members as the producer
// did. For each set of names that it has learned, it says how an object lists them. It maps the quoted names,
// sorted and joined, to the same names as they are listed.
type MemberOrders map[string][]string

// Learn notes the order of each object in a key whose set of names is new. It ignores what is not JSON.
func (o MemberOrders) Learn(key []byte) {
	if !isContainer(key) || !utf8.Valid(key) {
		return
	}
	rearrange(nil, string(key), func(names []string) []string {
		if set := setOf(names); o[set] == nil && o.bytes()+len(set) <= maxOrderBytes {
			o[set] = names
		}
		return names
	})
}

func (o MemberOrders) bytes() (sum int) {
	for set := range o {
		sum += len(set)
	}
	return sum
}

// Arrange returns a name with its objects' members in the learned orders. Stored keys depend on the
// result, so it must never change.
func (o MemberOrders) Arrange(name []byte) []byte {
	if len(o) == 0 || !isContainer(name) {
		return name
	}
	arranged, _ := rearrange(make([]byte, 0, len(name)), nocopy.String(name), func(names []string) []string {
		if order := o[setOf(names)]; order != nil {
			return order
		}
		return names
	})
	return arranged
}

func setOf(names []string) string { return strings.Join(slices.Sorted(slices.Values(names)), "") }

func isContainer(text []byte) bool {
	return len(text) > 0 && (text[0] == '{' || text[0] == '[') && json.Valid(text)
}

// rearrange appends the value that valid JSON starts with, and returns what follows it. order gets each
// object's quoted names, and returns them as they should be written.
func rearrange(dst []byte, json string, order func(names []string) []string) (_ []byte, rest string) {
	switch json[0] {
	case '[':
		for dst, rest = append(dst, '['), skipSeparators(json[1:]); rest[0] != ']'; rest = skipSeparators(rest) {
			dst, rest = rearrange(AppendComma(dst), rest, order)
		}
		return append(dst, ']'), rest[1:]
	case '{':
		var names []string
		values := map[string][]byte{}
		for rest = skipSeparators(json[1:]); rest[0] != '}'; rest = skipSeparators(rest) {
			name, after := cutScalar(rest)
			if values[name] == nil {
				names = append(names, name)
			}
			values[name], rest = rearrange(nil, skipSeparators(after), order)
		}
		dst = append(dst, '{')
		for _, name := range order(names) {
			dst = append(append(append(AppendComma(dst), name...), ':'), values[name]...)
		}
		return append(dst, '}'), rest[1:]
	}
	token, rest := cutScalar(json)
	return append(dst, token...), rest
}
