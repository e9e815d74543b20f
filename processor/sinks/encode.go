package sinks

import (
	"bytes"
	"time"

	"github.com/eosproc/eosproc/processor/decode"
	"github.com/eosproc/eosproc/processor/turn"
)

// encodeAgainAfter is how long a key waits when a format lacks something that it needs to encode a value.
const encodeAgainAfter = time.Second

// needsEncoding reports that the turn's value may not be what goes to Kafka. It is false for a record that came as
// JSON. A tombstone does not tell its format, so a value that a handler has given it is left to the topic's.
func needsEncoding(tx *turn.Tx) bool {
	return tx.Value() != nil && (tx.In.Wire != nil || tx.Original == nil)
}

// wireValue returns the turn's value in the format of the record's source. A value that no step has changed goes out
// byte for byte, since encoding it again might not give the same bytes.
func (w *Writer) wireValue(tx *turn.Tx) ([]byte, error) {
	original := tx.AsReceived().WireValue()
	if tx.Original != nil && bytes.Equal(tx.Value(), tx.Original) {
		return original, nil
	}
	wire, err := w.Routing.Sources[tx.In.Topic].Encode(tx.Value(), original)
	switch {
	case decode.MustWait(err):
		return nil, turn.Postpone(err, encodeAgainAfter)
	case err != nil:
		return nil, turn.Reject(err)
	}
	return wire, nil
}
