package txn

import (
	"log/slog"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/trouble"
)

func TestAnInputWithNoLeaderIsTold(t *testing.T) {
	r := newRelays(t, slog.DiscardHandler, 2)
	r.start()
	r.await("the engine to be ready", r.Ready)
	offline := r.broker.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.Fetch, kmsg.ListOffsets}, Topic: "s0-in", Partitions: []int32{1}, Err: kerr.KafkaStorageError, Count: -1,
	})
	r.await("the input to be named", func() bool {
		return r.has(0, trouble.LeaderSilent, "1 of this instance's input partitions, such as s0-in/1")
	})
	offline.Remove()
	r.await("the trouble to end", func() bool { return len(r.Troubles()["s0"]) == 0 })
}
