package stored

// Wire is what an event keeps if its value in Kafka is not the JSON document that steps read. Either the value was
// decoded, or it could not be:
//
//	            Event.Value     Bytes            Problem
//	decoded     the document    the wire bytes   empty
//	bad bytes   the wire bytes  nil              what is wrong
//
// Keeping only the wire bytes would be smaller, but then to release a held record could mean to wait for a schema.
// Events share a Wire, so it is never modified.
type Wire struct {
	Bytes   []byte
	Problem string
}

// wireFraming is the most that a stored Wire takes beyond its bytes and its problem.
const wireFraming = 12

func (w *Wire) size() int {
	if w == nil {
		return 0
	}
	return wireFraming + len(w.Bytes) + len(w.Problem)
}

// Undecodable returns why the event has no document, or "" if it has one.
func (e *Event) Undecodable() string {
	if e.Wire == nil {
		return ""
	}
	return e.Wire.Problem
}

// WireValue returns the event's value as it is in Kafka.
func (e *Event) WireValue() []byte {
	if e.Wire == nil || e.Wire.Problem != "" {
		return e.Value
	}
	return e.Wire.Bytes
}

// Size is Record.Size with the Wire counted.
func (e *Event) Size() int { return e.Record.Size() + e.Wire.size() }

// WireSize is Record.WireSize with the Wire counted.
func (e *Event) WireSize() int { return e.Record.WireSize() + e.Wire.size() }

// Fits is Record.Fits with the Wire counted.
func (e *Event) Fits(limit int) bool { return e.Record.Fits(limit - e.Wire.size()) }
