package verify

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/clock"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
)

// Deadlines go by when records reached Kafka. The engine checks a producer's timestamp against the offsets
// that it saw at the time, and the audit cannot. So it works out each deadline by the timestamps, and then:
//
//   - if the outputs agree, they pass;
//   - if they do not and the timestamps are beyond doubt, they fail;
//   - otherwise the report says that it could not tell.
//
// A broker's timestamp is beyond doubt. So is a producer's that looks true, on a record that format 1 read:
// that release went by the wall clock and never checked, so nothing speaks against the timestamp.

const (
	// clockSlack is how far the engine's idea of an arrival may lie from a true timestamp.
	clockSlack = int64(time.Second / time.Millisecond)
	// startSlack is how long before a stage's first start a record can be stamped, and not look backfilled.
	startSlack = int64(time.Minute / time.Millisecond)
	// mostAhead is how far ahead Kafka 4 lets a timestamp lie, unless it is told otherwise.
	mostAhead = int64(time.Hour / time.Millisecond)

	logAppendTime = 1 // as a record's timestamp type
)

const whyTimestamps = "its fate is not the one that the timestamps lead to. A deadline may explain that, " +
	"as only a broker's timestamp (LogAppendTime) shows when a record came"

// timing is what is known of when a record came, and of who read it. Times are epoch milliseconds.
type timing struct {
	arrival   clock.Arrival // by its timestamp, or by the earlier stage that wrote it
	certain   bool          // the arrival is beyond doubt
	format1   bool          // the release that wrote format 1 may have read it
	readAfter int64         // its outputs were written later than this
}

func (t *timing) append(dst []byte) []byte {
	return appendNumbers(dst, t.arrival.Earliest, t.arrival.Latest, oneIf(t.certain), oneIf(t.format1), t.readAfter)
}

func readTiming(r *record.Reader) timing {
	return timing{clock.Arrival{Earliest: r.Varint(), Latest: r.Varint()}, r.Varint() == 1, r.Varint() == 1, r.Varint()}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

// sourcePartition follows one partition of a source while it is read.
type sourcePartition struct {
	newest  int64 // of the timestamps so far
	format1 []core.Span
}

func (a *audit) sourcePartition(r *record.Record) *sourcePartition {
	at := core.Origin{Topic: r.Topic, Partition: r.Partition}
	if a.partitions[at] == nil {
		a.partitions[at] = &sourcePartition{format1: a.cut.agreed.Format1(r.Partition, r.Topic, a.cut.logs[r.Topic].ID)}
	}
	return a.partitions[at]
}

// timingOf takes each partition's records in the order of their offsets. r is a view of fetched.
func (a *audit) timingOf(r *record.Record, fetched *kgo.Record) timing {
	h, p, stamped := &a.history, a.sourcePartition(r), fetched.Timestamp.UnixMilli()
	t := timing{arrival: a.rules.ArrivalOf(r, clock.At(r.Timestamp))}
	t.format1 = a.cut.agreed.Format == 1 && (!h.upgraded || len(p.format1) > 0 && r.Offset < p.format1[0].To)
	looksTrue := stamped >= max(h.began-startSlack, p.newest-clockSlack) && stamped <= a.now
	t.certain = t.arrival == clock.At(stamped) && !h.waived && (fetched.Attrs.TimestampType() == logAppendTime || t.format1 && looksTrue)
	if stamped <= a.now {
		p.newest = max(p.newest, stamped)
	}
	t.readAfter = max(h.generationBegan, p.newest-mostAhead, a.cut.tasks[r.Partition].unreadAt(r.Topic, r.Offset))
	return t
}

// mayBeOver reports that a deadline which counts from a record's arrival may have passed by now. A stage
// trusts the timestamps of what came before it began, so even a new one can have passed a long deadline.
func (a *audit) mayBeOver(from *input, after time.Duration) bool {
	return min(from.arrival.Earliest, a.history.began)+after.Milliseconds() <= a.now+clockSlack
}

// cameWithin reports whether, by their timestamps, later came less than some time after earlier, and
// whether that is beyond doubt. A record that is sent again often keeps its timestamp, so equal ones prove nothing.
func cameWithin(earlier, later *input, within time.Duration) (did, certainly bool) {
	apart := later.arrival.Earliest - earlier.arrival.Latest
	certainly = earlier.certain && later.certain && apart > 0 && max(apart-within.Milliseconds(), within.Milliseconds()-apart) > clockSlack
	return apart < within.Milliseconds(), certainly
}
