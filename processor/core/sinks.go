package core

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/partition"
	"github.com/eosproc/eosproc/internal/record"
)

// sink is a Sink with its topic's layout.
type sink struct {
	*Sink
	topic Topic
}

func (p *Processor) sinkOf(s *Sink) sink { return sink{s, p.layout.Topics[s.Topic]} }

func (p *Processor) addOutputs(tx *Tx) error {
	for _, s := range p.sinks {
		if err := p.addOutputIfWanted(tx, s); err != nil {
			return fmt.Errorf("sink %s: %w", s.Topic, err)
		}
	}
	return nil
}

func (p *Processor) addOutputIfWanted(tx *Tx, s sink) error {
	switch {
	case tx.original == nil && s.DropsTombstones:
		return nil
	case tx.passes():
		return p.addPassingTombstone(tx, s)
	}
	if wanted, err := holds(s.When, tx); !wanted {
		return err
	}
	return p.addOutput(tx, s)
}

func (p *Processor) addOutput(tx *Tx, s sink) (err error) {
	key, value := tx.scope.Key, tx.in.Value
	if s.Key != nil {
		if key, err = p.sinkKey(s.Key, tx); err != nil {
			return BadExpression(s.Key, err)
		}
		if key == nil {
			return BadExpression(s.Key, errors.New("the key is null"))
		}
	}
	if s.Value != nil {
		if value, err = s.Value.Value(&tx.scope); err != nil {
			return BadExpression(s.Value, err)
		}
	}
	headers := tx.headersFor(key, s.Value != nil && !bytes.Equal(value, tx.in.Value))
	for _, h := range s.Headers {
		text, err := h.Value.Text(&tx.scope)
		if err != nil {
			return BadExpression(h.Value, err)
		}
		headers = without(headers, func(name string) bool { return name == h.Name })
		if text != nil {
			headers = append(slices.Clip(headers), record.Header{Key: h.Name, Value: text})
		}
	}
	return tx.output(s.Topic, s.topic, key, value, headers)
}

// sinkKey evaluates a sink's own key. A stage from format 1 goes on spelling it as the record does, or a
// compacted sink would keep each row twice, and never delete the first.
func (p *Processor) sinkKey(program *expression.Program, tx *Tx) ([]byte, error) {
	key, err := program.Name(&tx.scope)
	if err == nil && p.layout.BeganInFormat1 {
		return program.Text(&tx.scope)
	}
	return key, err
}

// output adds a record to those that the turn sends if it succeeds.
func (tx *Tx) output(name string, topic Topic, key, value []byte, headers []record.Header) error {
	if slices.Contains(tx.processor.rules.Feeds, name) {
		headers = tx.processor.withTurn(headers, &tx.in, tx.turnAt)
	}
	tx.outputs = append(tx.outputs, record.Record{
		Topic: name, Partition: partition.Murmur2.Of(key, topic.Partitions),
		Key: key, Value: value, Headers: headers, Timestamp: tx.in.Timestamp,
	})
	if out := &tx.outputs[len(tx.outputs)-1]; !out.Fits(topic.MaxBytes) {
		return topic.tooLarge(out)
	}
	return nil
}

func (t Topic) tooLarge(out *record.Record) error {
	return &verdict{reason: TooLarge, cause: fmt.Errorf(
		"the output has %d bytes, and %s takes %d: raise its max.message.bytes", out.WireSize(), out.Topic, t.MaxBytes)}
}

// readyOutputs makes the last changes to a turn's outputs, whichever step or sink they come from.
func (p *Processor) readyOutputs(tx *Tx) error {
	if len(p.layout.Withheld.Topics) > 0 {
		p.withhold(tx)
	}
	if p.freshness.takes(tx.in.Timestamp, p.now) {
		return nil
	}
	return p.restamp(tx)
}

func (p *Processor) send(tx *Tx) {
	for i := range tx.outputs {
		out := &tx.outputs[i]
		p.budget.taken += overhead
		if len(out.Value) != len(tx.original) { // or else it most likely shares the input's bytes
			p.budget.taken += len(out.Value)
		}
		p.outbox.Add(out)
	}
}

// headersFor returns the input's headers, less those that would misdescribe an output.
func (tx *Tx) headersFor(key []byte, newValue bool) []record.Header {
	headers := tx.in.Headers
	if len(headers) == 0 {
		return headers
	}
	if newValue {
		headers = without(headers, describesValue)
	}
	if !bytes.Equal(key, tx.in.Key) {
		headers = without(headers, describesKey)
	}
	return headers
}

// describesValue knows the type headers of Spring Kafka and of the Confluent and Apicurio registries.
func describesValue(header string) bool {
	switch header {
	case "__TypeId__", "__ContentTypeId__", "__KeyTypeId__", "__value_schema_id":
		return true
	}
	return strings.HasPrefix(header, "apicurio.value.")
}

func describesKey(header string) bool {
	return header == "__key_schema_id" || strings.HasPrefix(header, "__Key_") || strings.HasPrefix(header, "apicurio.key.")
}

// without never modifies headers.
func without(headers []record.Header, unwanted func(name string) bool) []record.Header {
	match := func(h record.Header) bool { return unwanted(h.Key) }
	if !slices.ContainsFunc(headers, match) {
		return headers
	}
	return slices.DeleteFunc(slices.Clone(headers), match)
}
