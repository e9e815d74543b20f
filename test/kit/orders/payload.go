package orders

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/eosproc/eosproc/test/kit/load"
)

const (
	created   = "ORDER_CREATED"
	failed    = "PAYMENT_FAILED"
	paid      = "PAYMENT_SUCCESS"
	shipped   = "ORDER_SHIPPED"
	delivered = "ORDER_DELIVERED"
	cancelled = "ORDER_CANCELLED"

	// hotOrder is the id of the endless order.
	hotOrder = 0

	keyField      = `"orderNo":"`
	sequenceField = `","sequenceNo":`
	timeField     = `"},"createTime":`
	lastField     = `,"retryCount":0}`

	// noteChoices is the number of places in the text where a note can start.
	noteChoices = 1 << 20
	leastNote   = 8
)

var (
	smooth    = []string{created, paid, shipped, delivered}
	secondTry = []string{created, failed, paid, shipped, delivered}
	thirdTry  = []string{created, failed, failed, paid, shipped, delivered}
	// lifeCycles have 4.3 events on average.
	lifeCycles = [16][]string{
		smooth, smooth, smooth, smooth, smooth, smooth,
		secondTry, secondTry, secondTry, secondTry, secondTry,
		thirdTry, thirdTry,
		{created, cancelled}, {created, failed, cancelled}, {created, paid, cancelled},
	}
)

// payload says what each order's events are.
type payload struct {
	seed uint64
	size int
	// beforeID is what precedes an order's id in a value.
	beforeID string
	// text is what the notes are cut from.
	text []byte
}

func newPayload(o Options) *payload {
	p := &payload{seed: mix(o.Seed), beforeID: keyField + o.Prefix, size: o.Size, text: noteText(o.Seed, noteChoices+o.Size+leastNote)}
	if o.Repetitive {
		p.text = bytes.Repeat([]byte("ok "), len(p.text)/3+1)
	}
	return p
}

// mix is the SplitMix64 step: a cheap hash whose every output bit depends on every input bit.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// traits are the random bits that an order's life cycle, merchant and amount come from.
func (p *payload) traits(order int) uint64 { return mix(p.seed + uint64(order)) }

func (p *payload) lifeCycle(order int) []string {
	return lifeCycles[p.traits(order)%uint64(len(lifeCycles))]
}

func (p *payload) Length(order int) int {
	if order == hotOrder {
		return load.Endless
	}
	return len(p.lifeCycle(order))
}

func (p *payload) eventType(e load.Event) string {
	switch {
	case e.Number == 1:
		return created
	case e.KeyID == hotOrder:
		return failed
	default:
		return p.lifeCycle(e.KeyID)[e.Number-1]
	}
}

// Render returns a key that lies within the value, and so allocates nothing.
func (p *payload) Render(b []byte, e load.Event) (key, value []byte) {
	const keyStart = len("{" + keyField)
	traits := p.traits(e.KeyID)
	b = strconv.AppendInt(append(append(b, '{'), p.beforeID...), int64(e.KeyID), 10)
	keyEnd := len(b)
	b = append(append(b, `","eventType":"`...), p.eventType(e)...)
	b = strconv.AppendInt(append(b, sequenceField...), int64(e.Number), 10)
	b = strconv.AppendUint(append(b, `,"data":{"merchantId":"m-`...), traits>>8%1000, 10)
	cents := 100 + traits>>24%49900
	b = strconv.AppendUint(append(b, `","amount":`...), cents/100, 10)
	b = append(b, '.', '0'+byte(cents/10%10), '0'+byte(cents%10))
	b = append(b, `,"note":"`...)

	var digits [20]byte
	createTime := strconv.AppendInt(digits[:0], e.Time, 10)
	room := p.size - len(b) - len(timeField) - len(createTime) - len(lastField)
	// The note depends on the time, so a checker notices a changed time without having kept it.
	at := int(mix(mix(traits+uint64(e.Number))+uint64(e.Time)) % noteChoices)
	b = append(b, p.text[at:at+max(room, leastNote)]...)
	b = append(append(append(b, timeField...), createTime...), lastField...)
	return b[keyStart:keyEnd:keyEnd], b
}

// Identify also knows a value that steps have changed, if they left its orderNo and sequenceNo.
func (p *payload) Identify(value []byte) (load.Event, bool) {
	const longestTail = len(timeField) + len("9223372036854775807") + len(lastField)
	e := load.Event{
		KeyID:  int(load.NumberAfter(value, p.beforeID)),
		Number: int(load.NumberAfter(value, sequenceField)),
		Time:   load.NumberAfter(value[max(0, len(value)-longestTail):], timeField),
	}
	return e, e.KeyID >= 0 && e.Number >= 1 && e.Number <= p.Length(e.KeyID)
}

const vocabulary = `please leave the parcel at front back door with neighbour reception call before delivery after
	noon gift wrap no invoice fragile ring twice gate code floor flat building street avenue road north south warehouse
	courier express standard pickup locker customer asked for refund coupon applied card wallet transfer billing address
	changed size colour blue black large small replace item stock weekend only signature required thanks urgent office`

// noteText makes words mixed with reference codes, which compress about as well as real notes do.
func noteText(seed uint64, size int) []byte {
	words := strings.Fields(vocabulary)
	random := rand.NewPCG(seed, 1)
	text := make([]byte, 0, size+16)
	for len(text) < size {
		if n := random.Uint64(); n%4 == 0 {
			text = strconv.AppendUint(text, n>>24, 36)
		} else {
			text = append(text, words[n>>8%uint64(len(words))]...)
		}
		text = append(text, ' ')
	}
	return text
}
