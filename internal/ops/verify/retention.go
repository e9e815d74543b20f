package verify

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/partition"
)

const (
	whyCompacted      = "its output is missing, and the topic is compacted"
	causeOldTimestamp = "it was written within the topic's retention, but Kafka counts that from the timestamp, which is older"
)

// retention is what a sink's settings let Kafka delete.
type retention struct {
	known     bool
	compacted bool
	keptSince int64 // what was written since must be there, unless the topic's size removed it
	maxBytes  int64 // of a partition; negative for any

	bounds []kafka.Bounds
	bytes  map[int32]int64 // that were read
}

func (a *audit) describeRetention(ctx context.Context, t *sinkTopic) {
	settings := map[string]string{}
	described, _ := kadm.NewClient(a.client).DescribeTopicConfigs(ctx, t.Topic) // without them, any trimming is excused
	for _, resource := range described {
		for _, config := range resource.Configs {
			settings[config.Key] = config.MaybeValue()
		}
	}
	kept, timeErr := strconv.ParseInt(settings["retention.ms"], 10, 64)
	maxBytes, sizeErr := strconv.ParseInt(settings["retention.bytes"], 10, 64)
	r := &t.retention
	r.known, r.maxBytes, r.compacted = timeErr == nil && sizeErr == nil, maxBytes, strings.Contains(settings["cleanup.policy"], "compact")
	if kept >= 0 {
		// The engine lets an output keep a timestamp that shortens its life by up to a hundredth.
		r.keptSince = time.Now().UnixMilli() - kept + kept/100
	}
}

// measureSinks notes what the sinks keep, once they have been read: retention may have been at work meanwhile.
func (a *audit) measureSinks(ctx context.Context) error {
	bounds, err := kafka.ListBounds(ctx, a.client, a.agreedSinks()...)
	var later []kafka.Range // than the cut, in compacted sinks
	for _, t := range a.topics {
		t.retention.bounds = bounds[t.Topic]
		a.describeRetention(ctx, t)
		for _, since := range whole(t.Topic, bounds[t.Topic]) {
			if before := a.cut.before[t.Topic]; int(since.Partition) < len(before) {
				since.From = max(since.From, before[since.Partition].Stable)
			}
			if since.To = bounds[t.Topic][since.Partition].Stable; t.retention.compacted {
				later = append(later, since)
			}
		}
	}
	if err != nil {
		return err
	}
	return a.read(ctx, "output", later, func(r *kgo.Record) error {
		a.addExpected(&expectation{output: output{topic: a.topic(r.Topic).index, key: r.Key}, flags: supersedes})
		return a.expected.err
	})
}

// checkCompacted demands that compaction has left the last output under each key. outputs are those of one
// stage key, in the order of their turns.
func (a *audit) checkCompacted(outputs []expectation, keys map[topicKey]underKey) {
	for i := range outputs {
		switch e := &outputs[i]; {
		case !e.excused || e.flags&compactable == 0:
		case e.absent && isLast(outputs, i) && a.foreseesAll(a.topics[e.topic], keys[topicKey{e.topic, string(e.key)}]):
			a.flagLoss(e, false, "it is its key's last, which compaction keeps")
		default:
			a.doubt(a.notes[e.note], e.stageKey)
		}
	}
}

// isLast reports that one of a key's outputs follows all its others in that topic.
func isLast(outputs []expectation, i int) bool {
	e := &outputs[i]
	return e.chain != unchained &&
		!slices.ContainsFunc(outputs[i+1:], func(other expectation) bool { return other.topic == e.topic }) &&
		!slices.ContainsFunc(outputs[:i], func(other expectation) bool { return other.topic == e.topic && other.chain != e.chain })
}

// foreseesAll reports that no record was written under a key but the expected ones of one stage key.
func (a *audit) foreseesAll(t *sinkTopic, under underKey) bool {
	return !t.rekeyed && !t.shared && a.unseen == "" && !under.open && !under.superseded && under.assumes == nil
}

// mayBeFull reports that a partition may have reached retention.bytes, below which Kafka never trims it for its size.
func (r *retention) mayBeFull(p int32) bool {
	const mostForAnOffset = 256 // for a batch's head, or a transaction's marker
	stored := r.bytes[p] + mostForAnOffset*(r.bounds[p].End-r.bounds[p].Start)
	return r.maxBytes >= 0 && 2*stored >= r.maxBytes // aborted records take room unseen
}

// whyGone says how an output may rightly be gone, or nothing if it must be there.
func (a *audit) whyGone(t *sinkTopic, key []byte, from *input) string {
	r := &t.retention
	suspects := r.bounds
	first := int32(0)
	if count := a.cut.agreed.Sinks[t.Topic]; !t.respread && count > 0 && int(count) <= len(r.bounds) && a.cut.agreed.Generation == 0 {
		first = partition.Murmur2.Of(key, count)
		suspects = r.bounds[first : first+1]
	}
	for i, b := range suspects {
		switch {
		case !isTrimmed(b):
		case !r.known:
			return t.about("its output is missing, and the topic's retention cannot be read: grant DescribeConfigs")
		case max(from.readAfter, min(from.Timestamp, from.arrival.Earliest)) < r.keptSince:
			return t.about("its output is missing, and may be older than the topic's retention")
		case r.mayBeFull(first + int32(i)):
			return t.about("its output is missing, and the topic may have reached retention.bytes")
		}
	}
	return ""
}
