package txn

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/connection"
	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/partition"
	"github.com/eosproc/eosproc/processor/core"
)

// format is the version of the journal, the checkpoint, the inbox and the processor's entries.
const format = 2

const agreementKey = "agreement"

// agreement is what all of a stage's tasks must see alike. Each is a record of the journal. The first of
// a generation wins; later ones can only add sources and sinks to it.
type agreement struct {
	Format int `json:"format"`
	// Generation is zero at first, and the time of the last reset after one.
	Generation int64 `json:"generation"`
	// Cleared is the last generation that began with no state.
	Cleared int64 `json:"cleared,omitempty"`

	Homes     int32   `json:"homes"`
	Meaning   meaning `json:"meaning"`
	Changelog TopicID `json:"changelog"`

	// Starts holds, for each input topic, the offset where each partition is first read.
	Starts map[string][]int64 `json:"starts"`
	Sinks  map[string]int32   `json:"sinks"` // partition counts
	// Widths holds, for each source, the partition count that placed its oldest records.
	Widths map[string]int32 `json:"widths,omitempty"`
	// Regrown is set if a source's records were placed by more than two partition counts.
	Regrown bool `json:"regrown,omitempty"`

	// Read is what the stage had read before a reset that kept its state.
	Read []readSpan `json:"read,omitempty"`
	// Done is the records that had their turn before the state was last cleared.
	Done     []readSpan   `json:"done,omitempty"`
	Withheld *withholding `json:"withheld,omitempty"`

	history history // filled in by readAgreement
}

// meaning is the part of a topology without which its state would be misread.
type meaning struct {
	Partitioner partition.Hash `json:"partitioner"`
	Key         string         `json:"key"`
	Order       string         `json:"order"`
	Identity    string         `json:"identity,omitempty"`
}

func meaningOf(rules *core.Rules) meaning {
	m := meaning{Partitioner: cmp.Or(rules.Partitioner, partition.Murmur2), Key: "key", Order: "arrival"}
	if rules.Key != nil {
		m.Key = recorded("", rules.Key)
	}
	switch order := rules.Order; {
	case order.Sequence != nil:
		m.Order = recorded("sequence ", order.Sequence)
	case order.Latest != nil:
		m.Order = recorded("latest ", order.Latest)
	}
	if rules.Order.Identity != nil {
		m.Identity = recorded("", rules.Order.Identity)
	}
	return m
}

func (m meaning) mustBe(stored meaning) error {
	if bothLatest(m, stored) {
		m.Order = stored.Order
	}
	for _, part := range [][3]string{
		{"key", stored.Key, m.Key},
		{"order rule", stored.Order, m.Order},
		{"order.identity", cmp.Or(stored.Identity, "value"), cmp.Or(m.Identity, "value")},
		{"source.partitioner", string(stored.Partitioner), string(m.Partitioner)},
	} {
		if digestOf(part[1]) != digestOf(part[2]) {
			return fatalf("the %s %s. "+
				"Change it back, give the stage a new name, or start over with `eosproc reset --clear-state`", part[0], describeChange(part[1], part[2]))
		}
	}
	return nil
}

// merge folds the journal's next record into a, which may be nil.
func (a *agreement) merge(next *agreement) *agreement {
	if a == nil || next.Generation > a.Generation {
		return next
	}
	if next.Generation == a.Generation {
		addMissing(a.Starts, next.Starts)
		addMissing(a.Sinks, next.Sinks)
		addMissing(a.Widths, next.Widths)
		a.Regrown = a.Regrown || next.Regrown
	}
	return a
}

func addMissing[V any](into, from map[string]V) {
	for name, value := range from {
		if _, has := into[name]; !has {
			into[name] = value
		}
	}
}

// readAgreement returns nil if the journal has none. It reads uncommitted: agreements are written outside
// transactions, and a dead instance's open one, with an audit record in it, must not delay a start.
func readAgreement(ctx context.Context, cluster connection.Cluster, journal string) (agreed *agreement, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	client, err := newPartitionReader(cluster, journal, 0, kgo.NewOffset().AtStart(), kgo.FetchIsolationLevel(kgo.ReadUncommitted()))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	start, startErr := listOffset(ctx, client, journal, 0, logStart)
	end, endErr := listOffset(ctx, client, journal, 0, logEnd)
	if err := cmp.Or(startErr, endErr); err != nil || start == end {
		return nil, err
	}
	var past history
	err = readThrough(ctx, client, end-1, func(r *kgo.Record) (err error) {
		if r.Attrs.IsControl() {
			return nil
		}
		if agreed, err = agreed.after(r.Key, r.Value, &past); err != nil {
			return fatalf("%s at offset %d: %w", journal, r.Offset, err)
		}
		return nil
	})
	if agreed != nil {
		agreed.history = past
	}
	return agreed, err
}

// after returns the agreement after one more journal record, and adds to past what outlasts resets.
func (a *agreement) after(key, value []byte, past *history) (*agreement, error) {
	if string(key) != agreementKey {
		return a, past.note(string(key), value)
	}
	next, err := decodeAgreement(value)
	if err != nil {
		return nil, err
	}
	past.noteAgreement(next)
	return a.merge(next), nil
}

var errForeignRecord = errors.New("the record was not written by eosproc")

func decodeAgreement(encoded []byte) (*agreement, error) {
	a := &agreement{Starts: map[string][]int64{}, Sinks: map[string]int32{}, Widths: map[string]int32{}}
	if err := decodeVersioned(encoded, a); err != nil {
		return nil, err
	}
	if a.Homes < 1 || a.Homes > MaxTasks || a.Starts == nil || a.Sinks == nil || a.Widths == nil {
		return nil, errForeignRecord
	}
	for _, partitions := range a.Sinks {
		if partitions < 1 {
			return nil, errForeignRecord
		}
	}
	return a, nil
}

// decodeVersioned reads JSON that has a format number, unless that is a later release's.
func decodeVersioned(encoded []byte, into any) error {
	var version struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(encoded, &version); err != nil {
		return err
	}
	if version.Format > format {
		return fmt.Errorf("it has format %d, and this release reads up to %d: run a newer eosproc", version.Format, format)
	}
	return json.Unmarshal(encoded, into)
}

// writeJournal adds a record as JSON, outside any transaction.
func writeJournal(ctx context.Context, cluster connection.Cluster, journal, key string, content any) error {
	value, err := json.Marshal(content)
	if err != nil {
		return err
	}
	client, err := kgo.NewClient(append(kafka.Options(cluster),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.UnknownTopicRetries(50))...)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	written := make(chan error, 1)
	client.Produce(ctx, &kgo.Record{Topic: journal, Key: []byte(key), Value: value}, func(_ *kgo.Record, err error) { written <- err })
	select {
	case err = <-written:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("writing to %s: %w", journal, err)
	}
	return nil
}
