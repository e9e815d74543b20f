package core

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/eosproc/eosproc/internal/record"
)

// The first byte of an inbox record's value says what follows. These are stored.
const (
	inboxStray   = 1 // an event; the inbox record's key is the stage's key
	inboxCommand = 2 // a Command as JSON
)

var errForeignInboxRecord = errors.New("it was not written by this release of eosproc: send records to the source, not to the inbox")

func (p *Processor) forward(home int32, key []byte, e *event) {
	value := e.append(append(make([]byte, 0, e.Size()+len(e.Topic)+48), inboxStray))
	p.outbox.Add(&record.Record{Topic: p.rules.Inbox(), Partition: home, Key: key, Value: value, Timestamp: p.now})
	p.budget.taken += overhead + len(value)
	p.totals.Forwarded++
}

// Deliver takes a record from the task's inbox partition.
func (p *Processor) Deliver(r *record.Record) {
	p.count(r)
	if err := p.deliver(r); err != nil {
		p.totals.Received++
		e := event{Record: *r, number: noNumber, arrived: p.now}
		if !r.Fits(p.maxStored) {
			e.kind, e.Key, e.Value, e.Headers = oversize, nil, nil, nil
		}
		p.deadLetter(nil, &e, letter{reason: Unreadable, problem: fmt.Sprintf("inbox record: %v", err)})
	}
}

func (p *Processor) deliver(r *record.Record) error {
	if len(r.Value) == 0 || len(r.Key) > MaxKeyBytes {
		return errForeignInboxRecord
	}
	switch body := r.Value[1:]; r.Value[0] {
	case inboxStray:
		reader := record.NewReader(body)
		stray := readEvent(&reader)
		if reader.Err() != nil || r.Key == nil || stray.kind > oversize {
			return errForeignInboxRecord
		}
		p.totals.Received++
		p.tx.resume(&stray, stray.Key)
		p.tx.in.reread = stray.reread || markedReread(r)
		p.admit(r.Key, p.tx)
	case inboxCommand:
		var command Command
		if json.Unmarshal(body, &command) != nil || len(command.Key) > MaxKeyBytes {
			return errForeignInboxRecord
		}
		p.obey(&command)
	default:
		return errForeignInboxRecord
	}
	return nil
}
