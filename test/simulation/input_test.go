package simulation

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/test/kit/topic"
	"github.com/eosproc/eosproc/test/simulation/model"
)

// producer is the untidy application that feeds the source.
type producer struct {
	*observer
	dice       dice
	partitions int32
	numbers    [keyCount]int64
	// withheld has the late events, duplicates and conflicts that are yet to be sent.
	withheld []model.Event
}

// burst sends a few records over about the time that a few commits take.
func (p *producer) burst() {
	for range 2 + p.dice.IntN(4) {
		if len(p.withheld) > 0 && p.dice.percent(35) {
			p.sendWithheld()
		} else {
			p.sendNew()
		}
		time.Sleep(pick(p.dice, 0, 0, time.Millisecond, 4*time.Millisecond, 15*time.Millisecond))
	}
}

func (p *producer) sendWithheld() {
	i := p.dice.IntN(len(p.withheld))
	p.send(p.withheld[i])
	p.withheld = slices.Delete(p.withheld, i, i+1)
}

func (p *producer) finish() {
	for len(p.withheld) > 0 {
		p.sendWithheld()
	}
}

func (p *producer) sendNew() {
	d, k := p.dice, p.dice.IntN(keyCount)
	e := model.Event{Key: fmt.Sprintf("key-%d", k), Conduct: model.Garbage}
	if d.percent(3) {
		p.send(e)
		return
	}
	p.numbers[k]++
	e.Number, e.Amount, e.Conduct = p.numbers[k], 1+d.Int64N(99), p.conduct()
	switch roll := d.IntN(100); {
	case roll < 3:
		p.history.Lost = append(p.history.Lost, e)
		return
	case roll < 25:
		p.withheld = append(p.withheld, e)
	default:
		p.send(e)
	}
	if d.percent(15) {
		p.withheld = append(p.withheld, e)
	}
	if d.percent(4) {
		e.Amount++
		p.withheld = append(p.withheld, e)
	}
}

func (p *producer) conduct() model.Conduct {
	d := p.dice
	switch roll := d.IntN(100); {
	case roll < 22:
		return pick(d, model.Flaky, model.Refused, model.Filtered)
	case roll < 30:
		return pick(d, model.Broken, model.Rejected, model.Postponed)
	case roll < 32 && p.Waits:
		return model.Hangs
	case roll < 42 && p.Waits:
		return model.Slow
	case roll < 45 && p.Waits:
		return model.Deaf
	case roll >= 95:
		return model.Denied
	}
	return model.Passes
}

func (p *producer) send(e model.Event) {
	in := model.Input{Event: e, ID: len(p.history.Inputs), Partition: hash(e.Key, p.partitions), Hashed: true}
	if p.Scatters && p.dice.percent(40) {
		in.Partition, in.Hashed = p.dice.Int32N(p.partitions), false
	}
	value := encode(e)
	if e.Conduct == model.Garbage {
		value = value[:len(value)/2]
	}
	headers := []kgo.RecordHeader{{Key: "input", Value: []byte(strconv.Itoa(in.ID))}}
	// The largest needs more than the usual Kafka batch.
	if p.Bulky {
		headers = append(headers, kgo.RecordHeader{Key: "padding", Value: make([]byte, pick(p.dice, 0, 0, 0, 300_000, 300_000, 300_000, 1_010_000))})
	}
	p.sent.Add(1)
	in.Offset = p.write(&kgo.Record{Topic: model.Source, Partition: in.Partition, Key: []byte(e.Key), Value: value, Headers: headers})
	p.history.Inputs = append(p.history.Inputs, in)
}

func (p *producer) addPartition() {
	p.partitions++
	p.growTo(p.partitions)
}

func hash(key string, partitions int32) int32 { return topic.PartitionOf([]byte(key), partitions) }

func encode(e model.Event) []byte {
	value, _ := json.Marshal(e) // It has no type that can fail.
	return value
}
