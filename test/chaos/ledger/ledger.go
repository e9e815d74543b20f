// Package ledger is the campaign's load: movements on accounts, and what each sink must hold for them.
// Amounts, balances and receipts all follow from an event's account and number, so the check needs no
// state of its own.
package ledger

import (
	"strconv"

	"github.com/eosproc/eosproc/test/kit/load"
)

const (
	// One event in five is for an account that lives as long as the run. The rest are for short-lived
	// ones, so that the stores outgrow their caches.
	lastingShare    = 0.2
	lastingAccounts = 5000
	openAccounts    = 2000
	eventsInALife   = 10

	// chargeEvery is a prime, so that every sort of account gets its share of the calls.
	chargeEvery = 499

	// idField starts every value, in the source and in each sink.
	idField = `{"id":`
)

// NewGenerator returns movements until it is told to finish. 10% are out of order, and 2% are repeats.
func NewGenerator(seed uint64) *load.Generator {
	return load.New(payload{}, load.Options{
		Events: load.MaxEvents, Open: openAccounts, Skew: lastingShare,
		OutOfOrder: 0.1, Duplicated: 0.02, RepeatWindow: 7500, Seed: seed,
	})
}

// Movement is the id of an event: its account in the upper 32 bits, and its number in the lower.
type Movement int64

// MovementOf returns an event's id.
func MovementOf(e load.Event) Movement { return Movement(e.KeyID)<<32 | Movement(e.Number) }

// MovementIn returns the id in a value of the source or of any sink.
func MovementIn(value []byte) Movement { return Movement(load.NumberAfter(value, idField)) }

func (m Movement) account() int64 { return int64(m >> 32) }
func (m Movement) number() int64  { return int64(uint32(m)) }
func (m Movement) base() int64    { return m.account()%97 + 1 }
func (m Movement) amount() int64  { return m.base() + m.number() }
func (m Movement) balance() int64 { return m.number()*m.base() + m.number()*(m.number()+1)/2 }
func (m Movement) branch() int64  { return m.account() % 23 }

// Charged reports whether the stage calls the service for this movement.
func (m Movement) Charged() bool { return m%chargeEvery == 0 }

// Failures is how many calls for a charged movement the service fails.
func (m Movement) Failures() int { return max(0, int(m/chargeEvery%8)-4) }

// Receipt is the service's answer.
func (m Movement) Receipt() int64 { return int64(m)*7 + 1 }

// AccountKey is the movement's key in the source.
func (m Movement) AccountKey() []byte { return field(nil, "a", m.account()) }

// object appends a JSON object with the movement's id and one more field.
func (m Movement) object(b []byte, name string, n int64) []byte {
	return append(field(field(b, idField, int64(m)), `,"`+name+`":`, n), '}')
}

func field(b []byte, before string, n int64) []byte {
	return strconv.AppendInt(append(b, before...), n, 10)
}

type payload struct{}

func (payload) Length(account int) int {
	if account < lastingAccounts {
		return load.Endless
	}
	return eventsInALife
}

func (payload) Render(b []byte, e load.Event) (key, value []byte) {
	m := MovementOf(e)
	b = field(field(field(b, idField, int64(m)), `,"number":`, m.number()), `,"amount":`, m.amount())
	b = append(field(b, `,"branch":"b`, m.branch()), `","charge":`...)
	return m.AccountKey(), append(strconv.AppendBool(b, m.Charged()), '}')
}

func (payload) Identify(value []byte) (load.Event, bool) {
	m := MovementIn(value)
	return load.Event{KeyID: int(m.account()), Number: int(m.number())}, m >= 0
}

// Sink is a topic that the campaign's topology writes.
type Sink struct {
	Topic string
	load.Sink
}

// Sinks are all of them. The first takes every event, under its own key.
var Sinks = []Sink{
	{"ordered", load.Copy(payload{})},
	{"balances", load.Sink{
		Identify: payload{}.Identify,
		Takes:    func(e load.Event) bool { return e.Number%2 == 0 },
		Render: func(b []byte, e load.Event) (key, value []byte) {
			m := MovementOf(e)
			return m.AccountKey(), m.object(b, "balance", m.balance())
		},
	}},
	{"receipts", load.Sink{
		Identify: payload{}.Identify,
		Takes:    func(e load.Event) bool { return MovementOf(e).Charged() },
		Render: func(b []byte, e load.Event) (key, value []byte) {
			m := MovementOf(e)
			return field(nil, "b", m.branch()), m.object(b, "receipt", m.Receipt())
		},
	}},
}
