package bench

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/test/kit/orders"
)

// ErrWrongOutput marks the error of a run that broke a promise, and so has no speed.
var ErrWrongOutput = errors.New("the output is wrong")

// sinkCheck holds one sink's committed records against its promises, and counts them.
type sinkCheck struct {
	Sink
	input      *Input
	checker    *orders.Checker
	partitions []partitionLog
	records    int64
	notCopied  int64 // records of a Copy that differ from the input's at their place
}

// partitionLog is what is needed to turn a partition's offsets into counts.
type partitionLog struct {
	next    int64
	records int64
	holes   []span // offsets that hold no committed record: markers and aborted data
	commits []marker
}

type span struct{ from, to int64 }

type marker struct{ offset, producer int64 }

func newSinkCheck(sink Sink, input *Input) *sinkCheck {
	return &sinkCheck{
		Sink: sink, input: input,
		checker:    orders.NewChecker(input.generator),
		partitions: make([]partitionLog, input.Load.Partitions),
	}
}

// add takes a partition's next records, markers included.
func (c *sinkCheck) add(partition int32, records []*kgo.Record) {
	log := &c.partitions[partition]
	for _, r := range records {
		if r.Offset > log.next {
			log.holes = append(log.holes, span{log.next, r.Offset})
		}
		log.next = r.Offset + 1
		if r.Attrs.IsControl() {
			log.addMarker(r)
			continue
		}
		switch {
		case c.Copy:
			want := c.input.fingerprintsOf(partition)
			if log.records >= int64(len(want)) || want[log.records] != fingerprint(r.Key, r.Value) {
				c.notCopied++
			}
		case c.Unchanged:
			c.checker.Add(r.Key, r.Value)
		case c.Ordered:
			c.checker.AddReshaped(r.Value)
		}
		log.records++
		c.records++
	}
}

func (l *partitionLog) addMarker(r *kgo.Record) {
	l.holes = append(l.holes, span{r.Offset, r.Offset + 1})
	var key kmsg.ControlRecordKey
	if key.ReadFrom(r.Key) == nil && key.Type == kmsg.ControlRecordKeyTypeCommit {
		l.commits = append(l.commits, marker{r.Offset, r.ProducerID})
	}
}

// readOf is the number of offsets below ends that were read.
func (c *sinkCheck) readOf(ends offsets) (read int64) {
	for p, end := range ends {
		read += min(c.partitions[p].next, end)
	}
	return read
}

// count returns the committed records and transactions from one set of offsets up to another. A
// transaction leaves a marker in each partition that it wrote, so a producer's are counted in the
// partition that has the most.
func (c *sinkCheck) count(from, to offsets) (records, transactions int64) {
	most := map[int64]int64{}
	for p, log := range c.partitions {
		records += to[p] - from[p]
		for _, hole := range log.holes {
			records -= max(0, min(hole.to, to[p])-max(hole.from, from[p]))
		}
		here := map[int64]int64{}
		for _, m := range log.commits {
			if m.offset >= from[p] && m.offset < to[p] {
				here[m.producer]++
				most[m.producer] = max(most[m.producer], here[m.producer])
			}
		}
	}
	for _, n := range most {
		transactions += n
	}
	return records, transactions
}

func (c *sinkCheck) verdict(whole bool) error {
	switch {
	case c.Copy && (c.notCopied > 0 || whole && c.records != c.input.sent()):
		return fmt.Errorf("%w: %s has %d of %d records, and %d differ from the input's",
			ErrWrongOutput, c.Topic, c.records, c.input.sent(), c.notCopied)
	case c.Copy || !c.Ordered:
		return nil
	}
	report := c.checker.Report()
	if !c.Complete {
		report.Lost = 0
	} else if !whole {
		report.Lost = c.checker.Gaps()
	}
	if !report.OK() {
		return fmt.Errorf("%w: %s has %v", ErrWrongOutput, c.Topic, report)
	}
	return nil
}
