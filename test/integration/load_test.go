//go:build unix

package integration

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/eosproc/eosproc/test/kit/load"
)

// eventsPerOrder is the length of every order's life.
const eventsPerOrder = 10

// orderPayload gives every order the same life, so that a test can name an event by order and number:
// it is created, fails to be paid for six times, and is then paid for, shipped and delivered.
type orderPayload struct{}

// unchanged is a sink that holds every order event as it was sent.
var unchanged = load.Copy(orderPayload{})

func (orderPayload) Length(int) int { return eventsPerOrder }

func (orderPayload) Render(b []byte, e load.Event) (key, value []byte) {
	return orderKey(e), fmt.Appendf(b, `{"orderNo":"%s","eventType":"%s","sequenceNo":%d,"data":{"merchantId":"%s","amount":%s},"createTime":%d,"retryCount":0}`,
		orderKey(e), eventType(e), e.Number, merchantOf(e), amountOf(e), 1767225600000+int64(e.KeyID)*100+int64(e.Number))
}

func (orderPayload) Identify(value []byte) (load.Event, bool) {
	e := load.Event{KeyID: int(load.NumberAfter(value, `"order-`)), Number: int(load.NumberAfter(value, `"sequenceNo":`))}
	return e, e.KeyID >= 0
}

func orderKey(e load.Event) []byte   { return fmt.Appendf(nil, "order-%d", e.KeyID) }
func merchantOf(e load.Event) []byte { return fmt.Appendf(nil, "m-%d", e.KeyID%37) }

// amountOf ends in a zero, which a trip through floating point would lose.
func amountOf(e load.Event) string { return fmt.Sprintf("%d.50", e.KeyID%1000) }

const paymentNumber = 8

func eventType(e load.Event) string {
	types := map[int]string{1: "ORDER_CREATED", paymentNumber: "PAYMENT_SUCCESS", 9: "ORDER_SHIPPED", 10: "ORDER_DELIVERED"}
	return cmp.Or(types[e.Number], "PAYMENT_FAILED")
}

func orderEvent(order, number int) load.Record {
	r := load.Record{Event: load.Event{KeyID: order, Number: number}}
	r.Key, r.Value = orderPayload{}.Render(nil, r.Event)
	return r
}

// inOrder returns the events of so many orders: every order's first, then every order's second, and so on.
func inOrder(orders int) []load.Record {
	events := load.New(orderPayload{}, load.Options{Events: load.MaxEvents, Keys: orders}).Rest()
	slices.SortFunc(events, func(a, b load.Record) int { return cmp.Or(a.Number-b.Number, a.KeyID-b.KeyID) })
	return events
}

// disordered returns the events of so many orders as a bad network would deliver them: 10% come after an
// event that they should precede, and 2% come again at any later time. Up to 5,000 orders are open at once.
func disordered(orders int) []load.Record {
	return load.New(orderPayload{}, load.Options{
		Events: load.MaxEvents, Keys: orders, Open: 5000, OpenFirst: true,
		OutOfOrder: 0.1, Duplicated: 0.02, RepeatWindow: orders * eventsPerOrder,
	}).Rest()
}
