package topics

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/fault"
	"github.com/eosproc/eosproc/txn/internal/txntest"
	"github.com/eosproc/eosproc/txn/limits"
)

func TestSourceMayHaveExactlyMaxTasks(t *testing.T) {
	txntest.Must(t, checkWidth("in", limits.MaxTasks))
	if !fault.Of(checkWidth("in", limits.MaxTasks+1)).Stops() {
		t.Error("one partition more does not stop the stage")
	}
}

func TestABrokerThatKnowsNoBrokerProvesNoTopicMissing(t *testing.T) {
	rig := txntest.New(t)
	rig.Broker.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		rig.Broker.KeepControl()
		response := request.ResponseKind().(*kmsg.MetadataResponse)
		response.Topics = []kmsg.MetadataResponseTopic{{Topic: new("in"), ErrorCode: kerr.UnknownTopicOrPartition.Code}}
		return response, nil, true
	})
	if d, err := DescribeLeaders(t.Context(), rig.Client.SeedBrokers()[0], "in"); err == nil || fault.Of(err).Stops() || d.Answered("in") {
		t.Errorf("got %+v and %v, want an error that may pass", d, err)
	}
}
