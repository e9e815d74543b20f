package record

import (
	"slices"
	"strconv"
)

// originalTimestampHeader holds the timestamp, in epoch milliseconds as text, of an output that was
// restamped because its topic would have expired it early or not accepted it. -1 means that it had none.
const originalTimestampHeader = "eosproc.original-timestamp"

// Restamp gives r another timestamp, and keeps the one it had in a header.
func (r *Record) Restamp(timestamp int64) {
	original := Header{originalTimestampHeader, strconv.AppendInt(nil, r.Timestamp, 10)}
	r.Timestamp, r.Headers = timestamp, append(slices.Clip(r.Headers), original)
}

// RestoreTimestamp undoes Restamp, so that r has its original timestamp. A header of that name that is no
// number was not written by Restamp, and stays.
func (r *Record) RestoreTimestamp() {
	for i := len(r.Headers) - 1; i >= 0; i-- {
		if r.Headers[i].Key != originalTimestampHeader {
			continue
		}
		if original, err := strconv.ParseInt(string(r.Headers[i].Value), 10, 64); err == nil {
			r.Timestamp, r.Headers = original, append(r.Headers[:i:i], r.Headers[i+1:]...)
		}
		return
	}
}

// WithoutHeaders returns the headers whose names are not unwanted. It never modifies the given list.
func WithoutHeaders(headers []Header, unwanted func(name string) bool) []Header {
	match := func(h Header) bool { return unwanted(h.Key) }
	if !slices.ContainsFunc(headers, match) {
		return headers
	}
	return slices.DeleteFunc(slices.Clone(headers), match)
}
