package fetch

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/txn/internal/txntest"
)

func TestANewLeaderIsFollowedOnlyIfItHasAllThatWasRead(t *testing.T) {
	k := newTask(t, "1", "2")
	k.start(0)
	k.fetchTo("in", 2)
	k.Broker.ShufflePartitionLeaders()
	k.write("3")
	k.fetchTo("in", 3)
	k.commits("123", 3)

	k.Broker.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		response := r.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: "in", Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 2}}}}
		return response, nil, true
	})
	k.Broker.ShufflePartitionLeaders()
	k.write("4")
	err := k.poll()
	if err == nil { // A fetch that was already waiting at the one broker has brought that record.
		k.write("5")
		err = k.poll()
	}
	if loss, is := errors.AsType[*kgo.ErrDataLoss](err); !is || loss.ResetTo != 2 {
		txntest.Must(t, errors.Join(errors.New("the log that was cut back to offset 2 went unnoticed"), err))
	}
}
