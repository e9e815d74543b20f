package txn

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/jsondoc"
	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
)

const (
	// spellingSample is how many of each source partition's last records show how keys are spelled.
	spellingSample = 256
	// spellingsPerRecord is in bytes, and well below Kafka's default limit also in base64.
	spellingsPerRecord = 256 * kib
)

// spelling is a key as format 1 stored it, with the name that its records have now.
type spelling struct {
	key, name []byte
	isText    bool
	deleted   bool
	unrelated bool // its record's Kafka key would not lead a tombstone to it
}

// keySurvey finds a stage's core.Spellings, while none of its tasks can run.
//
// It first learns the order of members from the newest input. One pass over the stored keys then fills
// the table with those that this order does not explain. Only if there are any, a second pass adds the
// regular keys that have the same names.
type keySurvey struct {
	*upgrader
	checkpoints map[int32]*Checkpoint
	logs        map[string]Log
	members     jsondoc.MemberOrders
	table       *spellingTable // opened for its first entry
	id          string

	reordered   bool // members changes some name
	respelled   bool // some record's key is not its name
	hidden      bool // and its name cannot be told from its key alone
	hasKeyState bool
	unrelated   bool // some record's Kafka key would not lead a tombstone to its key
}

// findSpellings returns nil if every stored key is its own name, and tombstones can find it.
func (u *upgrader) findSpellings(ctx context.Context) (_ *spellingsRecord, err error) {
	if u.rules.Key == nil {
		return nil, nil
	}
	v := &keySurvey{upgrader: u, members: jsondoc.MemberOrders{}, id: "spellings-" + rand.Text()}
	defer func() {
		if v.table != nil {
			err = errors.Join(err, v.table.store.Destroy())
		}
	}()
	if v.checkpoints, err = u.Checkpoints(ctx); err != nil {
		return nil, err
	}
	if v.logs, err = u.Inputs(ctx); err != nil {
		return nil, err
	}
	if err := v.eachInput(ctx, v.newestInput, v.learn); err != nil {
		return nil, err
	}
	if err := v.eachStored(ctx, v.noteIrregular); err != nil {
		return nil, err
	}
	found := &spellingsRecord{Cleared: u.journal.Cleared, UnrelatedKafkaKeys: v.unrelated}
	if v.reordered {
		found.Members = v.members
	}
	if v.table != nil {
		if err := v.eachStored(ctx, v.noteRival); err != nil {
			return nil, err
		}
		if err := v.publish(ctx, found); err != nil {
			return nil, err
		}
	}
	if found.Members == nil && found.Count == 0 && !v.unrelated {
		return nil, nil
	}
	return found, nil
}

func (v *keySurvey) learn(s spelling) error {
	if !bytes.Equal(s.key, s.name) {
		v.respelled = true
		v.hidden = v.hidden || s.isText || !bytes.Equal(v.rules.Key.Respell(s.key), s.name)
	}
	v.unrelated = v.unrelated || s.unrelated
	v.isRegular(s)
	return nil
}

// isRegular reports that a key is its name in the members' order, which it may be the first to show.
func (v *keySurvey) isRegular(s spelling) bool {
	if s.isText {
		return bytes.Equal(s.key, s.name)
	}
	v.members.Learn(s.key)
	arranged := v.members.Arrange(s.name)
	v.reordered = v.reordered || !bytes.Equal(arranged, s.name)
	return bytes.Equal(arranged, s.key)
}

func (v *keySurvey) noteIrregular(s spelling) (err error) {
	if v.isRegular(s) {
		return nil
	}
	if v.table == nil {
		table, err := openSpellingTable(v.engine.dir, v.rules.ID, v.id)
		if err != nil {
			return err
		}
		v.table = table
	}
	keys := v.table.get(s.name, s.isText)
	return v.note(s, keys, len(keys))
}

func (v *keySurvey) noteRival(s spelling) error {
	if keys := v.table.get(s.name, s.isText); len(keys) > 0 && v.isRegular(s) {
		return v.note(s, keys, 0)
	}
	return nil
}

// note adds a key to those of its name, at a place among them, or deletes it.
func (v *keySurvey) note(s spelling, keys [][]byte, place int) error {
	const mostRivals = 8 // so that an entry fits a journal record; two are enough to park the key
	switch at := slices.IndexFunc(keys, func(key []byte) bool { return bytes.Equal(key, s.key) }); {
	case s.deleted && at >= 0:
		keys = slices.Delete(keys, at, at+1)
	case !s.deleted && at < 0 && len(keys) < mostRivals:
		keys = slices.Insert(keys, place, s.key)
	default:
		return nil
	}
	entry := spellingEntry{Name: spellingName(s.name, s.isText)}
	for _, key := range keys {
		entry.Keys = record.AppendBytes(entry.Keys, key)
	}
	return v.table.put(entry)
}

// eachStored yields every key that has state, or will have once the inbox is read.
func (v *keySurvey) eachStored(ctx context.Context, each func(spelling) error) error {
	stored := func(key []byte, deleted bool) error {
		name := key
		if mayBeRespelled(key) {
			name = v.rules.Key.Respell(key)
		}
		return each(spelling{key: key, name: name, deleted: deleted})
	}
	spans, err := v.Changelog(ctx)
	if err != nil {
		return err
	}
	for task := range v.journal.Homes {
		if v.journal.Clears(v.checkpoints[task]) {
			continue
		}
		err := v.readChangelog(ctx, task, spans[task], func(_ int64, entry, value []byte) error {
			if key := core.KeyIn(entry); key != nil {
				v.hasKeyState = true
				return stored(key, value == nil)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	err = kafka.ReadRanges(ctx, v.engine.plan.Cluster, v.ranges(v.rules.Inbox(), v.unreadInput), func(r *kgo.Record) error {
		if _, isStray := core.StrayOrigin(r.Value); isStray {
			return stored(r.Key, false)
		}
		return nil
	})
	if err != nil || !v.needsInput() {
		return err
	}
	v.log.Info("reading the sources to learn how the stored keys are spelled")
	return v.eachInput(ctx, v.readInput, each)
}

// mayBeRespelled spares plain text and whole numbers a parse.
func mayBeRespelled(key []byte) bool {
	return len(key) > 0 && bytes.ContainsAny(key[:1], "{[-0123456789") && (len(key) > 20 || len(bytes.Trim(key, "0123456789")) > 0)
}

// needsInput reports that the changelog does not tell all. A dedupe id does not name its key, which need
// not have any other state. And in a key such as a-1.0, nothing shows that 1.0 was a number.
func (v *keySurvey) needsInput() bool {
	dedupes := v.rules.Steps.Any(core.Effects.DropsRepeats)
	return v.hidden && v.hasKeyState || dedupes && v.rules.InArrivalOrder() && (v.respelled || v.reordered)
}

// eachInput yields the keys of some of the sources' records.
func (v *keySurvey) eachInput(ctx context.Context, part inputPart, each func(spelling) error) error {
	var ranges []kafka.Range
	for _, source := range v.plan.Sources {
		ranges = append(ranges, v.ranges(source, part)...)
	}
	var scope expression.Scope
	var fetched record.Record
	return kafka.ReadRanges(ctx, v.engine.plan.Cluster, ranges, func(r *kgo.Record) error {
		View(&fetched, r)
		scope.Reset(&fetched)
		key, keyErr := v.rules.Key.Text(&scope)
		name, nameErr := v.rules.Key.Name(&scope)
		if keyErr != nil || nameErr != nil || len(key) == 0 || max(len(key), len(name)) > core.MaxKeyBytes {
			return nil // it has no key
		}
		return each(spelling{key: key, name: name, isText: v.rules.Key.GivesText(&scope), unrelated: v.rules.NeedsAlias(&fetched, key, name)})
	})
}

// inputPart picks offsets of a partition, given the one that the stage began at and the one that it reads next.
type inputPart func(began, next, end int64) (from, to int64)

func (*keySurvey) newestInput(_, _, end int64) (from, to int64)    { return end - spellingSample, end }
func (*keySurvey) unreadInput(_, next, end int64) (from, to int64) { return next, end }
func (*keySurvey) readInput(began, next, _ int64) (from, to int64) { return began, next }

func (v *keySurvey) ranges(topic string, part inputPart) (ranges []kafka.Range) {
	log := v.logs[topic]
	for task := range int32(len(log.Ends)) {
		began, _ := v.journal.Next(nil, topic, log, task)
		next, _ := v.journal.Next(v.checkpoints[task], topic, log, task)
		for _, span := range v.journal.readOf(topic, log.ID, task) { // what a reset kept the state of
			began, next = min(began, span.From), max(next, span.To)
		}
		from, to := part(began, next, log.Ends[task])
		ranges = append(ranges, kafka.Range{Topic: topic, Partition: task, From: max(from, log.Starts[task]), To: min(to, log.Ends[task])})
	}
	return ranges
}

// publish writes the table to the journal, and says in found where it is.
func (v *keySurvey) publish(ctx context.Context, found *spellingsRecord) (err error) {
	journal := v.rules.Journal()
	if found.From, err = listOffset(ctx, v.engine.client, journal, 0, logEnd); err != nil {
		return err
	}
	for _, space := range []byte{jsonName, textName} {
		for entries := v.table.page([]byte{space}); len(entries) > 0; entries = v.table.page(append(entries[len(entries)-1].Name, 0)) {
			if err := writeJournal(ctx, v.engine.plan.Cluster, journal, v.id, entries); err != nil {
				return err
			}
			found.Count += int64(len(entries))
			found.Merged = found.Merged || slices.ContainsFunc(entries, func(e spellingEntry) bool { return len(splitKeys(e.Keys)) > 1 })
		}
	}
	found.Key = v.id
	found.To, err = listOffset(ctx, v.engine.client, journal, 0, logEnd)
	return errors.Join(err, v.table.store.Err())
}

// page returns a journal record's worth of entries, from a name on and within its space.
func (t *spellingTable) page(from []byte) (entries []spellingEntry) {
	size := 0
	t.store.Scan(from, nil, func(name, keys []byte) bool {
		entries, size = append(entries, spellingEntry{bytes.Clone(name), bytes.Clone(keys)}), size+len(name)+len(keys)+24
		return size < spellingsPerRecord
	})
	return entries
}
