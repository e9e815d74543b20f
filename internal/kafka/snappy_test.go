package kafka

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestSnappyBatchesOfAnySizeInflate(t *testing.T) {
	text := bytes.Repeat([]byte("an order was paid. "), 1<<16)
	for _, size := range []int{1, leastCompressed - 1, leastCompressed, snappyBlock, snappyBlock + 1, 2 * snappyBlock, len(text)} {
		sent, codec := blockSnappy{}.Compress(new(bytes.Buffer), text[:size])
		got, err := kgo.DefaultDecompressor().Decompress(sent, codec)
		if err != nil || !bytes.Equal(got, text[:size]) {
			t.Errorf("%d bytes came back as %d: %v", size, len(got), err)
		}
		if shrank := len(sent) < size; shrank != (size >= leastCompressed) {
			t.Errorf("%d bytes were sent as %d", size, len(sent))
		}
	}
}
