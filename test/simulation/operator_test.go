package simulation

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/test/simulation/model"
)

// operator ends waits, and is careless about it: commands go out twice, or contradict each other.
type operator struct {
	*observer
	dice dice
	// answered has the ids of the letters that got a command.
	answered map[string]bool
	// retried has the ids of the inputs that were retried.
	retried map[int]bool
}

// meddle acts while faults go on, also on waits that may be over or would have ended by themselves.
func (o *operator) meddle(withheld []model.Event) {
	if o.observe(); o.homes == 0 {
		return
	}
	o.closeLetters()
	if len(withheld) > 0 && o.Rule == model.Sequence {
		o.skipGap(pick(o.dice, withheld...))
	}
	failing := slices.DeleteFunc(slices.Clone(o.history.Inputs), func(in model.Input) bool {
		return !slices.Contains([]model.Conduct{model.Postponed, model.Flaky, model.Hangs, model.Deaf}, in.Conduct)
	})
	if len(failing) > 0 {
		in := pick(o.dice, failing...)
		origin := &stored.Origin{Topic: model.Source, Partition: in.Partition, Offset: in.Offset}
		o.send(o.home(in.Key), stored.Command{Action: pick(o.dice, stored.Retry, stored.Skip), Key: []byte(in.Key), Retrying: origin})
	}
}

// clearUp sends what it takes to end every wait, and reports whether there was any.
func (o *operator) clearUp() bool {
	gaps := o.history.Gaps()
	for _, lost := range gaps {
		o.skipGap(lost)
	}
	return o.closeLetters() || len(gaps) > 0
}

func (o *operator) skipGap(missing model.Event) {
	o.send(o.home(missing.Key), stored.Command{Action: stored.Skip, Key: []byte(missing.Key), Gap: &missing.Number})
}

func (o *operator) closeLetters() (any bool) {
	for _, l := range o.history.OpenLetters() {
		if o.answered[l.ID] {
			continue
		}
		o.answered[l.ID], any = true, true
		command := stored.Command{Action: stored.Skip, Letter: new(stored.LetterID)}
		o.must(command.Letter.UnmarshalText([]byte(l.ID)))
		if l.Key != "" {
			command.Key = []byte(l.Key)
		}
		if !o.retried[l.Input] && o.dice.percent(70) {
			o.retried[l.Input] = true
			o.send(command.Letter.Task, o.asRetry(command, l))
			if o.dice.percent(70) {
				continue
			}
		}
		o.send(command.Letter.Task, command)
	}
	return any
}

func (o *operator) asRetry(command stored.Command, l model.Letter) stored.Command {
	command.Action = stored.Retry
	if (l.Reason == "rejected" || l.Reason == "exhausted") && o.dice.percent(70) {
		corrected := o.history.Inputs[l.Input].Event
		corrected.Conduct = model.Passes
		command.Value = encode(corrected)
	}
	return command
}

func (o *operator) send(task int32, command stored.Command) {
	for range pick(o.dice, 1, 1, 2) {
		o.write(&kgo.Record{Topic: inbox, Partition: task, Key: command.Key, Value: command.Encode()})
	}
	o.count("an operator's command", false)
}
