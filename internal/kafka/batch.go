package kafka

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/record"
)

// These are places in the header of a Kafka batch.
const (
	afterLength = 12
	crcAt       = 17
	afterCRC    = 21
	headerBytes = 61
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Batch is one Kafka batch of a transaction, in the form in which it is sent. The zero Batch is empty.
//
//	open --Compress--> closed --Seal--> sealed --Free--> empty
type Batch struct {
	// data has room for the header, and then the records.
	data  []byte
	count int32
	// first and latest are the timestamp of the first record and the largest one.
	first, latest int64
	codec         kgo.CompressionCodecType
}

// Count returns the number of records.
func (b *Batch) Count() int32 { return b.count }

// Size returns the bytes that a broker compares with max.message.bytes.
func (b *Batch) Size() int { return len(b.data) }

// Add copies a record in, and reports false if that would take the batch beyond limit. An empty batch takes any record.
func (b *Batch) Add(r *record.Record, limit int) bool {
	if b.count == 0 {
		b.first, b.latest = r.Timestamp, r.Timestamp
	}
	length := 1 + kbin.VarlongLen(r.Timestamp-b.first) + kbin.VarintLen(b.count) + r.ContentSize()
	used := max(len(b.data), headerBytes)
	size := used + kbin.VarintLen(int32(length)) + length
	if size > limit && b.count > 0 {
		return false
	}
	if size > cap(b.data) {
		larger := append(takeBuffer(size), b.data...)
		freeBuffer(b.data)
		b.data = larger
	}
	data := append(kbin.AppendVarint(b.data[:used], int32(length)), 0) // A record has no attributes.
	data = kbin.AppendVarint(kbin.AppendVarlong(data, r.Timestamp-b.first), b.count)
	b.data, b.count, b.latest = appendContent(data, r), b.count+1, max(b.latest, r.Timestamp)
	return true
}

func appendContent(data []byte, r *record.Record) []byte {
	data = kbin.AppendVarintBytes(kbin.AppendVarintBytes(data, r.Key), r.Value)
	data = kbin.AppendVarint(data, int32(len(r.Headers)))
	for _, h := range r.Headers {
		data = kbin.AppendVarintBytes(kbin.AppendVarintString(data, h.Key), h.Value)
	}
	return data
}

// Compress compresses the records as Snappy does, unless that gains nothing.
func (b *Batch) Compress() {
	records := b.data[headerBytes:]
	scratch := takeBuffer(snappyRoom(len(records)))
	defer freeBuffer(scratch)
	if compressed, codec := (blockSnappy{}).Compress(bytes.NewBuffer(scratch), records); len(compressed) < len(records) {
		b.data, b.codec = append(b.data[:headerBytes], compressed...), codec
	}
}

// Seal writes the header. sequence is the producer's number for the first record.
func (b *Batch) Seal(producer int64, epoch int16, sequence int32) {
	const magic, transactional = 2, 1 << 4
	header := kmsg.RecordBatch{
		Length: int32(len(b.data) - afterLength), PartitionLeaderEpoch: -1, Magic: magic, Attributes: transactional | int16(b.codec),
		LastOffsetDelta: b.count - 1, FirstTimestamp: b.first, MaxTimestamp: b.latest,
		ProducerID: producer, ProducerEpoch: epoch, FirstSequence: sequence, NumRecords: b.count,
	}
	header.AppendTo(b.data[:0])
	binary.BigEndian.PutUint32(b.data[crcAt:], crc32.Checksum(b.data[afterCRC:], castagnoli))
}

// Bytes returns a sealed batch. They are valid until Free.
func (b *Batch) Bytes() []byte { return b.data }

// Records decodes a sealed batch, so a restamped record stays so. They name no topic or partition, and are valid until Free.
func (b *Batch) Records() []record.Record {
	decoded, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &kmsg.FetchResponseTopicPartition{RecordBatches: b.data}, kgo.DefaultDecompressor(), nil)
	records := make([]record.Record, len(decoded.Records))
	for i, r := range decoded.Records {
		viewAsWritten(&records[i], r)
	}
	return records
}

// Free lets another batch reuse the memory, so no request may still be reading it. A batch need not be freed.
func (b *Batch) Free() {
	freeBuffer(b.data)
	*b = Batch{}
}

// spareBuffers is by the power of two that is their capacity. So the many small batches of a wide topic never hold
// the buffers of large ones. Buffers over 1 MiB are too rare to keep.
var spareBuffers [21]sync.Pool

func takeBuffer(size int) []byte {
	power := bits.Len(uint(size - 1))
	if power >= len(spareBuffers) {
		return make([]byte, 0, size)
	}
	if spare, ok := spareBuffers[power].Get().(*[]byte); ok {
		return (*spare)[:0]
	}
	return make([]byte, 0, 1<<power)
}

func freeBuffer(buffer []byte) {
	if power := bits.Len(uint(cap(buffer) - 1)); power < len(spareBuffers) {
		spareBuffers[power].Put(&buffer)
	}
}
