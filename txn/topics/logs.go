package topics

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/txn/link"
)

// Log is what a read_committed reader can read of a topic.
type Log struct {
	ID offsets.TopicID
	// Starts and Ends are by partition number, and equally long.
	Starts, Ends []int64
	Compacted    bool
}

// InputLogs describes a stage's sources and its inbox. It leaves out those that do not exist.
func InputLogs(ctx context.Context, stage *link.Stage) (map[string]Log, error) {
	described, err := Describe(ctx, stage.Client, stage.InputTopics()...)
	if err != nil {
		return nil, err
	}
	logs := map[string]Log{}
	for name := range described.Topics {
		if logs[name], err = described.Log(ctx, stage.Admin, name); err != nil {
			return nil, err
		}
	}
	return logs, nil
}

// Log asks where a described topic starts and ends now.
func (d *Description) Log(ctx context.Context, admin *kadm.Client, name string) (Log, error) {
	listed, err := admin.ListStartOffsets(ctx, name)
	starts, err := kafka.ByPartition(name, listed, err)
	if err != nil {
		return Log{}, err
	}
	listed, err = admin.ListCommittedOffsets(ctx, name)
	ends, err := kafka.ByPartition(name, listed, err)
	both := min(len(starts), len(ends)) // The topic may have grown in between.
	return Log{ID: d.Topics[name].ID, Starts: starts[:both], Ends: ends[:both], Compacted: d.Topics[name].compacted()}, err
}
