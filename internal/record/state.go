package record

import (
	"bytes"
	"encoding/json"
	"iter"
)

// State is what steps remember about one key: named JSON values, in their stored encoding.
// The zero State is empty.
type State []byte

// All yields each name and its JSON value, aliasing s.
func (s State) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for r := NewReader(s); r.More(); {
			if !yield(r.Bytes(), r.Bytes()) {
				return
			}
		}
	}
}

// Get returns the JSON value of name, aliasing s, or nil if it has none.
func (s State) Get(name string) []byte {
	for field, value := range s.All() {
		if string(field) == name {
			return value
		}
	}
	return nil
}

// With appends to dst a copy of s in which name has the JSON value. A nil value removes the name.
// dst must not overlap s or value.
func (s State) With(dst State, name string, value []byte) State {
	for field, old := range s.All() {
		if string(field) != name {
			dst = AppendBytes(AppendBytes(dst, field), old)
		}
	}
	if value == nil {
		return dst
	}
	return AppendBytes(AppendString(dst, name), value)
}

// AppendQuoted appends text as a JSON string, in the spelling that stored state has.
func AppendQuoted(dst []byte, text string) []byte {
	out := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // A string always encodes.
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
