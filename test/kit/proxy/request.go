package proxy

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Reply is the Key of what a broker sends. Only a stall sees it.
const Reply kmsg.Key = -1

const (
	sizeBytes    = 4
	largestFrame = 128 << 20
)

// Request is what the proxy knows of a request.
type Request struct {
	Client, Broker int
	Key            kmsg.Key
	Version        int16
	// Transaction is the transactional id, if the request has one.
	Transaction string
}

func (r Request) String() string {
	return fmt.Sprintf("%s of %s to broker %d", r.Key.Name(), r.Transaction, r.Broker)
}

// readFrame returns one message with its size, reusing buffer.
func readFrame(in io.Reader, buffer []byte) ([]byte, error) {
	buffer = slices.Grow(buffer[:0], sizeBytes)[:sizeBytes]
	if _, err := io.ReadFull(in, buffer); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(buffer))
	if size > largestFrame {
		return nil, fmt.Errorf("a message of %d bytes is not Kafka's", size)
	}
	buffer = slices.Grow(buffer, size)[:sizeBytes+size]
	_, err := io.ReadFull(in, buffer[sizeBytes:])
	return buffer, err
}

// describe adds what a frame says to its route.
func (r Request) describe(frame []byte) Request {
	header := kbin.Reader{Src: frame[sizeBytes:]}
	r.Key, r.Version = kmsg.Key(header.Int16()), header.Int16()
	if !slices.Contains([]kmsg.Key{kmsg.Produce, kmsg.InitProducerID, kmsg.TxnOffsetCommit, kmsg.EndTxn}, r.Key) {
		return r
	}
	// The correlation id and the client id are skipped.
	header.Int32()
	header.NullableString()
	body := r.Key.Request()
	if body.SetVersion(r.Version); body.IsFlexible() {
		kmsg.SkipTags(&header)
	}
	if body.ReadFrom(header.Src) != nil {
		return r
	}
	var id *string
	switch body := body.(type) {
	case *kmsg.ProduceRequest:
		id = body.TransactionID
	case *kmsg.InitProducerIDRequest:
		id = body.TransactionalID
	case *kmsg.TxnOffsetCommitRequest:
		id = &body.TransactionalID
	case *kmsg.EndTxnRequest:
		id = &body.TransactionalID
	}
	if id != nil {
		r.Transaction = *id
	}
	return r
}
