// Package unpack turns the bytes that a broker sent for a partition into records, one bounded piece at a time.
//
// Kafka's limits are on compressed bytes, and a fetch always brings a whole Kafka batch. One of 1 MB may inflate to
// hundreds, and a small record takes many times its own size once it is decoded. franz-go decodes a whole response at
// once, so this package inflates only as far as it is asked to, and gives franz-go a run of records at a time.
//
// Read reader.go first, and then batch.go. codecs.go opens the four kinds of compression.
package unpack

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Room is asked before each allocation, with all the bytes that the Reader and the piece in the making would then
// take. Its error ends the Reader.
type Room func(bytes int) error

// Reader gives the committed records and the markers of one partition's response, in order. One goroutine at a time
// uses it.
//
// Every record below Next has been returned in a piece, or was never committed. So a Reader may be dropped at any
// time, and a fetch from Next goes on where it ended.
type Reader struct {
	// Next is the offset to fetch after the pieces so far.
	Next int64

	options kgo.ProcessFetchPartitionOpts
	// wireBytes is the size of the response, and unread what is left of it after the open batch.
	wireBytes int
	unread    []byte
	// aborted lists the aborted transactions whose markers have not been read yet.
	aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction
	open    batch
}

// Piece is some records that follow each other. Their bytes are never reused.
type Piece struct {
	Records []*kgo.Record
	// Bytes is the memory that the records take beside the response, which they may share.
	Bytes int
	// Largest is the size of the largest record, as it is encoded. It leaves out the formats before Kafka 0.11.
	Largest int
	// Batches counts the Kafka batches that began in the piece, and WireBytes is their size as sent.
	Batches, WireBytes int
}

// NewReader takes a read_committed response with no error code, to a fetch from next. The pieces' records come from pools.
func NewReader(topic string, response *kmsg.FetchResponseTopicPartition, next int64, pools ...kgo.Pool) *Reader {
	return &Reader{
		Next: next, wireBytes: len(response.RecordBatches), unread: response.RecordBatches,
		aborted: slices.Clone(response.AbortedTransactions),
		options: kgo.ProcessFetchPartitionOpts{Topic: topic, Partition: response.Partition, KeepControlRecords: true, Pools: pools},
	}
}

// Bytes is the memory that the Reader holds, without its pieces.
func (r *Reader) Bytes() int { return r.wireBytes + r.open.bytes() }

// DecoderBytes is the part of Bytes that the open batch's decompressor has, or is about to take.
func (r *Reader) DecoderBytes() int { return r.open.stream.bytes }

// Done reports that there is no further piece. A response may end with the start of a batch, which is ignored.
func (r *Reader) Done() bool { return r.open.left == 0 && r.wholeBatch() == nil }

// Close ends the Reader early, so that its decompressor can be used again.
func (r *Reader) Close() {
	r.open.close()
	r.unread = nil
}

// Piece returns the next records, which take about limit bytes, or more if one record does. The piece is empty
// only if the Reader is done. It is valid also with an error, which closes the Reader.
func (r *Reader) Piece(limit int, room Room) (p Piece, err error) {
	reserve := func(bytes int) error { return room(r.Bytes() + p.Bytes + bytes) }
	for err == nil && !r.Done() && (p.Bytes < limit || len(p.Records) == 0) {
		if len(p.Records) == 0 {
			p.Bytes = 0 // What was read so far lay below Next, and is garbage.
		}
		if r.open.left == 0 {
			err = r.openBatch(&p, reserve)
		} else {
			err = r.readRun(&p, limit, reserve)
		}
	}
	if err != nil {
		err = r.placed(err)
		r.Close()
	}
	return p, err
}

// placed says where the open batch ends too, because a fetch from a later offset within it may meet the same error.
func (r *Reader) placed(err error) error {
	if r.open.left+r.open.run == 0 {
		return fmt.Errorf("the Kafka batch at offset %d: %w", r.Next, err)
	}
	return fmt.Errorf("the Kafka batch at offset %d, which ends before offset %d: %w", r.Next, r.open.end(), err)
}

// Every kind of batch begins with its offset and its length, and has its format's number at the same place.
const (
	lengthAt   = 8
	lengthEnd  = 12
	magicAt    = 16
	batchMagic = 2
)

var errMalformed = errors.New("it is malformed")

// wholeBatch returns nil if the response does not hold all of the next batch.
func (r *Reader) wholeBatch() []byte {
	if len(r.unread) <= magicAt {
		return nil
	}
	if size := lengthEnd + int64(binary.BigEndian.Uint32(r.unread[lengthAt:])); size <= int64(len(r.unread)) {
		return r.unread[:size]
	}
	return nil
}

func (r *Reader) openBatch(p *Piece, reserve Room) error {
	wire := r.wholeBatch()
	r.unread = r.unread[len(wire):]
	p.Batches, p.WireBytes = p.Batches+1, p.WireBytes+len(wire)
	switch {
	case len(wire) <= magicAt:
		return errMalformed
	case wire[magicAt] != batchMagic:
		return r.readMessageSet(p, wire, reserve)
	}
	if err := r.open.readHeader(wire); err != nil {
		return err
	}
	if r.open.left == 0 || r.open.end() <= r.Next || r.isAborted(&r.open.header) {
		r.endBatch()
		return nil
	}
	return r.open.begin(reserve)
}

// endBatch moves past the batch's last offset, whose record compaction may have removed.
func (r *Reader) endBatch() {
	r.Next = max(r.Next, r.open.end())
	r.open.close()
}

func (r *Reader) readRun(p *Piece, limit int, reserve Room) error {
	run, count, err := r.open.nextRun(p, r.Next, limit, reserve)
	if err == nil {
		err = reserve(count * recordBytes)
	}
	if err == nil && count > 0 {
		r.options.DisableCRCValidation = true // readHeader has checked the real batch.
		err = r.decode(p, r.open.standIn(count), inflated(run))
	}
	if err == nil && r.open.left == 0 {
		r.endBatch()
	}
	return err
}

// readMessageSet reads the format from before Kafka 0.11, which is inflated in one go.
func (r *Reader) readMessageSet(p *Piece, wire []byte, reserve Room) error {
	r.options.DisableCRCValidation = false
	return r.decode(p, wire, &wholeInflater{p, reserve})
}

// recordBytes is the size of a kgo.Record and the pointer to it.
const recordBytes = 170

// decode has franz-go read one batch, and adds the records from Next on to the piece.
func (r *Reader) decode(p *Piece, wire []byte, decompressor kgo.Decompressor) error {
	r.options.Offset = r.Next
	response := kmsg.FetchResponseTopicPartition{Partition: r.options.Partition, RecordBatches: wire}
	read := 0
	decoded, _ := kgo.ProcessFetchPartition(r.options, &response, decompressor, func(m kgo.FetchBatchMetrics) { read = m.NumRecords })
	switch {
	case decoded.Err != nil:
		return decoded.Err
	case wire[magicAt] == batchMagic && read != r.open.run: // To go on would pass over the rest of the run.
		return errMalformed
	case len(decoded.Records) == 0:
		return nil
	}
	last := decoded.Records[len(decoded.Records)-1]
	r.Next = last.Offset + 1
	r.noteMarker(last)
	if p.Bytes += read * recordBytes; p.Records == nil {
		p.Records = decoded.Records
	} else {
		p.Records = append(p.Records, decoded.Records...)
	}
	return nil
}

// isAborted is false for the marker that ends an aborted transaction, since a log often ends in one.
func (r *Reader) isAborted(b *kmsg.RecordBatch) bool {
	const transactional, control = 0x10, 0x20
	return b.Attributes&(transactional|control) == transactional && slices.ContainsFunc(r.aborted, begunBy(b.ProducerID, b.FirstOffset))
}

func (r *Reader) noteMarker(record *kgo.Record) {
	const abort = 0
	if record.Attrs.IsControl() && len(record.Key) >= 4 && binary.BigEndian.Uint16(record.Key[2:]) == abort {
		r.aborted = slices.DeleteFunc(r.aborted, begunBy(record.ProducerID, record.Offset))
	}
}

// begunBy matches a producer's transactions that began at or before an offset.
func begunBy(producer, offset int64) func(kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
	return func(t kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
		return t.ProducerID == producer && t.FirstOffset <= offset
	}
}
