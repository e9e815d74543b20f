package simulation

import (
	"encoding/json"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/test/kit/topic"
	"github.com/eosproc/eosproc/test/simulation/model"
)

// observer keeps the history of a run of the play faults. Only the script's goroutine uses it.
type observer struct {
	*world
	service *service
	history model.History
	homes   int32
}

func newObserver(w *world) *observer {
	o := &observer{world: w}
	o.service = &service{recovered: make(chan struct{}), fail: w.fail, keyOf: map[call]string{}, callWith: map[string]model.Event{}}
	o.history = model.History{
		Rule: w.Rule, SkipsGaps: w.SkipsGaps, Continue: w.Continue, KeyInValue: w.KeyInValue,
		Home: o.home, Checkpoints: map[int32]model.Checkpoint{},
	}
	return o
}

// observe brings the history up to what a read_committed reader can see now.
func (o *observer) observe() {
	synctest.Wait()
	h, written := &o.history, []string{"all", "even", "refused", "stale", deadLetters, journal, changelog}
	h.ServiceDown, h.Unstable, h.Positions = o.service.isDown(), o.unstable(append(written, inbox)...), nil
	o.readCommitted(o.note, written...)
	commits := o.groupOffsets(group)
	for _, topic := range []string{model.Source, inbox} {
		for _, p := range o.cluster.PartitionInfos(topic) {
			at := model.Position{Topic: topic, Task: p.Partition, Checkpoint: h.Checkpoints[p.Partition].Inputs[topic].Next, Group: -1, End: p.HighWatermark}
			if commit, has := commits[topic][p.Partition]; has {
				at.Group = commit.Offset
			}
			if topic != inbox || p.Partition < o.homes {
				h.Positions = append(h.Positions, at)
			}
		}
	}
}

func (o *observer) note(r *kgo.Record) {
	h := &o.history
	sinks := map[string]*[]model.Output{"all": &h.All, "even": &h.Even, "refused": &h.Refused, "stale": &h.Stale}
	switch key, input := string(r.Key), int(number(r, "input")); {
	case sinks[r.Topic] != nil:
		out := model.Output{Input: input, Key: key, Partition: r.Partition, Count: number(r, "count"), Sum: number(r, "sum")}
		*sinks[r.Topic] = append(*sinks[r.Topic], out)
	case r.Topic == deadLetters:
		h.Letters = append(h.Letters, model.Letter{Input: input, ID: topic.Header(r, "eosproc.id"), Key: topic.Header(r, "eosproc.key"), Reason: topic.Header(r, "eosproc.reason")})
	case r.Topic == changelog:
		if checkpoint, is := o.checkpointIn(r); is {
			h.Checkpoints[r.Partition] = checkpoint
		}
	case r.Topic == journal && key == "audit":
		var audit model.Audit
		o.must(json.Unmarshal(r.Value, &audit))
		h.Audits = append(h.Audits, audit)
	case r.Topic == journal && o.homes == 0:
		var agreement struct{ Homes int32 }
		o.must(json.Unmarshal(r.Value, &agreement))
		o.homes = agreement.Homes
	}
}

func (o *observer) home(key string) int32 { return hash(key, max(o.homes, 1)) }
