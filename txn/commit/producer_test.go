package commit

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/txn/internal/txntest"
)

func underBothProtocols(t *testing.T, test func(*testing.T, *txntest.Rig, *Producer)) {
	for tv2, options := range map[bool][]kfake.Opt{true: nil, false: {kfake.MaxVersions(kversion.V3_9_0())}} {
		t.Run(fmt.Sprint("TV2 is ", tv2), func(t *testing.T) {
			rig := txntest.New(t, options...)
			p := newProducer(t, rig)
			if p.tv2 != tv2 {
				t.Fatal("the producer speaks the other protocol")
			}
			test(t, rig, p)
		})
	}
}

// commitAll commits the records, and a change after them.
func commitAll(t *testing.T, p *Producer, records ...*record.Record) {
	t.Helper()
	change := p.changelogRecord(time.Now())
	change.Key = []byte("change")
	_, err := p.commit(t.Context(), slices.Values(append(slices.Clone(records), change)), nil)
	txntest.Must(t, err)
}

func readBack(t *testing.T, rig *txntest.Rig) (records []*record.Record) {
	txntest.Must(t, kafka.ReadCommitted(t.Context(), rig.Cluster, []string{"out"}, false, func(read *kgo.Record) error {
		r := new(record.Record)
		if kafka.View(r, read); len(r.Headers) == 0 {
			r.Headers = nil
		}
		r.Offset, records = 0, append(records, r)
		return nil
	}))
	return records
}

func TestRecordsArriveAsTheyWereGiven(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, rig *txntest.Rig, p *Producer) {
		now := time.Now().UnixMilli()
		records := []*record.Record{
			{Timestamp: now},
			{Timestamp: now - 1<<33, Key: []byte{}, Value: []byte{}},
			{Timestamp: now + 1, Headers: []record.Header{{Key: "a"}, {Key: "a", Value: []byte{}}, {Value: []byte("v")}}},
			{Timestamp: now, Value: noise(usualBatch + 1000)},
		}
		for i := range 300 { // These fill several windows, and are compressed.
			records = append(records, &record.Record{Timestamp: now, Key: fmt.Append(nil, i), Value: make([]byte, 10_000)})
		}
		for _, r := range records {
			r.Topic = "out"
		}
		commitAll(t, p, records[:100]...)
		commitAll(t, p, records[100:]...)
		if got := readBack(t, rig); !reflect.DeepEqual(got, records) {
			t.Errorf("the %d records that were read differ from the %d that were given", len(got), len(records))
		}
	})
}

func TestAWriteThatIsSentAgainKeepsItsPlace(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, rig *txntest.Rig, p *Producer) {
		writes, retries := 0, 0
		p.BatchBytes, p.Retried = map[string]int{"out": 1}, func() { retries++ }
		rig.Broker.ControlKey(kmsg.Produce.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
			rig.Broker.KeepControl()
			response := r.ResponseKind().(*kmsg.ProduceResponse)
			for _, topic := range r.(*kmsg.ProduceRequest).Topics {
				failure := []kmsg.ProduceResponseTopicPartition{{ErrorCode: kerr.NotEnoughReplicas.Code}}
				response.Topics = append(response.Topics, kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: failure})
			}
			writes++
			return response, nil, writes%2 == 1
		})
		output := func(key string) *record.Record {
			return &record.Record{Topic: "out", Key: []byte(key), Timestamp: time.Now().UnixMilli()}
		}
		commitAll(t, p, output("1"), output("2"), output("3"))
		if got := rig.Committed("out"); !slices.Equal(got, []string{"1", "2", "3"}) || retries != 3 {
			t.Errorf("got %q after %d retries, want each record once, and one retry for each", got, retries)
		}
	})
}
