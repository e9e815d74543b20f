package kafka

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/connection"
	"github.com/eosproc/eosproc/internal/partition"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/test/kit/apache"
)

// bed is one test's own topic of three partitions.
type bed struct {
	*testing.T
	cluster connection.Cluster
	topic   string
}

func TestRecords(t *testing.T) {
	cluster := connection.Cluster{Brokers: startBrokers(t).addrs[apache.Plain]}
	for name, test := range map[string]func(bed){
		"empty":        func(b bed) { b.expect() },
		"aborted":      endsInAbortedData,
		"open":         endsInOpenTransaction,
		"trimmed":      startsAfterDeletedRecords,
		"later":        leavesOutLaterRecords,
		"followed":     followsLaterRecords,
		"missing":      missingTopicIsNamed,
		"partitioned":  writerPartitionsByItsHash,
		"at-the-limit": writerSendsWhateverFits,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := bed{t, cluster, name}
			must(kadm.NewClient(b.client()).CreateTopic(t.Context(), 3, 1, nil, name))
			test(b)
		})
	}
}

func (b bed) client(opts ...kgo.Opt) *kgo.Client {
	opts = append(opts, kgo.DefaultProduceTopic(b.topic), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	client := must(Connect(b.Context(), b.cluster, opts...))
	b.Cleanup(client.Close)
	return client
}

// begin writes value to partition 0 in a new transaction, which end ends.
func (b bed) begin(value string) (end func(kgo.TransactionEndTry)) {
	client := b.client(kgo.TransactionalID(b.topic+value), kgo.TransactionTimeout(10*time.Minute))
	must(0, client.BeginTransaction())
	must(client.ProduceSync(b.Context(), kgo.StringRecord(value)).First())
	return func(how kgo.TransactionEndTry) { must(0, client.EndTransaction(b.Context(), how)) }
}

func (b bed) read(follow bool, each func(*kgo.Record) error) error {
	ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
	defer cancel()
	return ReadCommitted(ctx, b.cluster, []string{b.topic}, follow, each)
}

func (b bed) expect(want ...string) {
	b.Helper()
	var got []string
	err := b.read(false, func(r *kgo.Record) error { got = append(got, string(r.Value)); return nil })
	if err != nil || !slices.Equal(got, want) {
		b.Errorf("read %q, %v; want %q", got, err, want)
	}
}

func endsInAbortedData(b bed) {
	b.begin("kept")(kgo.TryCommit)
	b.expect("kept")
	b.begin("aborted")(kgo.TryAbort)
	b.expect("kept")
}

// The last stable offset is just past an aborted record here, and that one's marker is beyond it.
func endsInOpenTransaction(b bed) {
	b.begin("kept")(kgo.TryCommit)
	endAborted, endOpen := b.begin("aborted"), b.begin("open")
	endAborted(kgo.TryAbort)
	b.expect("kept")
	endOpen(kgo.TryCommit)
	b.expect("kept", "open")
}

func startsAfterDeletedRecords(b bed) {
	client := b.client()
	must(client.ProduceSync(b.Context(), kgo.StringRecord("deleted")).First())
	var offsets kadm.Offsets
	offsets.AddOffset(b.topic, 0, 1, -1)
	must(kadm.NewClient(client).DeleteRecords(b.Context(), offsets))
	b.expect()
	b.begin("kept")(kgo.TryCommit)
	b.expect("kept")
}

func leavesOutLaterRecords(b bed) {
	b.begin("first")(kgo.TryCommit)
	seen := 0
	err := b.read(false, func(*kgo.Record) error {
		seen++
		b.begin(fmt.Sprint("later", seen))(kgo.TryCommit)
		return nil
	})
	if err != nil || seen != 1 {
		b.Errorf("%d records, %v", seen, err)
	}
}

func followsLaterRecords(b bed) {
	b.begin("first")(kgo.TryCommit)
	found := errors.New("found")
	err := b.read(true, func(r *kgo.Record) error {
		if string(r.Value) == "later" {
			return found
		}
		b.begin("later")(kgo.TryCommit)
		return nil
	})
	if !errors.Is(err, found) {
		b.Error(err)
	}
}

func missingTopicIsNamed(b bed) {
	b.topic = "nowhere"
	_, writeErr := NewWriter(b.Context(), b.cluster, Destination{Topic: b.topic})
	for _, err := range []error{b.read(false, nil), b.read(true, nil), writeErr} {
		if err == nil || !strings.Contains(err.Error(), `topic "nowhere" does not exist`) {
			b.Error(err)
		}
	}
}

func writerPartitionsByItsHash(b bed) {
	b.topic += "-new"
	w := must(NewWriter(b.Context(), b.cluster, Destination{Topic: b.topic, Partitioner: partition.CRC32, CreateWith: 5}))
	for i := range 50 {
		must(0, w.Write(&record.Record{Key: fmt.Append(nil, i)}))
	}
	sent, right := must(w.Close()), 0
	must(0, b.read(false, func(r *kgo.Record) error {
		if r.Partition == partition.CRC32.Of(r.Key, 5) {
			right++
		}
		return nil
	}))
	if sent != 50 || right != 50 || !w.Created {
		b.Errorf("sent %d, %d in the right partition, created %t", sent, right, w.Created)
	}
}

func writerSendsWhateverFits(b bed) {
	w := must(NewWriter(b.Context(), b.cluster, Destination{Topic: b.topic}))
	r := record.Record{Value: make([]byte, defaultTopicLimit)}
	_, _ = rand.Read(r.Value)
	if err := w.Write(&r); err == nil || !strings.Contains(err.Error(), "max.message.bytes") {
		b.Error(err)
	}
	for w.Fits(&r) != nil {
		r.Value = r.Value[1:]
	}
	must(0, w.Write(&r))
	if sent, err := w.Close(); sent != 1 || err != nil {
		b.Errorf("%d bytes: sent %d, %v", len(r.Value), sent, err)
	}
}
