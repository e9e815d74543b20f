package kafka

import (
	"bytes"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Snappy compresses in blocks of 32 KiB, as Java's producer does. A broker checks every batch, and has to
// inflate franz-go's single block in one large piece, which costs it far more.
func Snappy() kgo.Opt { return kgo.WithCompressor(blockSnappy{}) }

type blockSnappy struct{}

func (blockSnappy) Compress(dst *bytes.Buffer, src []byte, _ ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	dst.Grow(s2.MaxEncodedLen(len(src)) + len(src)/256 + 64)
	return xerial.Encode(dst.AvailableBuffer(), src), kgo.CodecSnappy
}
