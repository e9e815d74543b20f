package verify

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/txn"
)

// input is a source record, with what the order rule reads from it.
type input struct {
	record.Record
	standing
	timing
	key, position []byte
	forms         []byte // of the position
	problem       error  // why it has no key, or is not readable
	joined        bool   // see joinLanes
	mayBeginAnew  bool   // its key may have been forgotten before it, although the timestamps say not
	dropCause     string // why it has no turn, if that is worth saying
	hasTurn       bool
	number        int64
	identity      uint64
	bare          bool // a tombstone with no number or position
	readable      bool
}

func (in *input) origin() core.Origin {
	return core.Origin{Topic: in.Topic, Partition: in.Partition, Offset: in.Offset}
}

// sameLane reports that two records came by one partition, and so reached their home in its order.
func (in *input) sameLane(other *input) bool {
	return in.joined || in.Partition == other.Partition && in.Topic == other.Topic
}

func byKeyAndLane(a, b *input) int {
	if order := bytes.Compare(a.key, b.key); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Partition, b.Partition), strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Offset, b.Offset))
}

// parse fills in what follows from the record. The key stays nil if it has none.
func (in *input) parse(rules *core.Rules, scope *expression.Scope) {
	scope.Reset(&in.Record)
	key, keyErr := rules.KeyOf(scope)
	if keyErr == nil && len(key) <= core.MaxKeyBytes {
		in.key, scope.Key = key, key
	}
	var err error
	order := &rules.Order
	if in.number = noNumber; order.Sequence != nil {
		if in.number, err = order.Sequence.Sequence(scope); err != nil {
			in.number = noNumber
		}
	} else if order.Latest != nil {
		var located expression.Position
		located, err = order.Latest.Locate(scope)
		in.position, in.forms = located.Order, located.Forms
	}
	unordered := order.Sequence == nil && order.Latest == nil
	in.bare = in.Value == nil && rules.Tombstones != "" && (err != nil || unordered)
	if err == nil && !unordered && !order.DropRepeats {
		in.identity, err = rules.IdentityOf(scope)
	}
	if err == nil && rules.NeedsJSON && !unordered {
		err = scope.Parse()
	}
	in.problem = cmp.Or(keyErr, err)
	in.readable = in.bare || err == nil && len(in.position) <= core.MaxKeyBytes/2
}

func (a *audit) readInput(ctx context.Context) error {
	c := &a.cut
	var ranges []kafka.Range
	for _, source := range a.stage.Sources {
		for p := range int32(min(len(c.logs[source].Starts), len(c.tasks))) {
			from, _ := c.agreed.Next(nil, source, c.logs[source], p)
			if to, recreated := c.next(source, p); !recreated {
				if end := c.logs[source].Ends[p]; to > end { // the stage may have read on since that was listed
					bounds, err := kafka.ListBounds(ctx, a.client, source)
					if err != nil {
						return err
					}
					to = min(to, bounds[source][p].Stable)
				}
				ranges = append(ranges, kafka.Range{Topic: source, Partition: p, From: max(from, c.logs[source].Starts[p]), To: to})
			}
		}
	}
	a.findGrowths()
	counts, rows := make([]int64, len(c.tasks)), rowKeys{}
	err := a.read(ctx, "input", ranges, func(r *kgo.Record) error {
		counts[r.Partition]++
		a.keep(r, rows)
		return a.inputs.err
	})
	if err != nil {
		return err
	}
	return a.explainCounts(ctx, counts)
}

func (a *audit) keep(fetched *kgo.Record, rows rowKeys) {
	r, scope := &a.viewed, &a.scope
	txn.View(r, fetched)
	a.Fates.Read++
	a.notePlacement(r)
	a.followRowKey(r, rows)
	origin := core.Origin{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset}
	if _, hasHistory := a.history.of[origin]; hasHistory {
		a.history.update(origin, func(s *standing) { s.found = true })
	}
	scope.Reset(r)
	key, err := a.rules.KeyOf(scope)
	if err != nil { // spread those with no key over the parts
		key = fmt.Append(nil, r.Offset)
	}
	timing := a.timingOf(r, fetched)
	a.inputs.add(key, func(dst []byte) []byte { return timing.append(r.Append(dst)) })
}

// explainCounts compares the records that could be read with those that each task says it has read.
func (a *audit) explainCounts(ctx context.Context, counts []int64) error {
	c := &a.cut
	if c.keptStateThroughReset() {
		a.unseen = whyReset
		a.limit("the stage was reset and kept its state, so its totals and its keys' state include records from before")
		return nil
	}
	logs, err := a.stored.Inputs(ctx) // retention may have been at work meanwhile
	if err != nil {
		return err
	}
	var removed int64
	for number, t := range c.tasks {
		switch read := t.totals().Read; {
		case counts[number] == read:
		case counts[number] < read && a.mayHaveLost(logs, int32(number)):
			removed += read - counts[number]
		default:
			a.flagTotals("task %d has read %d records by its checkpoint, but its sources hold %d up to there", number, read, counts[number])
		}
	}
	if removed > 0 {
		a.unseen = whyRemoved
		a.limit("retention, compaction or a deletion has removed input that the stage read").Records = removed
	}
	return nil
}

func (c *cut) keptStateThroughReset() bool { return c.agreed.Generation > c.agreed.Cleared }

func (a *audit) mayHaveLost(logs map[string]txn.Log, partition int32) bool {
	for source := range a.cut.agreed.Starts {
		if source == a.rules.Inbox() {
			continue
		}
		log, exists := logs[source]
		_, recreated := a.cut.next(source, partition)
		if !exists || !slices.Contains(a.stage.Sources, source) || recreated || log.Compacted ||
			int(partition) < len(log.Starts) && log.Starts[partition] > 0 {
			return true
		}
	}
	return false
}
