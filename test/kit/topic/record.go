package topic

import (
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kgo"
)

// murmur2 is the client library's hash, not the engine's. It keeps no state for records that have a key.
var murmur2 = kgo.StickyKeyPartitioner(nil).ForTopic("")

// PartitionOf returns the partition that Java's producer picks for a key. For a null key that is any.
func PartitionOf[N int | int32](key []byte, partitions N) int32 {
	if key == nil {
		return rand.Int32N(int32(partitions))
	}
	return int32(murmur2.Partition(&kgo.Record{Key: key}, int(partitions)))
}

// Header returns the value of a record's first header of this name, or "" if it has none.
func Header(r *kgo.Record, name string) string {
	for _, h := range r.Headers {
		if h.Key == name {
			return string(h.Value)
		}
	}
	return ""
}
