package simulation

import (
	"encoding/json"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/test/simulation/model"
)

// shopLetter is a dead letter, with the order as it then was.
type shopLetter struct {
	model.Order
	id, reason, problem string
}

// answerLetters is an operator who does what the manual says about each new letter, or skips it.
func (r *shopRun) answerLetters() (any bool) {
	for _, l := range r.unanswered {
		skip := stored.Command{Action: stored.Skip, Key: []byte(l.Key), Letter: new(stored.LetterID)}
		r.must(skip.Letter.UnmarshalText([]byte(l.id)))
		command := r.remedy(l, skip)
		r.command(skip.Letter.Task, command)
		// A second command comes too late to count.
		if r.operator.percent(15) {
			r.command(skip.Letter.Task, pick(r.operator, skip, command))
		}
	}
	any, r.unanswered = len(r.unanswered) > 0, nil
	return any
}

func (r *shopRun) remedy(l shopLetter, skip stored.Command) stored.Command {
	service, manner := model.Charge, &l.Card
	if strings.HasPrefix(l.problem, "step "+stepNames[model.Ship]) {
		service, manner = model.Ship, &l.Address
	}
	r.provider.mu.Lock()
	actedOn, acted := r.provider.ActedOn(service, l.ID)
	keyDeclined := l.reason == "rejected" && r.provider.LastAnswer(service, l.ID).Status == model.KeyReused
	r.provider.mu.Unlock()

	retry, warned := skip, strings.Contains(l.problem, "--new-key")
	switch retry.Action = stored.Retry; {
	case r.operator.percent(12):
		return skip
	case strings.HasPrefix(l.problem, "step notify"):
		return retry
	case warned && acted:
		*manner = actedOn.Manner
	case keyDeclined && acted: // The service acted on a correction that a reset has undone.
		return skip
	case warned || keyDeclined:
		retry.NewKey = stepNames[service]
		return retry
	case l.reason == "exhausted" && *manner != model.Fails && (*manner != model.Mute || r.operator.percent(40)):
		return retry
	case *manner == model.DeclinesTwice:
		*manner = model.Declines
	default:
		*manner = model.Accepts
	}
	if service == model.Ship && l.ID%2 == 0 {
		l.Amount++ // This must not undo or repeat the charge.
	}
	retry.Value, _ = json.Marshal(l.Order) // It has no type that can fail.
	return retry
}

// correctEarly corrects an order that may be waiting for a retry, and so races with that retry.
func (r *shopRun) correctEarly() {
	for _, sent := range r.doubtful {
		o := r.shop.Orders[sent.order]
		o.Card, o.Address = model.Accepts, model.Accepts
		command := stored.Command{Action: stored.Retry, Key: []byte(o.Key), Retrying: &sent.Origin}
		command.Value, _ = json.Marshal(o) // It has no type that can fail.
		r.command(hash(o.Key, r.homes), command)
	}
	r.doubtful = nil
}

func (r *shopRun) command(task int32, command stored.Command) {
	r.log.Info("simulator: a command", "action", command.Action, "letter", command.Letter, "value", string(command.Value), "new key", command.NewKey)
	r.write(&kgo.Record{Topic: inbox, Partition: task, Key: command.Key, Value: command.Encode()})
	switch {
	case command.Value != nil:
		r.count("an operator corrects a record", false)
	case command.NewKey != "":
		r.count("an operator asks for a new key", false)
	case command.Action == stored.Skip:
		r.count("an operator skips a letter", false)
	}
}
