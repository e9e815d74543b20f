package processor

import (
	"bytes"
	"cmp"
	stdjson "encoding/json"

	"github.com/segmentio/encoding/json"
)

// decode reads valid JSON. A number in an interface value becomes a json.Number, and so stays exact.
func decode(text []byte, into any) error {
	_, err := json.Parse(text, into, json.UseNumber)
	if err == nil {
		return nil
	}
	// The fast decoder's errors quote whatever follows the faulty part, which may be secret. So the standard one explains.
	standard := stdjson.NewDecoder(bytes.NewReader(text))
	standard.UseNumber()
	return cmp.Or(standard.Decode(into), err)
}

// encode returns JSON that is valid until it is next called for the same Tx.
func encode(tx *Tx, value any) ([]byte, error) {
	scratch := tx.handle().Scratch()
	encoded, err := json.Append((*scratch)[:0], value, json.SortMapKeys)
	*scratch = encoded
	return encoded, err
}
