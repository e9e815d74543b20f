package verify

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
)

type topicKey struct {
	topic int
	key   string
}

// underKey is what is known of all the records under one key of a sink.
type underKey struct {
	open, superseded bool
	assumes          *expectation // an assumed turn, which may have written others
	// dropped holds records that must write nothing, by the print that a copy of each would have. Under zero is the first.
	dropped map[uint64]*expectation
}

func (u *underKey) note(e *expectation) {
	switch {
	case e.flags&opensKey != 0:
		u.open = true
	case e.flags&supersedes != 0:
		u.superseded = true
	case e.flags&assumed != 0:
		u.assumes = cmp.Or(u.assumes, e)
	case u.dropped == nil:
		u.dropped = map[uint64]*expectation{0: e, e.print: e}
	default:
		u.dropped[e.print] = e
	}
}

// match compares what follows from the input with what the sinks hold, a part of the output keys at a time.
func (a *audit) match(ctx context.Context) error {
	var expected []expectation // each key's in the order of its turns
	var written []sighting
	for part := range a.expected.parts() {
		a.Progress("compare", int64(part), int64(a.expected.parts()))
		expected, written = expected[:0], written[:0]
		keys := map[topicKey]underKey{}
		err := a.expected.take(part, func(r *record.Reader) {
			e := readExpectation(r)
			if e.flags&(opensKey|explains|supersedes) == 0 {
				expected = append(expected, e)
				return
			}
			at := topicKey{e.topic, string(e.key)}
			under := keys[at]
			under.note(new(e))
			keys[at] = under
		})
		err = cmp.Or(err, a.written.take(part, func(r *record.Reader) { written = append(written, readSighting(r)) }), ctx.Err())
		if err != nil {
			return err
		}
		a.matchPart(expected, written, keys)
		a.checkOrder(expected)
		for outputs := range runs(expected, func(x, y expectation) bool { return bytes.Equal(x.stageKey, y.stageKey) }) {
			a.checkCompacted(outputs, keys)
		}
	}
	return nil
}

func (a *audit) matchPart(expected []expectation, written []sighting, keys map[topicKey]underKey) {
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
		topic, under := a.topics[next.topic], keys[topicKey{next.topic, string(next.key)}]
		under.open = under.open || topic.open || a.unseen != ""
		a.matchEquals(topic, wanted, written[:count], under)
		written = written[count:]
	}
}

// matchEquals settles the expectations and the records that have one key and value.
func (a *audit) matchEquals(topic *sinkTopic, wanted []*expectation, got []sighting, under underKey) {
	matched := min(len(wanted), len(got))
	topic.Matched += int64(matched)
	if len(got) < len(wanted) {
		a.checkMissing(wanted, len(got))
	}
	isUnique := len(wanted) > 0 && wanted[0].flags&unique != 0
	before, identified := topic.Surplus+topic.NotAudited, len(got) >= len(wanted)
	for i := matched; i < len(got); i++ {
		a.judgeSurplus(topic, wanted, got, i, isUnique, under)
	}
	// Equal records can only be told apart by their order, and only if no other could be among them.
	identified = identified && (isUnique || !under.open && topic.Surplus+topic.NotAudited == before)
	if identified && !slices.ContainsFunc(wanted, func(e *expectation) bool {
		return e.chain != wanted[0].chain || !bytes.Equal(e.stageKey, wanted[0].stageKey) || len(got) > len(wanted) && e.flags&required == 0
	}) {
		for i, e := range wanted {
			e.found = &got[i]
		}
	}
}

func (a *audit) judgeSurplus(topic *sinkTopic, wanted []*expectation, got []sighting, i int, isUnique bool, under underKey) {
	extra := &got[i]
	switch assumes := cmp.Or(under.assumes, topic.assumes); {
	case isUnique:
	case a.cameBackTwice(topic, wanted, got, i):
		topic.Surplus++
		a.flag(a.duplicate(topic, wanted, got, extra, causeResent))
		return
	case a.isAfterCut(topic, extra):
		topic.AfterCut++
		return
	case under.open:
		topic.NotAudited++
		return
	case assumes != nil:
		topic.NotAudited++
		a.doubt(a.notes[assumes.note], assumes.stageKey)
		return
	}
	topic.Surplus++
	var cause string
	from := under.dropped[extra.print]
	if from == nil && len(wanted) == 0 {
		from = under.dropped[0]
	}
	if from != nil {
		cause = fmt.Sprintf("if it is from %s, that should have written nothing: %s", a.origins(from)[0], a.notes[from.note])
	}
	if len(wanted) == 0 {
		a.flag(Discrepancy{Kind: Unexpected, Key: shown(extra.key), Outputs: a.places(extra), Detail: withCause("no input leads to this record", cause)})
	} else {
		a.flag(a.duplicate(topic, wanted, got, extra, cause))
	}
}

func (a *audit) isAfterCut(topic *sinkTopic, s *sighting) bool {
	before := a.cut.before[topic.Topic]
	return int(s.partition) >= len(before) || s.offset >= before[s.partition].Stable
}

func (a *audit) duplicate(topic *sinkTopic, wanted []*expectation, got []sighting, extra *sighting, cause string) Discrepancy {
	if len(wanted) == 0 {
		return Discrepancy{Kind: Duplicate, Key: shown(extra.key), Outputs: a.places(&got[0], extra), Detail: cause}
	}
	e := wanted[len(wanted)-1]
	return Discrepancy{Kind: Duplicate, Key: shown(e.stageKey), Numbers: numbers(e.number), Inputs: a.origins(e), Outputs: a.places(&got[0], extra),
		Detail: withCause(fmt.Sprintf("%s has it %d times, not %d", topic.Topic, len(got), len(wanted)), cause)}
}

func withCause(detail, cause string) string {
	if cause == "" {
		return detail
	}
	return detail + "; " + cause
}

func (a *audit) checkMissing(wanted []*expectation, present int) {
	// Of equal outputs, one whose loss has a known cause is the likeliest to be missing, and so comes last.
	wanted, absent := slices.Clone(wanted), present == 0
	slices.SortStableFunc(wanted, func(x, y *expectation) int { return cmp.Compare(min(x.note, 1), min(y.note, 1)) })
	for _, e := range wanted {
		if e.flags&required == 0 {
			continue
		}
		if present--; present < 0 {
			a.flagLoss(e, len(wanted) > 1, a.notes[e.note])
		}
	}
	for _, e := range wanted {
		if e.flags&(removable|assumed) == 0 {
			continue
		}
		if present--; present < 0 {
			e.excused, e.hasEquals, e.absent = true, len(wanted) > 1, absent
		}
	}
}

func (a *audit) flagLoss(e *expectation, hasEquals bool, cause string) {
	topic := a.topics[e.topic]
	topic.Missing++
	detail := topic.Topic + " lacks its output"
	if hasEquals {
		detail += ", or an equal one of another input"
	}
	a.flag(Discrepancy{Kind: Loss, Key: shown(e.stageKey), Numbers: numbers(e.number), Inputs: a.origins(e), Detail: withCause(detail, cause)})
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
		at := line{topicKey{e.topic, string(e.key)}, e.chain}
		if e.excused && e.flags&compactable == 0 {
			a.checkExcuse(last[at], e)
		}
		if e.found == nil || e.chain == unchained {
			continue
		}
		if earlier := last[at]; earlier != nil && earlier.rank < e.rank {
			a.checkPair(earlier, e)
		}
		last[at] = e
	}
}

// checkExcuse accepts that an output is gone, unless an earlier one shows that no retention has removed it.
func (a *audit) checkExcuse(earlier, missing *expectation) {
	topic := a.topics[missing.topic]
	if earlier != nil && earlier.rank < missing.rank && missing.flags&removable != 0 && !missing.hasEquals && !topic.respread && !topic.retention.compacted {
		a.flagLoss(missing, false, fmt.Sprintf("retention removes the oldest first, and its key's earlier %s is there", a.places(earlier.found)[0]))
		return
	}
	a.doubt(a.notes[missing.note], missing.stageKey)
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
	for _, e := range []*expectation{earlier, later} {
		if e.flags&(assumed|unique) == assumed {
			a.doubt(a.notes[e.note], e.stageKey)
			return
		}
	}
	if later.flags&moved != 0 && earlier.partition != later.partition {
		detail = withCause(detail, causeGrowth)
	}
	a.flag(Discrepancy{Kind: Swap, Key: shown(later.stageKey), Numbers: numbers(earlier.number, later.number),
		Inputs: a.origins(earlier, later), Outputs: a.places(earlier.found, later.found), Detail: detail})
}

func (a *audit) origins(all ...*expectation) (origins []core.Origin) {
	for _, e := range all {
		origins = append(origins, core.Origin{Topic: a.stage.Sources[e.source], Partition: int32(e.partition), Offset: e.offset})
	}
	return origins
}

func (a *audit) places(all ...*sighting) (places []core.Origin) {
	for _, s := range all {
		places = append(places, core.Origin{Topic: a.topics[s.topic].Topic, Partition: int32(s.partition), Offset: s.offset})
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
