package simulation

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/test/simulation/model"
)

const upstreamID = "upstream"

// timetable is an input whose records are sent at fixed times, so that its live result is known.
type timetable struct {
	span time.Duration
	// keys has the records as they arrive at the stage named stage.
	keys []model.TimedKey
	// early has them as they arrive at the feeder, if there is one.
	early []model.TimedKey
	sends []timedSend
}

type timedSend struct {
	model.Timed
	partition int32
}

func newTimetable(d dice, s timing) *timetable {
	t := &timetable{span: 12 * s.Unit}
	for i := range keyCount {
		scattered := s.Scatters && !s.Chained && d.percent(40)
		t.addKey(d, s, model.TimedKey{Name: fmt.Sprintf("key-%d", i), Scattered: scattered, Doubt: s.margin()})
	}
	if s.Crowded {
		t.addCrowd(d, s)
	}
	slices.SortStableFunc(t.sends, func(a, b timedSend) int { return cmp.Compare(a.At, b.At) })
	return t
}

// addKey draws inputs until none is too close to a deadline to tell which came first.
func (t *timetable) addKey(d dice, s timing, key model.TimedKey) {
	for key.Inputs = t.draw(d, key); s.closestCall(key.Inputs) < s.margin(); {
		key.Inputs = t.draw(d, key)
	}
	partition := pick(d, hash(key.Name, s.Partitions), d.Int32N(s.Partitions))
	for _, in := range key.Inputs {
		if key.Scattered {
			partition = d.Int32N(s.Partitions)
		}
		t.sends = append(t.sends, timedSend{in, partition})
	}
	if s.Chained {
		key.Deadlines = s.Feeder
		t.early = append(t.early, key)
		key.Inputs = s.Feeder.Live(key.Inputs).Passed
	}
	key.Deadlines = s.Stage
	t.keys = append(t.keys, key)
}

// draw returns a key's events, of which some are lost, delayed or sent again.
func (t *timetable) draw(d dice, key model.TimedKey) (inputs []model.Timed) {
	events, at := 3+d.Int64N(4), d.between(0, t.span/4)
	for n := range events {
		in := model.Timed{Key: key.Name, Number: n + 1, Token: d.IntN(4), Last: !key.Scattered && d.percent(40)}
		at += d.between(0, t.span/time.Duration(events))
		for _, delay := range pick(d, [][]bool{{}, {false}, {false}, {false}, {true}, {true}, {true}, {false, true}, {false, true}}...) {
			if in.At = at; delay {
				in.At += d.between(0, t.span/3)
			}
			in.At = in.At.Truncate(time.Millisecond)
			inputs = append(inputs, in)
		}
	}
	slices.SortStableFunc(inputs, func(a, b model.Timed) int { return cmp.Compare(a.At, b.At) })
	for i := range inputs {
		inputs[i].ID = len(t.sends) + i
	}
	return inputs
}

// addCrowd fills one partition with enough records for their timestamps to move the clock within an outage.
// They have no key, so that no model expects anything of them.
func (t *timetable) addCrowd(d dice, s timing) {
	const batches = 40
	partition := d.Int32N(s.Partitions)
	for i := range time.Duration(batches) {
		t.sends = append(t.sends, timedSend{model.Timed{At: (t.span * i / batches).Truncate(time.Millisecond)}, partition})
	}
}

// sender is the application that keeps to a timetable.
type sender struct {
	*world
	timing timing
	dice   dice
	// upstream is nil unless the sender writes in transactions.
	upstream *kgo.Client
	// commitAt is zero unless a transaction is open.
	commitAt time.Time
}

func (s *sender) run(t *timetable) {
	if s.timing.Transactions {
		s.upstream = s.newClient(kgo.TransactionalID(upstreamID))
		defer s.upstream.Close()
		s.abortDecoys()
	}
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	began := time.Now()
	s.log.Info("simulator: the timetable begins")
	for _, send := range t.sends {
		at := began.Add(send.At)
		if !s.commitAt.IsZero() && s.commitAt.Before(at) {
			s.commit()
		}
		time.Sleep(time.Until(at))
		if s.send(send); time.Now().After(at) {
			s.must(fmt.Errorf("input %d was sent %v late", send.ID, time.Since(at)))
		}
	}
	if !s.commitAt.IsZero() {
		s.commit()
	}
}

func (s *sender) send(send timedSend) {
	client, records := s.client, s.records(send)
	if s.timing.Transactions && s.commitAt.IsZero() && s.dice.percent(15) {
		s.must(s.upstream.BeginTransaction())
		s.commitAt = time.Now().Add(s.dice.between(s.timing.Unit, 5*s.timing.Unit))
		s.count("an upstream transaction stays open", false)
	}
	if !s.commitAt.IsZero() && s.dice.percent(60) {
		client = s.upstream
	}
	s.sent.Add(int64(len(records)))
	s.must(client.ProduceSync(context.Background(), records...).FirstErr())
}

func (s *sender) records(send timedSend) []*kgo.Record {
	r := kgo.Record{Topic: s.timing.source(), Partition: send.partition, Key: []byte(send.Key), Timestamp: time.Now()}
	if send.Key == "" {
		crowd := make([]*kgo.Record, 100)
		for i := range crowd {
			crowd[i] = new(r) // This is a tombstone, which the stage drops.
		}
		return crowd
	}
	// No two of these timestamps are alike, and they come in no order.
	if s.timing.Backfilled {
		r.Timestamp = r.Timestamp.Add(pick(s.dice, -30*24*time.Hour, -time.Hour, -time.Minute, 30*time.Minute) + s.dice.between(0, 30*time.Second))
	}
	r.Value, _ = json.Marshal(send.Timed) // It has no type that can fail.
	r.Headers = []kgo.RecordHeader{{Key: "input", Value: []byte(strconv.Itoa(send.ID))}}
	return []*kgo.Record{&r}
}

func (s *sender) commit() {
	time.Sleep(time.Until(s.commitAt))
	s.must(s.upstream.EndTransaction(context.Background(), kgo.TryCommit))
	s.commitAt = time.Time{}
}

// abortDecoys leaves aborted records in the source. It also has the client connect, which takes time.
func (s *sender) abortDecoys() {
	s.must(s.upstream.BeginTransaction())
	for partition := range s.Partitions {
		decoy := timedSend{model.Timed{Key: "decoy", Number: 1}, partition}
		s.must(s.upstream.ProduceSync(context.Background(), s.records(decoy)...).FirstErr())
	}
	s.must(s.upstream.EndTransaction(context.Background(), kgo.TryAbort))
}
