package core

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/eosproc/eosproc/internal/clock"
	"github.com/eosproc/eosproc/internal/record"
)

// ArrivedHeader tells a later stage when a record took its turn, so that an earlier stage's backlog changes
// no result. Its value is the writer's name, and the earliest and latest time, with spaces between.
const ArrivedHeader = "eosproc.arrived"

func isArrivedHeader(name string) bool { return name == ArrivedHeader }

// withTurn returns the headers of an output or dead letter of e that a later stage times.
func (p *Processor) withTurn(headers []record.Header, e *event, turnAt int64) []record.Header {
	value := append(make([]byte, 0, len(p.rules.ID)+28), p.rules.ID...)
	for _, at := range []int64{e.earliest(), e.arrived} {
		value = strconv.AppendInt(append(value, ' '), max(at, turnAt), 10)
	}
	return append(slices.Clip(without(headers, isArrivedHeader)), record.Header{Key: ArrivedHeader, Value: value})
}

// ArrivalOf returns when an input took its turn in the earlier stage that wrote it, or else placed, which
// is when it reached its topic.
func (r *Rules) ArrivalOf(input *record.Record, placed clock.Arrival) clock.Arrival {
	for _, h := range input.Headers {
		if h.Key != ArrivedHeader {
			continue
		}
		writer, times, _ := bytes.Cut(h.Value, []byte(" "))
		from, to, _ := bytes.Cut(times, []byte(" "))
		earliest, fromErr := strconv.ParseInt(string(from), 10, 64)
		latest, toErr := strconv.ParseInt(string(to), 10, 64)
		sound := fromErr == nil && toErr == nil && 0 <= earliest && earliest <= latest && latest <= mostTime
		if sound && slices.Contains(r.FedBy[input.Topic], string(writer)) {
			return clock.Arrival{Earliest: earliest, Latest: latest}
		}
	}
	return placed
}

// mostTime leaves room to add any duration.
const mostTime = 1 << 48

// ReceiveAt is Receive for a task that keeps time.
func (p *Processor) ReceiveAt(r *record.Record, arrival clock.Arrival) {
	tx := p.open(r)
	if len(p.rules.FedBy) > 0 {
		arrival, tx.in.Headers = p.rules.ArrivalOf(r, arrival), without(r.Headers, isArrivedHeader)
	}
	p.place(&tx.in, arrival)
	p.route(tx)
}

// place gives e its arrival. Whatever its timestamp says, it was unread when the clock came to where it is.
func (p *Processor) place(e *event, arrival clock.Arrival) {
	e.arrived = max(arrival.Latest, p.clock, 1)
	e.doubt = e.arrived - arrival.Earliest
}
