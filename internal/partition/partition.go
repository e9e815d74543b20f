// Package partition maps a key to a partition the way Kafka's common clients do.
package partition

import (
	"encoding/binary"
	"hash/crc32"
	"hash/fnv"
)

// Hash names a client's way of partitioning keys.
type Hash string

// These are the names that `source.partitioner` takes.
const (
	// Murmur2 is used by the Java client and by franz-go.
	Murmur2 Hash = "murmur2"
	// CRC32 is used by librdkafka, and so by kcat and most Python and .NET clients.
	CRC32 Hash = "crc32"
	// FNV1a is used by sarama.
	FNV1a Hash = "fnv1a"
)

// Of returns key's partition among n.
func (h Hash) Of(key []byte, n int32) int32 {
	switch h {
	case CRC32:
		return int32(crc32.ChecksumIEEE(key) % uint32(n))
	case FNV1a:
		sum := fnv.New32a()
		_, _ = sum.Write(key)
		p := int32(sum.Sum32()) % n
		return max(p, -p)
	default:
		return int32(murmur2(key)&0x7fffffff) % n
	}
}

// murmur2 is MurmurHash2 with Kafka's seed. franz-go does not export its own.
func murmur2(b []byte) uint32 {
	const seed, mix = 0x9747b28c, 0x5bd1e995
	h := seed ^ uint32(len(b))
	for ; len(b) >= 4; b = b[4:] {
		k := binary.LittleEndian.Uint32(b) * mix
		h = h*mix ^ (k^k>>24)*mix
	}
	if len(b) > 0 {
		for i, c := range b {
			h ^= uint32(c) << (8 * i)
		}
		h *= mix
	}
	h = (h ^ h>>13) * mix
	return h ^ h>>15
}

// EarlierCounts returns the partition counts below count that put key on partition p, smallest first. Kafka does
// not say how many partitions a topic once had, so a record that lies elsewhere than count puts it is the only sign.
func (h Hash) EarlierCounts(key []byte, p, count int32) (counts []int32) {
	for n := p + 1; n < count; n++ {
		if h.Of(key, n) == p {
			counts = append(counts, n)
		}
	}
	return counts
}
