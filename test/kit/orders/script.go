package orders

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
)

const (
	created   = "ORDER_CREATED"
	failed    = "PAYMENT_FAILED"
	paid      = "PAYMENT_SUCCESS"
	shipped   = "ORDER_SHIPPED"
	delivered = "ORDER_DELIVERED"
	cancelled = "ORDER_CANCELLED"

	hotOrder = 0 // the id of the endless order

	sequenceField = `","sequenceNo":`
	timeField     = `"},"createTime":`
	lastField     = `,"retryCount":0}`

	noteChoices = 1 << 20 // places in the text where a note can start
	leastNote   = 8
)

var (
	smooth     = []string{created, paid, shipped, delivered}
	secondTry  = []string{created, failed, paid, shipped, delivered}
	thirdTry   = []string{created, failed, failed, paid, shipped, delivered}
	lifeCycles = [16][]string{ // 4.3 events on average
		smooth, smooth, smooth, smooth, smooth, smooth,
		secondTry, secondTry, secondTry, secondTry, secondTry,
		thirdTry, thirdTry,
		{created, cancelled}, {created, failed, cancelled}, {created, paid, cancelled},
	}
)

// eventID is all that an event's bytes depend on, so neither duplicates nor checks need to keep bytes.
type eventID struct {
	order    uint32
	sequence uint32
	time     int64
}

// script says what each order's events are. It never changes, so goroutines can share it.
type script struct {
	seed   uint64
	prefix string
	size   int
	text   []byte
}

func newScript(o Options) *script {
	return &script{seed: mix(o.Seed), prefix: o.Prefix, size: o.Size, text: noteText(o.Seed, noteChoices+o.Size+leastNote)}
}

// mix is the SplitMix64 step: a cheap hash whose every output bit depends on every input bit.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func (s *script) traits(order uint32) uint64 { return mix(s.seed + uint64(order)) }

func (s *script) lifeCycle(order uint32) []string {
	return lifeCycles[s.traits(order)%uint64(len(lifeCycles))]
}

// length is the number of events in an order's whole life.
func (s *script) length(order uint32) uint32 {
	if order == hotOrder {
		return math.MaxUint32
	}
	return uint32(len(s.lifeCycle(order)))
}

func (s *script) eventType(e eventID) string {
	switch {
	case e.sequence == 1:
		return created
	case e.order == hotOrder:
		return failed
	default:
		return s.lifeCycle(e.order)[e.sequence-1]
	}
}

// maxValue is an upper bound of a value's length.
func (s *script) maxValue() int { return max(s.size, 256+len(s.prefix)) }

// appendValue appends e's JSON to dst, and returns also the key, which lies within it.
func (s *script) appendValue(dst []byte, e eventID) (out, key []byte) {
	start, traits := len(dst), s.traits(e.order)
	dst = append(dst, `{"orderNo":"`...)
	keyStart := len(dst)
	dst = strconv.AppendUint(append(dst, s.prefix...), uint64(e.order), 10)
	keyEnd := len(dst)
	dst = append(append(dst, `","eventType":"`...), s.eventType(e)...)
	dst = strconv.AppendUint(append(dst, sequenceField...), uint64(e.sequence), 10)
	dst = strconv.AppendUint(append(dst, `,"data":{"merchantId":"m-`...), traits>>8%1000, 10)
	cents := 100 + traits>>24%49900
	dst = strconv.AppendUint(append(dst, `","amount":`...), cents/100, 10)
	dst = append(dst, '.', '0'+byte(cents/10%10), '0'+byte(cents%10))
	dst = append(dst, `,"note":"`...)

	var digits [20]byte
	createTime := strconv.AppendInt(digits[:0], e.time, 10)
	room := s.size - (len(dst) - start) - len(timeField) - len(createTime) - len(lastField)
	// The note depends on the time, so a checker notices a changed time without having kept it.
	at := int(mix(mix(traits+uint64(e.sequence))+uint64(e.time)) % noteChoices)
	dst = append(dst, s.text[at:at+max(room, leastNote)]...)
	dst = append(append(append(dst, timeField...), createTime...), lastField...)
	return dst, dst[keyStart:keyEnd:keyEnd]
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
