package kafka

import (
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/record"
)

// View fills r with a fetched record, whose bytes it shares. A record that a stage restamped gets its
// original timestamp back.
func View(r *record.Record, fetched *kgo.Record) {
	viewAsWritten(r, fetched)
	r.RestoreTimestamp()
}

func viewAsWritten(r *record.Record, fetched *kgo.Record) {
	r.Key, r.Value, r.Headers = fetched.Key, fetched.Value, sameHeaders[record.Header](fetched.Headers)
	r.Timestamp, r.Topic, r.Partition, r.Offset = fetched.Timestamp.UnixMilli(), fetched.Topic, fetched.Partition, fetched.Offset
}

// Fill makes out the client's form of r, whose bytes it shares.
func Fill(out *kgo.Record, r *record.Record) {
	out.Topic, out.Partition, out.Timestamp = r.Topic, r.Partition, time.UnixMilli(r.Timestamp)
	out.Key, out.Value, out.Headers = r.Key, r.Value, sameHeaders[kgo.RecordHeader](r.Headers)
}

type header interface {
	~struct {
		Key   string
		Value []byte
	}
}

// sameHeaders converts without copying. The constraint proves that the layouts are equal.
func sameHeaders[To, From header](headers []From) []To {
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(headers))), len(headers))
}
