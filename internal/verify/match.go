package verify

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor"
)

type topicKey struct {
	topic int
	key   string
}

// match compares what follows from the input with what the sinks hold, a part of the output keys at a time.
func (a *audit) match(ctx context.Context) error {
	var expected []expectation // each key's in the order of its turns
	var written []sighting
	for part := range a.expected.parts() {
		a.Progress("compare", int64(part), int64(a.expected.parts()))
		expected, written = expected[:0], written[:0]
		open := map[topicKey]bool{}
		err := a.expected.take(part, func(r *record.Reader) {
			if e := readExpectation(r); e.flags&opensKey != 0 {
				open[topicKey{e.topic, string(e.key)}] = true
			} else {
				expected = append(expected, e)
			}
		})
		err = cmp.Or(err, a.written.take(part, func(r *record.Reader) { written = append(written, readSighting(r)) }), ctx.Err())
		if err != nil {
			return err
		}
		a.matchPart(expected, written, open)
		a.checkOrder(expected)
	}
	return nil
}

func (a *audit) matchPart(expected []expectation, written []sighting, open map[topicKey]bool) {
	type indexed struct {
		print uint64
		index int
	}
	sorted := make([]indexed, len(expected))
	for i := range expected {
		sorted[i] = indexed{expected[i].print, i}
	}
	slices.SortFunc(sorted, func(x, y indexed) int { return cmp.Or(cmp.Compare(x.print, y.print), x.index-y.index) })
	slices.SortFunc(written, func(x, y sighting) int { return cmp.Or(cmp.Compare(x.print, y.print), cmp.Compare(x.offset, y.offset)) })
	var wanted []*expectation
	for len(sorted) > 0 || len(written) > 0 {
		var next *output
		if len(written) == 0 || len(sorted) > 0 && sorted[0].print < written[0].print {
			next = &expected[sorted[0].index].output
		} else {
			next = &written[0].output
		}
		for wanted = wanted[:0]; len(sorted) > 0 && sorted[0].print == next.print; sorted = sorted[1:] {
			wanted = append(wanted, &expected[sorted[0].index])
		}
		count := 0
		for count < len(written) && written[count].print == next.print {
			count++
		}
		topic := a.topics[next.topic]
		a.matchEquals(topic, wanted, written[:count], topic.open || a.unseen != "" || open[topicKey{next.topic, string(next.key)}])
		written = written[count:]
	}
}

// matchEquals settles the expectations and the records that have one key and value.
func (a *audit) matchEquals(topic *sinkTopic, wanted []*expectation, got []sighting, open bool) {
	matched := min(len(wanted), len(got))
	topic.Matched += int64(matched)
	if len(got) < len(wanted) {
		a.checkMissing(topic, wanted, len(got))
	}
	isUnique := len(wanted) > 0 && wanted[0].flags&unique != 0
	before, identified := topic.Surplus+topic.NotAudited, len(got) >= len(wanted)
	for i := matched; i < len(got); i++ {
		a.judgeSurplus(topic, wanted, got, i, isUnique, open)
	}
	// Equal records can only be told apart by their order, and only if no other could be among them.
	identified = identified && (isUnique || !open && topic.Surplus+topic.NotAudited == before)
	if identified && !slices.ContainsFunc(wanted, func(e *expectation) bool {
		return e.chain != wanted[0].chain || !bytes.Equal(e.stageKey, wanted[0].stageKey) || len(got) > len(wanted) && e.flags&required == 0
	}) {
		for i, e := range wanted {
			e.found = &got[i]
		}
	}
}

func (a *audit) judgeSurplus(topic *sinkTopic, wanted []*expectation, got []sighting, i int, isUnique, open bool) {
	extra := &got[i]
	before := a.cut.before[topic.Topic]
	switch {
	case isUnique:
	case int(extra.partition) >= len(before) || extra.offset >= before[extra.partition].Stable:
		topic.AfterCut++
		return
	case open:
		topic.NotAudited++
		return
	}
	topic.Surplus++
	if len(wanted) == 0 {
		a.flag(Discrepancy{Kind: Unexpected, Key: shown(extra.key), Outputs: a.places(extra), Detail: "no input leads to this record"})
		return
	}
	e := wanted[len(wanted)-1]
	a.flag(Discrepancy{Kind: Duplicate, Key: shown(e.stageKey), Numbers: numbers(e.number), Inputs: a.origins(e), Outputs: a.places(&got[0], extra),
		Detail: fmt.Sprintf("%s has it %d times, not %d", topic.Topic, len(got), len(wanted))})
}

func (a *audit) checkMissing(topic *sinkTopic, wanted []*expectation, present int) {
	for _, e := range wanted {
		if e.flags&required == 0 {
			continue
		}
		if present--; present < 0 {
			topic.Missing++
			detail := topic.Topic + " lacks its output"
			if len(wanted) > 1 {
				detail += ", or an equal one of another input"
			}
			a.flag(Discrepancy{Kind: Loss, Key: shown(e.stageKey), Numbers: numbers(e.number), Inputs: a.origins(e), Detail: detail})
		}
	}
	for _, e := range wanted {
		if e.flags&expired == 0 {
			continue
		}
		if present--; present < 0 {
			a.doubt(fmt.Sprintf("sink %s: its output is missing, but is older than the topic's retention", topic.Topic), e.stageKey)
		}
	}
}

// checkOrder demands that a key's outputs under one key of one topic are in the order of their turns.
func (a *audit) checkOrder(expected []expectation) {
	type line struct {
		topicKey
		chain int64
	}
	last := map[line]*expectation{}
	for i := range expected {
		e := &expected[i]
		if i > 0 && !bytes.Equal(e.stageKey, expected[i-1].stageKey) {
			last = emptied(last)
		}
		if e.found == nil || e.chain == unchained {
			continue
		}
		at := line{topicKey{e.topic, string(e.key)}, e.chain}
		if earlier := last[at]; earlier != nil && earlier.rank < e.rank {
			a.checkPair(earlier, e)
		}
		last[at] = e
	}
}

func (a *audit) checkPair(earlier, later *expectation) {
	topic := a.topics[later.topic]
	var detail string
	switch samePartition := earlier.found.partition == later.found.partition; {
	case samePartition && earlier.found.offset > later.found.offset:
		detail = topic.Topic + " has the second before the first"
	case !samePartition && !topic.respread:
		detail = topic.Topic + " has them on different partitions, so they have no order"
	default:
		return
	}
	a.flag(Discrepancy{Kind: Swap, Key: shown(later.stageKey), Numbers: numbers(earlier.number, later.number),
		Inputs: a.origins(earlier, later), Outputs: a.places(earlier.found, later.found), Detail: detail})
}

func (a *audit) origins(all ...*expectation) (origins []processor.Origin) {
	for _, e := range all {
		origins = append(origins, processor.Origin{Topic: a.stage.Sources[e.source], Partition: int32(e.partition), Offset: e.offset})
	}
	return origins
}

func (a *audit) places(all ...*sighting) (places []processor.Origin) {
	for _, s := range all {
		places = append(places, processor.Origin{Topic: a.topics[s.topic].Topic, Partition: int32(s.partition), Offset: s.offset})
	}
	return places
}

// emptied replaces a large map, as clearing one takes as long as its largest size.
func emptied[K comparable, V any](m map[K]V) map[K]V {
	if len(m) > 64 {
		return map[K]V{}
	}
	clear(m)
	return m
}
