package simulation

import (
	"encoding/binary"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// epochs fails a fenced producer's writes before kfake sees them. Under TV2 kfake fails them too, but
// first opens a transaction in the rightful owner's name, which Kafka does not.
type epochs struct {
	mu      sync.Mutex
	current map[int64]int16
}

func (e *epochs) learn(request, reply frame) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch r := decodeReply(request, reply).(type) {
	case *kmsg.InitProducerIDResponse:
		e.current[r.ProducerID] = max(e.current[r.ProducerID], r.ProducerEpoch)
	case *kmsg.EndTxnResponse:
		e.current[r.ProducerID] = max(e.current[r.ProducerID], r.ProducerEpoch)
	}
}

// fence returns the error reply to a fenced request, or nil for one that may go on.
func (e *epochs) fence(request frame) frame {
	if request.kind() != kmsg.Produce {
		return nil
	}
	produce := decodeRequest(request).(*kmsg.ProduceRequest)
	var batch kmsg.RecordBatch
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(produce.Topics) == 0 || batch.ReadFrom(produce.Topics[0].Partitions[0].Records) != nil || batch.ProducerEpoch >= e.current[batch.ProducerID] {
		return nil
	}
	response := produce.ResponseKind().(*kmsg.ProduceResponse)
	for _, t := range produce.Topics {
		failed := kmsg.ProduceResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			partition := kmsg.NewProduceResponseTopicPartition()
			partition.Partition, partition.ErrorCode = p.Partition, kerr.InvalidProducerEpoch.Code
			failed.Partitions = append(failed.Partitions, partition)
		}
		response.Topics = append(response.Topics, failed)
	}
	return encodeReply(request, response)
}

// mendEpochEnd corrects where an old leader epoch ended in a log that was trimmed empty, as an inbox is.
// kfake says zero, which a client takes for lost data; no epoch ends before the log starts.
func (w *world) mendEpochEnd(request, reply frame) frame {
	response := decodeReply(request, reply).(*kmsg.OffsetForLeaderEpochResponse)
	for _, t := range response.Topics {
		for i, p := range t.Partitions {
			if info := w.cluster.PartitionInfo(t.Topic, p.Partition); info != nil && p.ErrorCode == 0 && p.EndOffset == 0 {
				t.Partitions[i].EndOffset = info.LogStartOffset
			}
		}
	}
	return encodeReply(request, response)
}

func encodeReply(request frame, response kmsg.Response) frame {
	reply := make([]byte, replyHeader(response))
	// The reply repeats the request's correlation id.
	copy(reply[4:8], request[8:12])
	reply = response.AppendTo(reply)
	binary.BigEndian.PutUint32(reply, uint32(len(reply)-4))
	return reply
}

func decodeRequest(f frame) kmsg.Request {
	reader := kbin.Reader{Src: f[4:]}
	request := kmsg.RequestForKey(reader.Int16())
	request.SetVersion(reader.Int16())
	reader.Int32()
	reader.NullableString()
	if request.IsFlexible() {
		kmsg.SkipTags(&reader)
	}
	if err := request.ReadFrom(reader.Src); err != nil {
		panic(err)
	}
	return request
}

func decodeReply(request, reply frame) kmsg.Response {
	response := decodeRequest(request).ResponseKind()
	if err := response.ReadFrom(reply[replyHeader(response):]); err != nil {
		panic(err)
	}
	return response
}

// replyHeader is the length, the correlation id and, in newer versions, an empty list of tags.
func replyHeader(response kmsg.Response) int {
	if response.IsFlexible() {
		return 9
	}
	return 8
}
