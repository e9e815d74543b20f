package verify

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/offsets"
)

const (
	whyCompacted      = "its output is missing, and the topic is compacted"
	causeOldTimestamp = "it was written within the topic's retention, but Kafka counts that from the timestamp, which is older"
)

// retention is what a sink's settings let Kafka delete.
type retention struct {
	// known is false if the settings could not be read. Any trimming is then excused.
	known, compacted bool
	// What was written after keptSince must be there, unless the partition has reached maxBytes.
	keptSince int64
	// maxBytes is negative if there is no such limit.
	maxBytes int64

	bounds    []kafka.Bounds
	bytesRead map[int32]int64
}

// readRetention comes after the sinks have been read, as retention and compaction may have been at work meanwhile.
func (s sinkReader) readRetention(ctx context.Context) error {
	bounds, err := kafka.ListBounds(ctx, s.stage.Client, s.agreedSinks()...)
	if err != nil {
		return err
	}
	var afterCut []offsets.Range
	for _, t := range s.sinks {
		settings, _ := kafka.TopicSettings(ctx, s.stage.Client, t.Topic)
		t.retention.note(settings, bounds[t.Topic])
		for p, b := range bounds[t.Topic] {
			if t.retention.compacted {
				afterCut = append(afterCut, offsets.Range{Topic: t.Topic, Partition: int32(p), From: max(b.Start, s.cut.stableBefore(t.Topic, int32(p))), To: b.Stable})
			}
		}
	}
	return s.readRanges(ctx, "output", afterCut, func(r *kgo.Record) error {
		s.expected.add(&expectation{output: output{topic: s.sinks.named(r.Topic).index, key: r.Key}, flags: supersedes})
		return s.expected.spill.err
	})
}

func (r *retention) note(settings kafka.Settings, bounds []kafka.Bounds) {
	kept, timeKnown := settings.Number("retention.ms")
	maxBytes, sizeKnown := settings.Number("retention.bytes")
	r.known, r.compacted, r.maxBytes, r.bounds = timeKnown && sizeKnown, settings.Compacted(), maxBytes, bounds
	if kept >= 0 {
		// The engine lets an output keep a timestamp that shortens its life by up to a hundredth.
		r.keptSince = time.Now().UnixMilli() - kept + kept/100
	}
}

// whyGone says how the output of a record may rightly be gone from a partition, or nothing if it must be there.
func (r *retention) whyGone(p int32, from *input) string {
	switch {
	case !isTrimmed(r.bounds[p]):
	case !r.known:
		return "its output is missing, and the topic's retention cannot be read: grant DescribeConfigs"
	case max(from.readAfter, min(from.Timestamp, from.arrival.Earliest)) < r.keptSince:
		return "its output is missing, and may be older than the topic's retention"
	case r.mayBeFull(p):
		return "its output is missing, and the topic may have reached retention.bytes"
	}
	return ""
}

// mayBeFull reports that a partition may have reached retention.bytes, below which Kafka never trims it for its
// size. It is generous: batch headers, transaction markers and aborted records all take room unseen.
func (r *retention) mayBeFull(p int32) bool {
	const mostForAnOffset = 256
	stored := r.bytesRead[p] + mostForAnOffset*(r.bounds[p].End-r.bounds[p].Start)
	return r.maxBytes >= 0 && 2*stored >= r.maxBytes
}
