package cli

import (
	"encoding/json"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

// recordJSON is a record in --json output. Bytes that are not UTF-8 go in a _base64 field, beside a null.
type recordJSON struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Offset    int64   `json:"offset"`
	Timestamp int64   `json:"timestamp"`
	Key       *string `json:"key"`
	KeyBase64 []byte  `json:"key_base64,omitempty"`

	// A value goes in the first of these fields that can hold it: as JSON, as text, or in Base64.
	Value       json.RawMessage `json:"value"`
	ValueText   *string         `json:"value_text,omitempty"`
	ValueBase64 []byte          `json:"value_base64,omitempty"`
	Tombstone   bool            `json:"tombstone,omitempty"`

	// Headers is a list and not an object, because names can repeat.
	Headers []headerJSON `json:"headers"`
}

type headerJSON struct {
	Name        string  `json:"name"`
	Value       *string `json:"value"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
}

func newRecordJSON(r *kgo.Record) recordJSON {
	out := recordJSON{
		Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(),
		Tombstone: r.Value == nil, Headers: make([]headerJSON, len(r.Headers)),
	}
	out.Key, out.KeyBase64 = textOrBinary(r.Key)
	if utf8.Valid(r.Value) && json.Valid(r.Value) {
		out.Value = r.Value
	} else {
		out.ValueText, out.ValueBase64 = textOrBinary(r.Value)
	}
	for i, h := range r.Headers {
		out.Headers[i].Name = h.Key
		out.Headers[i].Value, out.Headers[i].ValueBase64 = textOrBinary(h.Value)
	}
	return out
}

func textOrBinary(b []byte) (text *string, binary []byte) {
	if b == nil || !utf8.Valid(b) {
		return nil, b
	}
	return new(string(b)), nil
}
