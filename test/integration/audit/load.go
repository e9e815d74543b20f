// Package audit makes order events and checks what a stage wrote for them. It uses only the standard
// library, so that a fault in the engine cannot hide behind the same fault in its judge.
package audit

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
)

// EventsPerOrder is the length of every order's life.
const EventsPerOrder = 10

// Event is one step in the life of an order. Numbers start at 1.
type Event struct{ Order, Number int }

// Key is the order's number, as text.
func (e Event) Key() []byte { return fmt.Appendf(nil, "order-%d", e.Order) }

// Type follows from the number: an order is created, paid for at last, shipped and delivered.
func (e Event) Type() string {
	switch e.Number {
	case 1:
		return "ORDER_CREATED"
	case EventsPerOrder - 2:
		return "PAYMENT_SUCCESS"
	case EventsPerOrder - 1:
		return "ORDER_SHIPPED"
	case EventsPerOrder:
		return "ORDER_DELIVERED"
	default:
		return "PAYMENT_FAILED"
	}
}

// Merchant is shared by many orders.
func (e Event) Merchant() string { return fmt.Sprint("m-", e.Order%37) }

// Amount ends in a zero, which a trip through floating point would lose.
func (e Event) Amount() string { return fmt.Sprintf("%d.50", e.Order%1000) }

// Value is the event as JSON.
func (e Event) Value() []byte {
	return fmt.Appendf(nil, `{"orderNo":"%s","eventType":"%s","sequenceNo":%d,"data":{"merchantId":"%s","amount":%s},"createTime":%d,"retryCount":0}`,
		e.Key(), e.Type(), e.Number, e.Merchant(), e.Amount(), 1767225600000+int64(e.Order)*100+int64(e.Number))
}

// Orders returns the events of so many orders, each order's in number order. Up to 5,000 orders are
// open at once.
func Orders(count int) []Event {
	const open = 5000
	events := make([]Event, 0, count*EventsPerOrder)
	for first := 0; first < count; first += open {
		for number := 1; number <= EventsPerOrder; number++ {
			for order := first; order < min(first+open, count); order++ {
				events = append(events, Event{order, number})
			}
		}
	}
	return events
}

// Disorder returns events as a bad network would deliver them: 10% come after an event that they should
// precede, and 2% come twice. The result depends only on the input.
func Disorder(events []Event) []Event {
	type arrival struct {
		Event
		at int
	}
	random := rand.New(rand.NewPCG(1, uint64(len(events))))
	position := make(map[Event]int, len(events))
	for i, e := range events {
		position[e] = i
	}
	arrivals := make([]arrival, 0, len(events)*11/10)
	for i, e := range events {
		at := i
		// An order's last event cannot be overtaken, so the others make up its share.
		if e.Number < EventsPerOrder && random.Float64() < 0.10*EventsPerOrder/(EventsPerOrder-1) {
			overtaker := Event{e.Order, min(e.Number+1+random.IntN(3), EventsPerOrder)}
			at = position[overtaker] + 1
		}
		arrivals = append(arrivals, arrival{e, at})
		if random.Float64() < 0.02 {
			arrivals = append(arrivals, arrival{e, at + random.IntN(len(events)-i)})
		}
	}
	slices.SortStableFunc(arrivals, func(a, b arrival) int { return cmp.Compare(a.at, b.at) })
	delivered := make([]Event, len(arrivals))
	for i, a := range arrivals {
		delivered[i] = a.Event
	}
	return delivered
}
