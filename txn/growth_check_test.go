package txn

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// growingSource has one more partition whenever it is described.
type growingSource struct{ partitions int }

func (g *growingSource) Request(context.Context, kmsg.Request) (kmsg.Response, error) {
	g.partitions++
	topic := kmsg.MetadataResponseTopic{Topic: new("in"), Partitions: make([]kmsg.MetadataResponseTopicPartition, g.partitions)}
	return &kmsg.MetadataResponse{Topics: []kmsg.MetadataResponseTopic{topic}}, nil
}

func TestTasksShareAnAnswerThatIsRecentEnough(t *testing.T) {
	widths := newSourceWidths()
	source, began := new(growingSource), time.Now()
	for i, task := range []struct {
		earliest   time.Time
		partitions int
	}{{began, 1}, {began, 1}, {began.Add(time.Hour), 2}} {
		found, err := widths.since(task.earliest, source, []string{"in"})
		if succeed(t, err); len(found.epochs["in"]) != task.partitions {
			t.Errorf("task %d hears of %d partitions, want %d", i, len(found.epochs["in"]), task.partitions)
		}
	}
}
