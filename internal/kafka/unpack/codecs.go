package unpack

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

// stream inflates the records of one Kafka batch.
type stream struct {
	io.Reader
	// bytes is the memory that the decompressor holds.
	bytes int
	// size is a guess at how much the batch inflates to, and read how much it has so far.
	size, read int
	// recycle is nil if there is nothing to use again.
	recycle func()
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	s.read += n
	return n, err
}

// expected guesses how much is left. If the first guess was too low, each further one doubles the total.
func (s *stream) expected() int {
	if s.read < s.size {
		return s.size - s.read
	}
	return max(s.read, 1)
}

func openStream(codec kgo.CompressionCodecType, compressed []byte, reserve Room) (stream, error) {
	switch codec {
	case kgo.CodecGzip:
		return openGzip(compressed, reserve)
	case kgo.CodecSnappy:
		return openSnappy(compressed, reserve)
	case kgo.CodecLz4:
		return openLz4(compressed, reserve)
	case kgo.CodecZstd:
		return openZstd(compressed, reserve)
	}
	return stream{}, fmt.Errorf("its compression, number %d, is unknown", codec)
}

var (
	spareGzip = sync.Pool{New: func() any { return new(gzip.Reader) }}
	spareLz4  = sync.Pool{New: func() any { return lz4.NewReader(nil) }}
	spareZstd sync.Pool
)

func openGzip(compressed []byte, reserve Room) (stream, error) {
	const decoderBytes = 64 << 10
	r := spareGzip.Get().(*gzip.Reader)
	if err := cmp.Or(reserve(decoderBytes), r.Reset(bytes.NewReader(compressed))); err != nil {
		return stream{}, err
	}
	size := binary.LittleEndian.Uint32(compressed[len(compressed)-4:]) // The trailer ends with the length.
	return stream{Reader: r, bytes: decoderBytes, size: int(min(size, math.MaxInt32)), recycle: func() { spareGzip.Put(r) }}, nil
}

// openLz4 allows for one block as it was sent and one inflated. The frame's sixth byte says how large they may be.
func openLz4(compressed []byte, reserve Room) (stream, error) {
	if len(compressed) < 6 {
		return stream{}, errMalformed
	}
	decoderBytes := 2 << (8 + 2*(compressed[5]>>4&7))
	if err := reserve(decoderBytes); err != nil {
		return stream{}, err
	}
	r := spareLz4.Get().(*lz4.Reader)
	r.Reset(bytes.NewReader(compressed))
	return stream{Reader: r, bytes: decoderBytes, size: 2 * len(compressed), recycle: func() { r.Reset(nil); spareLz4.Put(r) }}, nil
}

// openZstd allows for the window, which is how far back the frame may refer. The producer chooses it.
func openZstd(compressed []byte, reserve Room) (stream, error) {
	const tables, largestKept = 512 << 10, 4 << 20
	var frame zstd.Header
	if err := frame.Decode(compressed); err != nil {
		return stream{}, err
	}
	size := int(min(frame.FrameContentSize, math.MaxInt32/2))
	window := cmp.Or(int(min(frame.WindowSize, math.MaxInt32/2)), size)
	s := stream{bytes: window + min(window, 1<<20) + tables, size: cmp.Or(size, 2*len(compressed))}
	if err := reserve(s.bytes); err != nil {
		return stream{}, err
	}
	r, reused := spareZstd.Get().(*zstd.Decoder)
	if !reused {
		r, _ = zstd.NewReader(nil, zstd.WithDecoderLowmem(true), zstd.WithDecoderConcurrency(1)) // Only an option can fail.
	}
	if s.Reader = r; window <= largestKept {
		s.recycle = func() { _ = r.Reset(nil); spareZstd.Put(r) }
	}
	return s, r.Reset(bytes.NewReader(compressed))
}

// javaSnappy begins a batch that is a series of blocks, each after its length. Other producers send one bare block.
var javaSnappy = []byte("\x82SNAPPY\x00")

// snappyBlocks inflates block by block, since a block cannot be inflated in parts.
type snappyBlocks struct {
	compressed []byte
	framed     bool
	// buffer holds a block that did not fit where it was to be read, and unread is what is left of that.
	buffer, unread []byte
}

func openSnappy(compressed []byte, reserve Room) (stream, error) {
	const headerBytes = 16
	r := &snappyBlocks{compressed: compressed}
	if r.framed = len(compressed) > headerBytes && bytes.HasPrefix(compressed, javaSnappy); r.framed {
		r.compressed = compressed[headerBytes:]
	}
	s := stream{Reader: r}
	for ahead := *r; len(ahead.compressed) > 0; {
		_, size, err := ahead.next()
		if err != nil {
			return stream{}, err
		}
		s.size, s.bytes = s.size+size, max(s.bytes, size)
	}
	return s, reserve(s.bytes)
}

// next returns the next block, and what it inflates to.
func (r *snappyBlocks) next() (block []byte, size int, err error) {
	switch rest := r.compressed; {
	case len(rest) == 0:
		return nil, 0, io.EOF
	case !r.framed:
		block, r.compressed = rest, nil
	case len(rest) < 4 || int64(binary.BigEndian.Uint32(rest)) > int64(len(rest)-4):
		return nil, 0, errMalformed
	default:
		end := 4 + int(binary.BigEndian.Uint32(rest))
		block, r.compressed = rest[4:end], rest[end:]
	}
	size, err = s2.DecodedLen(block)
	return block, size, err
}

func (r *snappyBlocks) Read(p []byte) (n int, err error) {
	if len(r.unread) == 0 {
		block, size, err := r.next()
		if err != nil {
			return 0, err
		}
		if size <= len(p) {
			decoded, err := s2.Decode(p[:size], block)
			return len(decoded), err
		}
		if r.buffer, err = s2.Decode(r.buffer[:cap(r.buffer)], block); err != nil {
			return 0, err
		}
		r.unread = r.buffer
	}
	n = copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
