package unpack

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// checkedFrom is where the bytes begin that a batch's checksum covers, and headerBytes where its records do.
	checkedFrom = 21
	headerBytes = 61
	codecBits   = 0x07
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// batch is the Kafka batch that a Reader has open. The zero batch is closed.
type batch struct {
	header kmsg.RecordBatch
	// left counts the records that no run has had yet, and run those of the last run.
	left, run int
	// ready holds the bytes that are inflated and in no run yet. They may end within a record.
	ready []byte
	// stream gives the rest. Its Reader is nil if the batch is not compressed.
	stream stream
	// bufferBytes is what no piece has had of the buffer that ready lies in. It is zero if that is the response.
	bufferBytes int
}

func (b *batch) readHeader(wire []byte) error {
	if err := b.header.ReadFrom(wire); err != nil || b.header.NumRecords < 0 {
		return errMalformed
	}
	if int32(crc32.Checksum(wire[checkedFrom:], castagnoli)) != b.header.CRC {
		return errors.New("its checksum is wrong")
	}
	b.left = int(b.header.NumRecords)
	return nil
}

// end returns the offset after the batch.
func (b *batch) end() int64 { return b.header.FirstOffset + int64(b.header.LastOffsetDelta) + 1 }

func (b *batch) bytes() int { return b.stream.bytes + b.bufferBytes }

func (b *batch) begin(reserve Room) (err error) {
	if codec := kgo.CompressionCodecType(b.header.Attributes & codecBits); codec != kgo.CodecNone {
		// The decompressor's bytes are noted before they are asked for, so that a Room can tell them apart.
		b.stream, err = openStream(codec, b.header.Records, func(bytes int) error { b.stream.bytes = bytes; return reserve(0) })
	} else {
		b.ready = b.header.Records
	}
	return err
}

func (b *batch) close() {
	if b.stream.recycle != nil {
		b.stream.recycle()
	}
	*b = batch{}
}

// nextRun returns one or more whole records. Neither their bytes nor their decoded form take much over half of limit.
// It returns none if it has passed over a record below from, which needs no memory however large it is.
func (b *batch) nextRun(p *Piece, from int64, limit int, reserve Room) (run []byte, count int, err error) {
	for {
		size, count, next := wholeRecords(b.ready, min(b.left, limit/2/recordBytes+1), &p.Largest)
		if count > 0 {
			run, b.ready, b.left, b.run = b.ready[:size], b.ready[size:], b.left-count, count
			if b.stream.Reader != nil {
				p.Bytes, b.bufferBytes = p.Bytes+size, b.bufferBytes-size
			}
			if len(b.ready) == 0 {
				b.ready = nil // The empty slice would keep the buffer alive.
			}
			return run, count, nil
		}
		if next < 0 || b.stream.Reader == nil {
			return nil, 0, errMalformed
		}
		if next > max(limit, recordStart) {
			if len(b.ready) < recordStart {
				next = recordStart
			} else if b.nextOffset() < from {
				return nil, 0, b.passOver(next)
			}
		}
		if err := b.refill(max(next, min(b.stream.expected()+len(b.ready), limit/2)), reserve); err != nil {
			return nil, 0, err
		}
	}
}

// recordStart is enough of a record to hold its length, its attributes, its timestamp and its offset.
const recordStart = 3*binary.MaxVarintLen64 + 1

// nextOffset returns the offset of the record that ready begins with. If that is malformed, it is not to be passed over.
func (b *batch) nextOffset() int64 {
	r := kbin.Reader{Src: b.ready}
	_, _, _ = r.Varint(), r.Int8(), r.Varlong()
	if delta := r.Varint(); r.Ok() {
		return b.header.FirstOffset + int64(delta)
	}
	return math.MaxInt64
}

// passOver drops the record of that size which ready begins with.
func (b *batch) passOver(size int) error {
	if _, err := io.CopyN(io.Discard, &b.stream, int64(size-len(b.ready))); err != nil {
		return fmt.Errorf("it cannot be decompressed: %w", err)
	}
	b.ready, b.bufferBytes, b.left = nil, 0, b.left-1
	return nil
}

// wholeRecords counts the whole records that data begins with, up to most. If there are fewer, next is the least that
// the following one takes, or negative if its length is not valid. It raises largest to the size of each record.
func wholeRecords(data []byte, most int, largest *int) (size, count, next int) {
	for ; count < most; count++ {
		length, used := binary.Varint(data[size:])
		switch {
		case used == 0:
			return size, count, len(data) - size + 1
		case used < 0 || length < 0 || length > math.MaxInt32-binary.MaxVarintLen64:
			return size, count, -1
		case used+int(length) > len(data)-size:
			return size, count, used + int(length)
		}
		size, *largest = size+used+int(length), max(*largest, int(length))
	}
	return size, count, 0
}

// refill inflates into a new buffer, since the records of earlier runs still use the last one.
func (b *batch) refill(size int, reserve Room) error {
	if err := reserve(size - b.bufferBytes); err != nil {
		return err
	}
	buffer := make([]byte, size)
	kept := copy(buffer, b.ready)
	read, err := io.ReadFull(&b.stream, buffer[kept:])
	if err != nil && (read == 0 || !errors.Is(err, io.ErrUnexpectedEOF)) {
		return fmt.Errorf("it cannot be decompressed: %w", err)
	}
	b.ready, b.bufferBytes = buffer[:kept+read], size
	return nil
}

// standIn returns a batch like this one that has count records, and claims to be compressed. franz-go then asks its
// decompressor for the records, which lets it read a run where that lies.
func (b *batch) standIn(count int) []byte {
	header := b.header
	header.Attributes = header.Attributes&^codecBits | int16(kgo.CodecSnappy)
	header.NumRecords, header.Records, header.Length = int32(count), nil, headerBytes-lengthEnd
	return header.AppendTo(make([]byte, 0, headerBytes))
}

// inflated is the decompressor for a stand-in.
type inflated []byte

// Decompress implements kgo.Decompressor.
func (run inflated) Decompress([]byte, kgo.CompressionCodecType) ([]byte, error) { return run, nil }

// wholeInflater is the decompressor for a message set. It counts what it inflates in a piece.
type wholeInflater struct {
	piece   *Piece
	reserve Room
}

// Decompress implements kgo.Decompressor.
func (w *wholeInflater) Decompress(compressed []byte, codec kgo.CompressionCodecType) (_ []byte, err error) {
	var b batch
	defer b.close()
	b.stream, err = openStream(codec, compressed, w.reserve)
	for err == nil && len(b.ready) == b.bufferBytes {
		b.bufferBytes = 0
		err = b.refill(len(b.ready)+b.stream.expected(), w.reserve)
	}
	if w.piece.Bytes += len(b.ready); errors.Is(err, io.EOF) {
		err = nil
	}
	return b.ready, err
}
