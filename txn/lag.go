package txn

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// backlog is what a task has yet to commit of each of its inputs, by topic. The task's mutex guards it.
type backlog map[string]struct{ committed, end int64 }

func (b backlog) lag() (lag int64) {
	for _, in := range b {
		lag += max(in.end-in.committed, 0)
	}
	return lag
}

func (b backlog) setCommitted(topic string, next int64) {
	in := b[topic]
	in.committed = next
	b[topic] = in
}

func (b backlog) setEnd(topic string, end int64) {
	if in, known := b[topic]; known {
		in.end = end
		b[topic] = in
	}
}

// reportCommit publishes a flight that has committed.
func (s *session) reportCommit(f *flight) {
	s.update(func(status *TaskStatus) {
		if status.Phase != Running { // the way in ends with a commit of what it restored
			status.Inherited = f.totals
		}
		status.Totals, status.LastCommit = f.totals, f.end
		for _, t := range f.offsets {
			s.backlog.setCommitted(t.Topic, t.Partitions[0].Offset)
		}
		for _, in := range s.inputs.all {
			s.backlog.setEnd(in.topic, max(in.end, s.backlog[in.topic].end))
		}
	})
}

// measureLag asks the brokers where the tasks' inputs end, since a task that is stuck fetches nothing and
// would never hear. It costs one request a broker. A failure leaves the last figures; the tasks report why.
func (s *stage) measureLag(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, watchInterval)
	defer cancel()
	tasks, partitions := map[int32]*task{}, map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	s.borrowGroupOffsets(ctx)
	for _, t := range s.ownedTasks() {
		tasks[t.number] = t
		end := kmsg.NewListOffsetsRequestTopicPartition()
		end.Partition, end.Timestamp = t.number, -1
		for _, topic := range t.inputTopics() {
			partitions[topic] = append(partitions[topic], end)
		}
	}
	if len(partitions) == 0 {
		return
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = 1 // read_committed
	for topic, ends := range partitions {
		request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic, Partitions: ends})
	}
	response, _ := request.RequestWith(ctx, s.engine.client)
	if response == nil {
		return
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if t := tasks[p.Partition]; t != nil && p.ErrorCode == 0 {
				t.update(func(*TaskStatus) { t.backlog.setEnd(topic.Topic, p.Offset) })
			}
		}
	}
}

// borrowGroupOffsets gives a position to the tasks that have not reached their checkpoint yet.
func (s *stage) borrowGroupOffsets(ctx context.Context) {
	entering := slices.DeleteFunc(s.ownedTasks(), func(t *task) bool { return len(t.inputTopics()) > 0 })
	if len(entering) == 0 {
		return
	}
	offsets, _ := s.engine.admin.FetchOffsets(ctx, s.rules.ID)
	inputs := s.plan.InputTopics() // the group also keeps the offsets of former sources
	for _, t := range entering {
		t.update(func(status *TaskStatus) {
			offsets.Each(func(o kadm.OffsetResponse) {
				if o.Partition == t.number && o.Err == nil && o.At >= 0 && status.LastCommit.IsZero() && slices.Contains(inputs, o.Topic) {
					t.backlog.setCommitted(o.Topic, o.At)
				}
			})
		})
	}
}

func (t *task) inputTopics() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.backlog))
}
