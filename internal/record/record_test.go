package record

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestEncodingKeepsNullApartFromEmptyAndRefusesATruncation(t *testing.T) {
	want := Record{Key: []byte{}, Headers: []Header{{"a", nil}, {"a", []byte{}}}, Timestamp: -1, Topic: "t", Partition: 3, Offset: 1 << 40}
	encoded := want.Append(nil)
	for n := range len(encoded) + 1 {
		r := NewReader(encoded[:n])
		got := r.Record()
		if whole := n == len(encoded); whole != (r.Err() == nil) || whole && !reflect.DeepEqual(got, want) {
			t.Fatalf("%d of %d bytes gave %+v, %v", n, len(encoded), got, r.Err())
		}
	}
}

func TestWireSizeIsThatOfKafkasBatch(t *testing.T) {
	for _, size := range []int{0, 1, 50, 63, 64, 8191, 8192, 1 << 20} {
		r := Record{Key: []byte("k"), Value: bytes.Repeat([]byte("v"), size), Headers: []Header{{"h", nil}}}
		wire := kmsg.Record{Key: r.Key, Value: r.Value, Headers: []kmsg.Header{{Key: "h"}}}
		body := wire.AppendTo(nil)[1:] // after a length of zero
		batch := kmsg.RecordBatch{Records: append(binary.AppendVarint(nil, int64(len(body))), body...)}
		if want := len(batch.AppendTo(nil)); r.WireSize() != want || !r.Fits(want) || r.Fits(want-1) {
			t.Errorf("a value of %d bytes: %d, want %d", size, r.WireSize(), want)
		}
	}
}
