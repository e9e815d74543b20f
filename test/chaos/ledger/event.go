// Package ledger is the campaign's workload: movements on accounts, and what each sink must hold for
// them. All of it follows from an event's id, so checking costs a bit an event and a number an account.
// It uses only the standard library, and so shares no fault with the engine.
package ledger

import "strconv"

const (
	// One event in five is for an account that lives as long as the run. The rest are for short-lived
	// ones, so that the stores outgrow their caches.
	lastingShare    = 5
	lastingAccounts = 5000
	briefAccounts   = 2000 // open at once
	briefLife       = 10   // events

	// A prime, so that every sort of account gets its share.
	chargeEvery = 499
)

// Event is a movement. Ids count from 0, and an account's numbers from 1 in the order of their ids.
type Event struct{ ID, Account, Number int }

// At returns the event with an id.
func At(id int) Event {
	if id%lastingShare == 0 {
		nth := id / lastingShare
		return Event{id, nth % lastingAccounts, nth/lastingAccounts + 1}
	}
	nth := id - id/lastingShare - 1
	round := nth / briefAccounts
	return Event{id, lastingAccounts + round/briefLife*briefAccounts + nth%briefAccounts, round%briefLife + 1}
}

// Charged reports that the stage calls the service for this event.
func (e Event) Charged() bool { return e.ID%chargeEvery == 0 }

// Failures is how many calls for a charged event the service fails.
func (e Event) Failures() int { return max(0, e.ID/chargeEvery%8-4) }

// Receipt is the service's answer.
func (e Event) Receipt() int { return e.ID*7 + 1 }

func (e Event) base() int    { return e.Account%97 + 1 }
func (e Event) amount() int  { return e.base() + e.Number }
func (e Event) balance() int { return e.Number*e.base() + e.Number*(e.Number+1)/2 }
func (e Event) branch() int  { return e.Account % 23 }

func field(b []byte, before string, n int) []byte {
	return strconv.AppendInt(append(b, before...), int64(n), 10)
}

// AppendKey appends the account's name.
func (e Event) AppendKey(b []byte) []byte { return field(b, "a", e.Account) }

// AppendValue appends the event as JSON.
func (e Event) AppendValue(b []byte) []byte {
	b = field(field(field(b, idField, e.ID), `,"number":`, e.Number), `,"amount":`, e.amount())
	b = append(field(b, `,"branch":"b`, e.branch()), `","charge":`...)
	return append(strconv.AppendBool(b, e.Charged()), '}')
}

// idField starts every value, in the source and in each sink.
const idField = `{"id":`

// Sink says which events a topic takes, and as what.
type Sink struct {
	Topic      string
	takes      func(Event) bool
	key, value func(Event, []byte) []byte
}

// Sinks are those of the campaign's topology. The first takes every event, under its own key.
var Sinks = []Sink{
	{"ordered", func(Event) bool { return true }, Event.AppendKey, Event.AppendValue},
	{"balances", func(e Event) bool { return e.Number%2 == 0 }, Event.AppendKey, func(e Event, b []byte) []byte {
		return append(field(field(b, idField, e.ID), `,"balance":`, e.balance()), '}')
	}},
	{"receipts", Event.Charged, func(e Event, b []byte) []byte { return field(b, "b", e.branch()) }, func(e Event, b []byte) []byte {
		return append(field(field(b, idField, e.ID), `,"receipt":`, e.Receipt()), '}')
	}},
}
