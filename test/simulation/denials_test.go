package simulation

import (
	"bytes"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/test/simulation/model"
)

// validateSink has the sink named all deny each Kafka batch that holds a Denied event, as a broker that validates
// records would. It does not say which record is to blame.
func (w *world) validateSink() {
	const mostPartitions = 4
	for partition := range int32(mostPartitions) {
		w.cluster.Fault(kfake.Fault{
			Keys: []kmsg.Key{kmsg.Produce}, Topic: "all", Partitions: []int32{partition}, Err: kerr.InvalidRecord, Count: -1,
			When: func(r kmsg.Request) bool { return holdsDenied(r.(*kmsg.ProduceRequest), partition) },
		})
	}
}

// holdsDenied cannot go by the topic, which a request may name only by its id. But the sink named all is the only
// topic whose records have a header named count.
func holdsDenied(request *kmsg.ProduceRequest, partition int32) bool {
	for _, t := range request.Topics {
		for _, p := range t.Partitions {
			batch := &kmsg.FetchResponseTopicPartition{RecordBatches: p.Records}
			decoded, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, batch, kgo.DefaultDecompressor(), nil)
			if p.Partition == partition && slices.ContainsFunc(decoded.Records, isDenied) {
				return true
			}
		}
	}
	return false
}

func isDenied(r *kgo.Record) bool {
	return bytes.Contains(r.Value, []byte(model.Denied)) && slices.ContainsFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == "count" })
}
