package verify

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/eosproc/eosproc/internal/record"
)

const causeGrowth = "the key moved to another partition when the source grew, and its timestamps say which record came first"

// growth is a source that has gained partitions, in a stage with no numbers to sort its records by. A key's
// records keep their order across it, if they went where the partition count of their day put them.
type growth struct {
	from, to  int32
	scattered bool // some record is where no count from the first to the present one puts it
}

// The partition counts that can have put a record where it is, in the order of their times.
const (
	byFirstCount = 1 << iota
	byCountBetween
	byPresentCount
)

func (a *audit) findGrowths() {
	for _, source := range a.stage.Sources {
		from, to := a.cut.agreed.FirstWidth(source), int32(len(a.cut.logs[source].Starts))
		if a.rules.Order.Sequence == nil && from > 0 && from < to {
			a.growths[source] = &growth{from: from, to: to}
		}
	}
}

// countsOf says which of the source's partition counts can have placed r.
func (a *audit) countsOf(g *growth, r *record.Record) (counts int64) {
	placedBy := func(count int32) bool { return a.rules.Partitioner.Of(r.Key, count) == r.Partition }
	counts = oneIf(placedBy(g.from))*byFirstCount | oneIf(placedBy(g.to))*byPresentCount
	for count := g.from + 1; counts == 0 && count < g.to; count++ {
		counts = oneIf(placedBy(count)) * byCountBetween
	}
	return counts
}

func (a *audit) notePlacement(r *record.Record) {
	if g := a.growths[r.Topic]; g != nil && !g.scattered && r.Key != nil {
		g.scattered = a.countsOf(g, r) == 0
	}
}

// joinLanes makes one lane of a key's records, if growth alone has parted them. Their timestamps, their
// offsets and the counts that placed them must all tell the same order.
func (a *audit) joinLanes(records []*input) {
	first := records[0]
	g := a.growths[first.Topic]
	if g == nil || g.scattered || first.Key == nil || a.history.waived || first.sameLane(records[len(records)-1]) {
		return
	}
	byTime := slices.Clone(records)
	slices.SortStableFunc(byTime, func(x, y *input) int { return cmp.Compare(x.Timestamp, y.Timestamp) })
	era, lastOffset := int64(byFirstCount), map[int32]int64{}
	for i, in := range byTime {
		for counts := a.countsOf(g, &in.Record); era <= byPresentCount && counts&era == 0; {
			era <<= 1
		}
		tied := i > 0 && in.Timestamp == byTime[i-1].Timestamp && !in.sameLane(byTime[i-1])
		if era > byPresentCount || tied || in.Offset < lastOffset[in.Partition] || in.Topic != first.Topic || !bytes.Equal(in.Key, first.Key) {
			return
		}
		lastOffset[in.Partition] = in.Offset
	}
	for i, in := range byTime {
		records[i], in.joined = in, true
	}
}
