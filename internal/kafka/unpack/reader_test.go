package unpack

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type codec struct {
	name     string
	number   kgo.CompressionCodecType
	compress func([]byte) []byte
}

func byFranz(name string, number kgo.CompressionCodecType, c kgo.CompressionCodec) codec {
	compressor, _ := kgo.DefaultCompressor(c)
	return codec{name, number, func(plain []byte) []byte {
		compressed, _ := compressor.Compress(new(bytes.Buffer), plain)
		return compressed
	}}
}

var codecs = []codec{
	{"none", kgo.CodecNone, bytes.Clone},
	byFranz("gzip", kgo.CodecGzip, kgo.GzipCompression()),
	byFranz("lz4", kgo.CodecLz4, kgo.Lz4Compression()),
	byFranz("zstd", kgo.CodecZstd, kgo.ZstdCompression()),
	byFranz("bare snappy", kgo.CodecSnappy, kgo.SnappyCompression()),
	{"Java's snappy", kgo.CodecSnappy, func(plain []byte) []byte {
		out := xerial.Encode(nil, nil)
		for block := range slices.Chunk(plain, 3000) {
			out = xerial.Encode(out, block)
		}
		return out
	}},
}

// log builds what a broker sends.
type log struct {
	kmsg.FetchResponseTopicPartition
	next int64
}

// add appends a batch whose offsets are step apart, as they are after compaction.
func (l *log) add(c codec, header kmsg.RecordBatch, step int, records ...kmsg.Record) {
	var plain []byte
	for i, r := range records {
		r.OffsetDelta, r.TimestampDelta64 = int32(i*step), int64(i)
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		plain = r.AppendTo(plain)
	}
	header.Magic, header.FirstOffset, header.FirstTimestamp, header.PartitionLeaderEpoch = batchMagic, l.next, 1000, int32(l.next)
	header.NumRecords, header.LastOffsetDelta = int32(len(records)), int32(max(len(records)*step-1, 0))
	if len(records) > 0 {
		header.Attributes, header.Records = header.Attributes|int16(c.number), c.compress(plain)
	}
	header.Length = int32(headerBytes - lengthEnd + len(header.Records))
	l.RecordBatches = append(l.RecordBatches, sealed(header.AppendTo(nil))...)
	l.next += int64(header.LastOffsetDelta) + 1
}

func sealed(wire []byte) []byte {
	binary.BigEndian.PutUint32(wire[checkedFrom-4:], crc32.Checksum(wire[checkedFrom:], castagnoli))
	return wire
}

// addMessageSet appends two messages in the format from before Kafka 0.11.
func (l *log) addMessageSet(c codec) {
	encode := func(m kmsg.MessageV1) []byte {
		m.Magic = 1
		wire := m.AppendTo(nil)
		binary.BigEndian.PutUint32(wire[lengthAt:], uint32(len(wire)-lengthEnd))
		binary.BigEndian.PutUint32(wire[lengthEnd:], crc32.ChecksumIEEE(wire[magicAt:]))
		return wire
	}
	inner := append(encode(kmsg.MessageV1{Value: make([]byte, 5000)}), encode(kmsg.MessageV1{Offset: 1, Value: []byte("b")})...)
	l.RecordBatches = append(l.RecordBatches, encode(kmsg.MessageV1{Offset: l.next + 1, Attributes: int8(c.number), Value: c.compress(inner)})...)
	l.next += 2
}

// randomLog has two producers whose transactions overlap, and one with none.
func randomLog(random *rand.Rand) *log {
	l, began := new(log), map[int64]int64{}
	l.addMessageSet(codecs[[]int{1, 4, 5}[random.IntN(3)]])
	for range 20 {
		producer := random.Int64N(3)
		header := kmsg.RecordBatch{ProducerID: producer, Attributes: int16(min(producer, 1) * 0x10)}
		first, open := began[producer]
		if open && random.IntN(2) == 0 {
			outcome := byte(random.IntN(2))
			if delete(began, producer); outcome == 0 {
				aborted := kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: producer, FirstOffset: first}
				l.AbortedTransactions = slices.Insert(l.AbortedTransactions, 0, aborted)
			}
			header.Attributes |= 0x20
			l.add(codecs[0], header, 1, kmsg.Record{Key: []byte{0, 0, 0, outcome}})
			continue
		}
		if !open && producer > 0 {
			began[producer] = l.next
		}
		records := make([]kmsg.Record, random.IntN(30))
		for i := range records {
			value := bytes.Repeat([]byte{byte(random.Int())}, random.IntN(1<<random.IntN(13)))
			records[i] = kmsg.Record{Key: fmt.Append(nil, i), Value: value, Headers: []kmsg.Header{{Key: "h", Value: value[:len(value)/9]}}}
		}
		l.add(codecs[random.IntN(len(codecs))], header, 1+random.IntN(2), records...)
	}
	l.RecordBatches = l.RecordBatches[:len(l.RecordBatches)-random.IntN(2)*random.IntN(60)]
	return l
}

func alike(a, b *kgo.Record) bool {
	return a.Offset == b.Offset && bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) && fmt.Sprint(a.Headers) == fmt.Sprint(b.Headers) &&
		a.Timestamp.Equal(b.Timestamp) && a.Attrs.IsControl() == b.Attrs.IsControl() && a.LeaderEpoch == b.LeaderEpoch && a.Topic == b.Topic
}

func anyRoom(int) error { return nil }

var errNoRoom = errors.New("no room")

// resumed returns the response to a fetch from an offset. It lists only the transactions that were aborted after that.
func (l *log) resumed(from int64) *kmsg.FetchResponseTopicPartition {
	response := l.FetchResponseTopicPartition
	markers, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{KeepControlRecords: true}, &response, kgo.DefaultDecompressor(), nil)
	response.AbortedTransactions = slices.DeleteFunc(slices.Clone(l.AbortedTransactions), func(t kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
		return slices.ContainsFunc(markers.Records, func(r *kgo.Record) bool {
			return r.Attrs.IsControl() && r.ProducerID == t.ProducerID && t.FirstOffset < r.Offset && r.Offset < from
		})
	})
	return &response
}

func TestPiecesHoldWhatFranzGoReadsAtOnceHoweverOftenRoomRunsOut(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		l := randomLog(random)
		whole := kgo.ProcessFetchPartitionOpts{Topic: "t", KeepControlRecords: true, IsolationLevel: kgo.ReadCommitted()}
		want, wantNext := kgo.ProcessFetchPartition(whole, &l.FetchResponseTopicPartition, kgo.DefaultDecompressor(), nil)
		var got []*kgo.Record
		r, failures := NewReader("t", l.resumed(0), 0), 3
		for !r.Done() {
			p, err := r.Piece(1<<random.IntN(16), func(int) error {
				if failures > 0 && random.IntN(40) == 0 {
					failures--
					return errNoRoom
				}
				return nil
			})
			if got = append(got, p.Records...); errors.Is(err, errNoRoom) {
				r = NewReader("t", l.resumed(r.Next), r.Next)
			} else if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		if want.Err != nil || !slices.EqualFunc(got, want.Records, alike) || r.Next != wantNext {
			t.Fatalf("seed %d: got %d records up to %d, want %d up to %d (%v)", seed, len(got), r.Next, len(want.Records), wantNext, want.Err)
		}
	}
}

func TestAPieceOfAHugeBatchTakesNoMoreThanItAskedFor(t *testing.T) {
	const limit = 64 << 10
	for _, c := range codecs {
		for _, size := range []int{0, 2000} {
			l := new(log)
			l.add(c, kmsg.RecordBatch{}, 1, slices.Repeat([]kmsg.Record{{Value: make([]byte, size)}}, 8<<20/(size+recordBytes))...)
			r, asked := NewReader("t", &l.FetchResponseTopicPartition, 0), 0
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			p, err := r.Piece(limit, func(bytes int) error { asked = max(asked, bytes-len(l.RecordBatches)); return nil })
			runtime.ReadMemStats(&after)
			if took := int(after.TotalAlloc - before.TotalAlloc); err != nil || len(p.Records) == 0 || p.Bytes > 2*limit || took > asked+limit {
				t.Errorf("%s, %d bytes a record: a piece of %d bytes took %d and asked for %d: %v", c.name, size, p.Bytes, took, asked, err)
			}
			if c.name != "bare snappy" && asked > 3<<20 {
				t.Errorf("%s, %d bytes a record: a piece asked for %d bytes", c.name, size, asked)
			}
		}
	}
}

func TestARecordWithNoRoomCanBePassedOverAlone(t *testing.T) {
	const room = 6 << 20
	for _, c := range codecs {
		if c.name == "none" || c.name == "bare snappy" { // These are in memory as a whole.
			continue
		}
		l, large := new(log), kmsg.Record{Value: make([]byte, 2*room)}
		l.add(c, kmsg.RecordBatch{}, 1, large, kmsg.Record{}, large, kmsg.Record{}, kmsg.Record{}, large)
		for from, want := range map[int64][]int64{1: {1}, 3: {3, 4}, 5: nil} {
			r := NewReader("t", &l.FetchResponseTopicPartition, from)
			p, err := r.Piece(64<<10, func(bytes int) error {
				if bytes > room {
					return errNoRoom
				}
				return nil
			})
			var got []int64
			for _, record := range p.Records {
				got = append(got, record.Offset)
			}
			if !slices.Equal(got, want) || !errors.Is(err, errNoRoom) || r.Next != from+int64(len(want)) {
				t.Errorf("%s, from %d: got the offsets %v up to %d, and the error %v", c.name, from, got, r.Next, err)
			}
		}
	}
}

func TestABatchWithNoRoomSaysWhereItEnds(t *testing.T) {
	for _, c := range codecs {
		l := &log{next: 10}
		l.add(c, kmsg.RecordBatch{}, 1, kmsg.Record{}, kmsg.Record{}, kmsg.Record{})
		_, err := NewReader("t", &l.FetchResponseTopicPartition, 11).Piece(1<<20, func(int) error { return errNoRoom })
		if want := "the Kafka batch at offset 11, which ends before offset 13: no room"; err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", c.name, err, want)
		}
	}
}

func TestADamagedBatchIsAnErrorAndIsNeverPassedOver(t *testing.T) {
	const countAt = headerBytes - 1
	for name, damage := range map[string]func([]byte){
		"a wrong checksum":        func(wire []byte) { wire[len(wire)-1] ^= 1 },
		"a record too few":        func(wire []byte) { wire[countAt]++; sealed(wire) },
		"a key past its record":   func(wire []byte) { wire[headerBytes+4] = 100; sealed(wire) },
		"a negative length":       func(wire []byte) { wire[headerBytes] = 1; sealed(wire) },
		"an unknown compression":  func(wire []byte) { wire[checkedFrom+1] = 7; sealed(wire) },
		"not what its codec says": func(wire []byte) { wire[checkedFrom+1] = byte(kgo.CodecZstd); sealed(wire) },
	} {
		l := new(log)
		l.add(codecs[0], kmsg.RecordBatch{}, 1, kmsg.Record{Value: []byte("a")}, kmsg.Record{Value: []byte("b")})
		damage(l.RecordBatches)
		r := NewReader("t", &l.FetchResponseTopicPartition, 0)
		if p, err := r.Piece(1<<20, anyRoom); err == nil || r.Next != int64(len(p.Records)) {
			t.Errorf("%s: got %d records up to offset %d, and the error %v", name, len(p.Records), r.Next, err)
		}
	}
}

func FuzzAnyRecordsAreReadOrAnError(f *testing.F) {
	for _, c := range codecs {
		f.Add(uint8(c.number), c.compress([]byte{12, 0, 0, 0, 1, 1, 0}))
	}
	f.Fuzz(func(t *testing.T, number uint8, records []byte) {
		l := new(log)
		l.add(codec{number: kgo.CompressionCodecType(number & codecBits), compress: func([]byte) []byte { return records }}, kmsg.RecordBatch{}, 1, kmsg.Record{})
		p, err := NewReader("t", &l.FetchResponseTopicPartition, 0).Piece(1000, func(bytes int) error {
			if bytes > 16<<20 {
				return errNoRoom
			}
			return nil
		})
		if len(p.Records) > 1 {
			t.Errorf("got %d records of a batch of one: %v", len(p.Records), err)
		}
	})
}
