package simulation

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/ops/reset"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/test/kit/topic"
	"github.com/eosproc/eosproc/test/simulation/model"
	"github.com/eosproc/eosproc/topology"
	"github.com/eosproc/eosproc/topology/plan"
)

// shopRun is the play effects: orders are charged and shipped by services that count their effects, while
// the topology is edited, letters are corrected and skipped, the stage is reset and the source grows.
type shopRun struct {
	*world
	shopping

	dice dice
	// operator has dice of its own, because the letters depend on chance.
	operator dice
	// weather has the dice for outages and poisoned keys.
	weather  dice
	provider *provider
	edition  atomic.Pointer[edition]
	// careless has the next process start with an edit that the stage must not accept.
	careless atomic.Bool

	shop  model.Shop
	homes int32
	// counts has the present partition count, and then those to come.
	counts []int32
	// growthIsFresh is set while the homes know of a growth, and expect keys to move.
	growthIsFresh bool
	wasReset      bool
	wasPoisoned   bool
	numbers       map[string]int64
	// partitionOf is indexed by an order's id.
	partitionOf map[int]int32
	// withheld has the late orders and duplicates that are yet to be sent.
	withheld []model.Order
	// doubtful has the orders with one call that keeps failing.
	doubtful   []sentOrder
	letters    map[string]shopLetter
	unanswered []shopLetter
}

type sentOrder struct {
	stored.Origin
	order int
}

func playEffects(seed uint64) *world {
	r := newShopRun(seed)
	r.settle(r.check) // The stage has chosen its homes, and noted its steps.
	for range 5 + r.dice.IntN(4) {
		if r.round(); r.failed() {
			return r.world
		}
	}
	for len(r.withheld) > 0 {
		r.sendWithheld()
	}
	r.calm()
	r.provider.recover()
	r.endPoisoning()
	// A bad key whose correction interrupted its call waits for a minute, and then needs good keys after it again.
	again := time.Now().Add(time.Minute)
	answering := func() []model.Finding {
		defer r.answerLetters()
		if time.Now().After(again) {
			r.endPoisoning()
			again = time.Now().Add(5 * time.Second)
		}
		return r.check()
	}
	r.settle(answering)
	r.shutDownCleanly(r.check)
	return r.world
}

func newShopRun(seed uint64) *shopRun {
	common, s := newShopping(newDice(seed, 1))
	r := &shopRun{
		world: newWorld(seed, common), shopping: s,
		dice: newDice(seed, 3), operator: newDice(seed, 5), weather: newDice(seed, 6), provider: &provider{Provider: model.NewProvider(), dice: newDice(seed, 4)},
		counts: s.Counts, numbers: map[string]int64{}, partitionOf: map[int]int32{}, letters: map[string]shopLetter{},
	}
	r.log.Info("simulator: the shop", "shopping", fmt.Sprintf("%+v", s))
	r.shop = model.Shop{Provider: r.provider.Provider, Generations: []*model.Generation{{}}, KeepsBooks: s.KeepsBooks}
	r.edition.Store(&edition{})
	r.topology = r.topologyFor
	r.start(r.stageInstances()...)
	if s.KeepsBooks {
		time.Sleep(time.Second) // The first stage makes its source.
		r.start(otherInstance)
	}
	return r
}

func (r *shopRun) topologyFor(p *process) *plan.Plan {
	e := *r.edition.Load()
	if p.careless = p.instance != otherInstance && r.careless.Swap(false); p.careless {
		e = edition{NotifiesAt: 1, Token: e.Token}
	}
	p.log.Info("simulator: the process starts", "edition", e)
	return p.share(r.parse(r.stages(r.scenario, e), topology.Options{Transport: line{r.provider, p}}))
}

func (r *shopRun) round() {
	d := r.dice
	r.troubleTheService()
	switch roll := d.IntN(100); {
	case roll < 35:
		r.disturb(d, r.burst)
	case roll < 55:
		r.burst()
		r.edit()
	case roll < 70:
		r.burst()
		r.resetStage()
	case roll < 80:
		r.outlastGrowth()
		fallthrough
	default:
		r.grow()
	}
	r.burst()
	time.Sleep(pick(d, 5*time.Millisecond, 100*time.Millisecond, 400*time.Millisecond))
	if d.percent(30) {
		r.correctEarly()
	}
	for range 1 + d.IntN(3) {
		r.judge(r.check)
		r.answerLetters()
		time.Sleep(pick(d, 5*time.Millisecond, 300*time.Millisecond, 1200*time.Millisecond))
	}
}

// edit restarts one instance with another topology. The other keeps the old one until it next ends.
func (r *shopRun) edit() {
	switch d := r.dice; {
	case d.percent(30):
		r.careless.Store(true)
		r.count("an edit would take over a step's keys", false)
	case r.wasReset && r.KeepsBooks: // A stage that withholds outputs accepts no edits.
		return
	default:
		r.edition.Store(&edition{Named: true, NotifiesAt: d.IntN(4), Token: d.IntN(3)})
		r.count("the topology is edited", false)
	}
	r.bounce(r.dice)
}

func (r *shopRun) resetStage() {
	defer r.keepDown(r.dice, r.stageInstances()...)()
	request := reset.Request{To: toStart, ClearState: r.dice.percent(65)}
	if !request.ClearState && r.Rule == model.Arrival {
		request.To = nil // A reset does not accept a rewind that would count the records twice.
	}
	hazards := r.reset(r.parse(r.stages(r.scenario, *r.edition.Load()), topology.Options{}), request)
	r.shop.WarnedOfCopies = r.shop.WarnedOfCopies || slices.ContainsFunc(hazards, func(h string) bool {
		return strings.Contains(h, "outputs that stay in") || strings.Contains(h, "may repeat an event")
	})
	r.readCommitted(r.note, "all", deadLetters, journal) // These are the last records before the reset.
	if r.wasReset = true; request.ClearState {
		r.shop.Generations, r.unanswered = append(r.shop.Generations, &model.Generation{}), nil
	}
}

func (r *shopRun) burst() {
	for range 2 + r.dice.IntN(3) {
		if len(r.withheld) > 0 && r.dice.percent(40) {
			r.sendWithheld()
		} else {
			r.order(pick(r.dice, r.Keys...), 25)
		}
	}
}

func (r *shopRun) orderForEachKey() {
	for _, key := range r.Keys {
		r.order(key, 5)
	}
}

// order sends a key's next order. trouble is the chance, in percent, that a call does not simply succeed.
func (r *shopRun) order(key string, trouble int) {
	d := r.dice
	manner := func() model.Manner {
		if !d.percent(trouble) {
			return model.Accepts
		}
		return pick(d, model.Dawdles, model.Mute, model.Declines, model.Declines, model.DeclinesTwice, model.Fails)
	}
	r.numbers[key]++
	o := model.Order{ID: len(r.shop.Orders), Key: key, Number: r.numbers[key], Amount: 1 + d.Int64N(99), Card: manner(), Address: manner()}
	r.shop.Orders = append(r.shop.Orders, o)
	late, repeated := d.percent(15), d.percent(15)
	if r.Rule == model.Sequence && (late || repeated) {
		r.withheld = append(r.withheld, o)
	}
	if r.Rule != model.Sequence || !late {
		r.send(o)
	}
}

func (r *shopRun) sendWithheld() {
	i := r.dice.IntN(len(r.withheld))
	r.send(r.withheld[i])
	r.withheld = slices.Delete(r.withheld, i, i+1)
}

func (r *shopRun) send(o model.Order) {
	// No two orders share a timestamp.
	time.Sleep(pick(r.dice, time.Millisecond, time.Millisecond, 4*time.Millisecond, 15*time.Millisecond))
	at := stored.Origin{Topic: model.Source, Partition: hash(o.Key, r.counts[0])}
	if r.Scatters && r.dice.percent(40) {
		at.Partition = r.dice.Int32N(r.counts[0])
	}
	value, _ := json.Marshal(o) // It has no type that can fail.
	r.sent.Add(1)
	at.Offset = r.write(&kgo.Record{
		Topic: at.Topic, Partition: at.Partition, Key: []byte(o.Key), Value: value, Headers: []kgo.RecordHeader{{Key: "input", Value: []byte(strconv.Itoa(o.ID))}},
	})
	if first, sent := r.partitionOf[o.ID]; !sent {
		r.partitionOf[o.ID] = at.Partition
	} else if first != at.Partition {
		r.shop.Copied = append(r.shop.Copied, o.ID)
	}
	r.log.Info("simulator: an order", "order", o, "at", at)
	keepsFailing := func(m, other model.Manner) bool {
		return (m == model.Mute || m == model.Fails) && other == model.Accepts
	}
	if keepsFailing(o.Card, o.Address) || keepsFailing(o.Address, o.Card) {
		r.doubtful = append(r.doubtful, sentOrder{at, o.ID})
	}
}

func (r *shopRun) check() []model.Finding {
	synctest.Wait()
	written, findings := []string{"all", deadLetters, journal, "booked"}, r.unfinished(group, model.Source)
	if r.KeepsBooks {
		findings = append(findings, r.unfinished(booksGroup, booksSource)...)
	}
	if open := r.openTransactions(written...); open != nil {
		return open
	}
	r.readCommitted(r.note, written...)
	if len(r.unanswered) > 0 || len(r.groupOffsets(group)) == 0 {
		findings = append(findings, model.Finding{Promise: model.Drains, Detail: "the stage has not started, or writes letters without end", Pending: true})
	}
	r.provider.mu.Lock()
	defer r.provider.mu.Unlock()
	return append(findings, r.shop.Check(len(findings) == 0 && len(r.withheld) == 0)...)
}

func (r *shopRun) note(record *kgo.Record) {
	present, order := r.shop.Present(), int(number(record, "input"))
	switch record.Topic {
	case "all":
		present.Receipts = append(present.Receipts, model.Receipt{
			Order: order, Count: number(record, "count"), Charged: int(number(record, "charged")), Shipped: int(number(record, "shipped")),
		})
	case "booked":
		r.shop.Booked = append(r.shop.Booked, order)
	case deadLetters:
		l := shopLetter{id: topic.Header(record, "eosproc.id"), reason: topic.Header(record, "eosproc.reason"), problem: topic.Header(record, "eosproc.error")}
		r.must(json.Unmarshal(record.Value, &l.Order))
		r.log.Info("simulator: a letter", "letter", l.id, "order", l.Order, "error", l.problem)
		if l.reason != "rejected" && l.reason != "exhausted" {
			r.fail("broken promise (%s): %+v was dead-lettered without cause", model.Accounted, l)
		}
		r.letters[l.id], r.unanswered = l, append(r.unanswered, l)
	case journal:
		r.noteJournal(record)
	}
}

func (r *shopRun) noteJournal(record *kgo.Record) {
	if string(record.Key) != "audit" {
		var agreement struct{ Homes int32 }
		r.must(json.Unmarshal(record.Value, &agreement))
		r.homes = max(r.homes, agreement.Homes)
		return
	}
	var audit model.Audit
	r.must(json.Unmarshal(record.Value, &audit))
	if present := r.shop.Present(); audit.Done && audit.Command.Action == "skip" {
		present.Skipped = append(present.Skipped, r.letters[audit.Command.Letter].ID)
	}
}
