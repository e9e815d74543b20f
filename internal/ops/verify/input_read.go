package verify

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/route"
	"github.com/eosproc/eosproc/txn/topics"
)

// inputReader sorts the input into the temporary files. It is the only phase that sees each partition in the
// order of its offsets, so it also notes what follows from that order.
type inputReader struct {
	*verification
	// counts holds the number of records that were found for each task.
	counts []int64
	times  map[lane]*partitionTimes
	// rows leads from a Kafka key to the stage's key of its last record, where the one does not imply the other.
	rows map[row][]byte

	// These are reused for each record.
	record record.Record
	scope  expression.Scope
}

type lane struct {
	topic     string
	partition int32
}

type row struct {
	partition int32
	kafkaKey  string
}

func newInputReader(v *verification) *inputReader {
	v.growths = findGrowths(v)
	return &inputReader{verification: v, counts: make([]int64, len(v.cut.tasks)), times: map[lane]*partitionTimes{}, rows: map[row][]byte{}}
}

func (in *inputReader) read(ctx context.Context) error {
	// These are listed anew, as the stage may have read past the ends that the cut has noted.
	logs, err := topics.InputLogs(ctx, in.stage)
	if err != nil {
		return err
	}
	var ranges []offsets.Range
	for _, source := range in.stage.Sources {
		starts, ends := in.cut.logs[source].Starts, logs[source].Ends
		for p := range int32(min(len(starts), len(ends), len(in.cut.tasks))) {
			if next, recreated := in.cut.next(source, p); !recreated {
				read := offsets.Range{Topic: source, Partition: p, From: in.cut.first(source, p), To: next}
				ranges = append(ranges, read.Between(starts[p], ends[p]))
			}
		}
	}
	if err := in.readRanges(ctx, "input", ranges, in.see); err != nil {
		return err
	}
	return in.checkCounts(ctx)
}

func (in *inputReader) see(fetched *kgo.Record) error {
	r := &in.record
	kafka.View(r, fetched)
	in.report.Fates.Read++
	in.counts[r.Partition]++
	in.growths[r.Topic].see(r)
	in.followRow(r)
	if _, hasHistory := in.history.ofRecord[originOf(r)]; hasHistory {
		in.history.update(originOf(r), func(h *recordHistory) { h.inSource = true })
	}
	key := in.keyOf(r)
	if key == nil { // Records with no key must not all fall into one part.
		key = fmt.Append(nil, r.Offset)
	}
	timing := in.timingOf(r, fetched)
	in.inputs.add(key, func(dst []byte) []byte { return timing.append(r.Append(dst)) })
	return in.inputs.err
}

// keyOf returns nil for a record that has no key for the stage.
func (in *inputReader) keyOf(r *record.Record) []byte {
	in.scope.Reset(r)
	key, err := in.rules.KeyOf(&in.scope)
	if err != nil {
		return nil
	}
	return key
}

// followRow is for a stage whose key is in the value, which a tombstone lacks. It notes the key of each row,
// and gives a tombstone a Kafka key that leads to its row's key.
func (in *inputReader) followRow(r *record.Record) {
	if !in.keyIsInValue() || !in.takesTombstones() {
		return
	}
	at := row{r.Partition, string(r.Key)}
	if r.Value == nil {
		if key, known := in.rows[at]; known {
			r.Key = key
		}
		return
	}
	tombstone := *r
	tombstone.Value = nil
	switch key := in.keyOf(r); {
	case key == nil || r.Key == nil:
	case bytes.Equal(key, in.keyOf(&tombstone)):
		delete(in.rows, at)
	default:
		in.rows[at] = bytes.Clone(key)
	}
}

func (v *verification) keyIsInValue() bool { return v.rules.Key.Reads().Value.Any() }

func (v *verification) takesTombstones() bool {
	return v.rules.Tombstones == route.PassTombstones || v.rules.Tombstones == route.ProcessTombstones
}

// checkCounts compares the records that were found with those that each task says it has read.
func (in *inputReader) checkCounts(ctx context.Context) error {
	if in.cut.keptStateThroughReset() {
		in.unseen = whyReset
		in.report.limit("the stage was reset and kept its state, so its totals and its keys' state include records from before")
		return nil
	}
	logs, err := topics.InputLogs(ctx, in.stage) // Retention may have been at work meanwhile.
	if err != nil {
		return err
	}
	var removed int64
	for number, t := range in.cut.tasks {
		switch found, read := in.counts[number], t.totals().Read; {
		case found == read:
		case found < read && in.mayHaveLost(logs, int32(number)):
			removed += read - found
		default:
			in.report.flagTotals("task %d has read %d records by its checkpoint, but its sources hold %d up to there", number, read, found)
		}
	}
	if removed > 0 {
		in.unseen = whyRemoved
		in.report.limit("retention, compaction or a deletion has removed input that the stage read").Records = removed
	}
	return nil
}

// mayHaveLost reports that some source, of today or of the past, may no longer give all that a task read from it.
func (in *inputReader) mayHaveLost(logs map[string]topics.Log, task int32) bool {
	for source := range in.cut.agreed.Starts {
		log, exists := logs[source]
		_, recreated := in.cut.next(source, task)
		trimmed := int(task) < len(log.Starts) && log.Starts[task] > 0
		if source != in.rules.Inbox() && (!exists || !slices.Contains(in.stage.Sources, source) || recreated || log.Compacted || trimmed) {
			return true
		}
	}
	return false
}
