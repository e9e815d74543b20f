package topics

import (
	"strconv"
	"strings"
	"time"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/processor/sinks"
	"github.com/eosproc/eosproc/txn/limits"
)

const (
	maxMessageBytes = "max.message.bytes"
	cleanupPolicy   = "cleanup.policy"
	retention       = "retention.ms"
	retentionBytes  = "retention.bytes"
	deleteRetention = "delete.retention.ms"
	compactionLag   = "min.compaction.lag.ms"
	timestampType   = "message.timestamp.type"
	timestampBefore = "message.timestamp.before.max.ms"
	timestampAfter  = "message.timestamp.after.max.ms"
	// timestampDifference limits both sides before Kafka 4.0.
	timestampDifference = "message.timestamp.difference.max.ms"
)

var describedSettings = []string{
	maxMessageBytes, cleanupPolicy, retention, retentionBytes, deleteRetention, compactionLag,
	timestampType, timestampBefore, timestampAfter, timestampDifference,
}

func (t Topic) number(setting string) int64 {
	n, _ := strconv.ParseInt(t.Settings[setting], 10, 64)
	return n
}

func (t Topic) compacted() bool { return strings.Contains(t.Settings[cleanupPolicy], "compact") }

// maxBytes is the topic's max.message.bytes, or Kafka's default if that cannot be read.
func (t Topic) maxBytes() int {
	const kafkasDefault = 1048588
	if limit := t.number(maxMessageBytes); limit > 0 {
		return int(min(limit, kafka.LargestBatch))
	}
	return kafkasDefault
}

// MaxRecordBytes is the size of the largest record that the client can write to the topic.
func (t Topic) MaxRecordBytes() int { return t.maxBytes() - limits.Framing }

// TombstoneLife is how long compaction keeps a tombstone at least. A negative setting means for ever.
func (t Topic) TombstoneLife() time.Duration {
	const longest = 1 << 40 // More milliseconds could overflow a Duration.
	life := t.number(deleteRetention)
	if life < 0 || life > longest {
		life = longest
	}
	return time.Duration(life) * time.Millisecond
}

// AsSink says what the topic's settings let a task write to it. It leaves the partition count to the caller.
func (t Topic) AsSink() sinks.Topic {
	return sinks.Topic{MaxBytes: t.MaxRecordBytes(), Freshness: t.Freshness(), NeedsKey: t.compacted()}
}

// Freshness says which timestamps an output may keep in this topic. One that it keeps moves the output's
// expiry by at most a hundredth, and uses at most half of what the broker allows: the rest is for the
// commit to take its time, and for the clocks to differ.
func (t Topic) Freshness() sinks.Freshness {
	switch {
	case t.Settings[cleanupPolicy] == "": // The settings could not be read.
		return sinks.Freshness{Before: time.Minute.Milliseconds(), After: time.Minute.Milliseconds()}
	case t.Settings[timestampType] == "LogAppendTime":
		return sinks.Freshness{}
	}
	both := t.shareOf(timestampDifference, 2)
	if strings.Contains(t.Settings[cleanupPolicy], "delete") {
		both = min(both, t.shareOf(retention, 100))
	}
	if t.compacted() && t.number(compactionLag) > 0 {
		both = min(both, t.shareOf(compactionLag, 100))
	}
	return sinks.Freshness{Before: min(both, t.shareOf(timestampBefore, 2)), After: min(both, t.shareOf(timestampAfter, 2))}
}

// shareOf divides a setting that limits an age. One that is absent or negative limits nothing.
func (t Topic) shareOf(setting string, parts int64) int64 {
	if limit, err := strconv.ParseInt(t.Settings[setting], 10, 64); err == nil && limit >= 0 {
		return max(limit/parts, 1)
	}
	return sinks.AnyAge
}
