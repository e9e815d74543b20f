package verify

import (
	"encoding/binary"

	"github.com/eosproc/eosproc/internal/ops/table"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/batch"
	"github.com/eosproc/eosproc/processor/stored"
)

// tables hold what may exist for every key or record, such as a dead letter, and so may not fit in memory.
// The phases look these up by different keys, which a spill cannot do.
type tables struct {
	kept *table.Kept
	// travelling holds, for each stray on its way home, the last attempt at a cut that found it so.
	travelling *table.Table[int64]
	letters    *table.Table[letter]
	ofKey      *table.Table[keyHistory]
	ofRecord   *table.Table[recordHistory]
	// rows leads from a partition and a Kafka key to the stage's key of its last record, where the one does not imply the other.
	rows *table.Table[string]
}

func newTables(store batch.Store) tables {
	in := &table.Tables{Store: store}
	return tables{
		kept:       table.NewKept(in),
		travelling: table.NewTable(in, func(n int64, dst []byte) []byte { return appendNumbers(dst, n) }, (*record.Reader).Varint),
		letters:    table.NewTable(in, letter.append, readLetter),
		ofKey:      table.NewTable(in, keyHistory.append, readKeyHistory),
		ofRecord:   table.NewTable(in, recordHistory.append, readRecordHistory),
		rows: table.NewTable(in, func(key string, dst []byte) []byte { return record.AppendString(dst, key) },
			func(r *record.Reader) string { return string(r.Bytes()) }),
	}
}

func (t tables) historyOfKey(key []byte) keyHistory {
	h, _ := t.ofKey.Get(key)
	return h
}

func (t tables) updateRecord(origin stored.Origin, change func(*recordHistory)) {
	t.ofRecord.Update(originKey(origin), change)
}

func (h keyHistory) append(dst []byte) []byte {
	return appendFlags(dst, h.positionCleared, h.gapSkipped, h.corrected, h.hidden)
}

func readKeyHistory(r *record.Reader) (h keyHistory) {
	readFlags(r, &h.positionCleared, &h.gapSkipped, &h.corrected, &h.hidden)
	return h
}

func (h recordHistory) append(dst []byte) []byte {
	dst = appendFlags(record.AppendString(dst, h.key), h.inSource, h.held, h.corrected, h.rerouted, h.last != nil)
	if h.last == nil {
		return dst
	}
	return h.last.append(dst)
}

func readRecordHistory(r *record.Reader) recordHistory {
	h, hasLetter := recordHistory{key: string(r.Bytes())}, false
	if readFlags(r, &h.inSource, &h.held, &h.corrected, &h.rerouted, &hasLetter); hasLetter {
		h.last = new(readLetter(r))
	}
	return h
}

func (l letter) append(dst []byte) []byte {
	dst = record.AppendString(record.AppendString(table.AppendOrigin(dst, l.origin), l.key), string(l.reason))
	return appendFlags(appendNumbers(dst, int64(l.id.Task), l.id.Serial), l.published, l.bodiless, l.open, l.retried, l.corrected)
}

func readLetter(r *record.Reader) letter {
	l := letter{origin: table.ReadOrigin(r), key: string(r.Bytes()), reason: stored.Reason(r.Bytes())}
	l.id = stored.LetterID{Task: int32(r.Varint()), Serial: r.Varint()}
	readFlags(r, &l.published, &l.bodiless, &l.open, &l.retried, &l.corrected)
	return l
}

// numbered returns a table's key that sorts by two numbers. Phases mostly meet such keys in that sequence, and the
// store then reads each block of its files once.
func numbered(first int32, second int64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(make([]byte, 0, 32), uint32(first)), uint64(second))
}

func letterKey(id stored.LetterID) []byte { return numbered(id.Task, id.Serial) }

func originKey(o stored.Origin) []byte { return append(numbered(o.Partition, o.Offset), o.Topic...) }

// appendFlags and readFlags keep some booleans in one number.
func appendFlags(dst []byte, flags ...bool) []byte {
	var bits int64
	for i, flag := range flags {
		bits |= oneIf(flag) << i
	}
	return appendNumbers(dst, bits)
}

func readFlags(r *record.Reader, flags ...*bool) {
	bits := r.Varint()
	for i, flag := range flags {
		*flag = bits>>i&1 == 1
	}
}
