package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/simulation/model"
)

type topicPartition struct {
	topic     string
	partition int32
}

// observe brings the history up to what a read_committed reader can see now. It takes no time on the fake
// clock and every request of the engine takes some, so it sees all topics at one instant.
func (w *world) observe() {
	synctest.Wait()
	h := &w.history
	h.ServiceDown, h.Unstable, h.Positions = w.service.isDown(), nil, nil
	for _, topic := range []string{"all", "even", "refused", "stale", deadLetters, journal, changelog, inbox} {
		for _, p := range w.cluster.PartitionInfos(topic) {
			if p.LastStableOffset < p.HighWatermark {
				h.Unstable = append(h.Unstable, fmt.Sprintf("%s/%d", topic, p.Partition))
			}
			if topic != inbox {
				w.readCommitted(topic, p)
			}
		}
	}
	commits := w.groupOffsets()
	for _, topic := range []string{model.Source, inbox} {
		for _, p := range w.cluster.PartitionInfos(topic) {
			at := model.Position{Topic: topic, Task: p.Partition, Checkpoint: h.Checkpoints[p.Partition].Inputs[topic].Next, Group: -1, End: p.HighWatermark}
			if commit, has := commits[topic][p.Partition]; has {
				at.Group = commit.Offset
			}
			if topic != inbox || p.Partition < w.homes {
				h.Positions = append(h.Positions, at)
			}
		}
	}
}

func (w *world) groupOffsets() map[string]map[int32]kfake.GroupCommit {
	if info := w.cluster.GroupInfo(group); info != nil {
		return info.Commits
	}
	return nil
}

func (w *world) readCommitted(topic string, p *kfake.PartitionInfo) {
	for at := (topicPartition{topic, p.Partition}); w.readTo[at] < p.LastStableOffset; {
		wanted := kmsg.NewFetchRequestTopicPartition()
		wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = p.Partition, max(w.readTo[at], p.LogStartOffset), 1<<24
		request := kmsg.NewPtrFetchRequest()
		request.IsolationLevel = 1
		request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, TopicID: w.cluster.TopicInfo(topic).TopicID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
		response, err := request.RequestWith(context.Background(), w.client.Broker(int(p.Leader)))
		w.must(err)
		raw := &response.Topics[0].Partitions[0]
		w.must(kerr.ErrorForCode(raw.ErrorCode))
		options := kgo.ProcessFetchPartitionOpts{Offset: wanted.FetchOffset, IsolationLevel: kgo.ReadCommitted(), Topic: topic, Partition: p.Partition}
		fetched, next := kgo.ProcessFetchPartition(options, raw, kgo.DefaultDecompressor(), nil)
		w.must(fetched.Err)
		for _, r := range fetched.Records {
			w.note(r)
		}
		if next <= w.readTo[at] {
			return // the cleaner took the log's last marker
		}
		w.readTo[at] = next
	}
}

func (w *world) note(r *kgo.Record) {
	h := &w.history
	sinks := map[string]*[]model.Output{"all": &h.All, "even": &h.Even, "refused": &h.Refused, "stale": &h.Stale}
	switch key, input := string(r.Key), int(number(r, "input")); {
	case sinks[r.Topic] != nil:
		out := model.Output{Input: input, Key: key, Partition: r.Partition, Count: number(r, "count"), Sum: number(r, "sum")}
		*sinks[r.Topic] = append(*sinks[r.Topic], out)
	case r.Topic == deadLetters:
		h.Letters = append(h.Letters, model.Letter{Input: input, ID: header(r, "eosproc.id"), Key: header(r, "eosproc.key"), Reason: header(r, "eosproc.reason")})
	case r.Topic == changelog && key == "\x00checkpoint":
		var checkpoint model.Checkpoint
		w.must(json.Unmarshal(r.Value[1:], &checkpoint)) // after the format's byte
		h.Checkpoints[r.Partition] = checkpoint
	case r.Topic == journal && key == "audit":
		var audit model.Audit
		w.must(json.Unmarshal(r.Value, &audit))
		h.Audits = append(h.Audits, audit)
	case r.Topic == journal && w.homes == 0:
		var agreement struct{ Homes int32 }
		w.must(json.Unmarshal(r.Value, &agreement))
		w.homes = agreement.Homes
	}
}

func (w *world) home(key string) int32 { return hash(key, max(w.homes, 1)) }

func header(r *kgo.Record, name string) string {
	for _, h := range r.Headers {
		if h.Key == name {
			return string(h.Value)
		}
	}
	return ""
}

// number is zero for a header that is missing.
func number(r *kgo.Record, name string) int64 {
	n, _ := strconv.ParseInt(header(r, name), 10, 64)
	return n
}
