// Package txntest gives the unit tests below txn a stage on an in-process broker.
package txntest

import (
	"cmp"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/processor/batch"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/state"
	"github.com/eosproc/eosproc/topology"
	"github.com/eosproc/eosproc/txn/link"
)

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Rig is the stage t.s, which copies the topic in to the topic out. Each of its topics exists with one partition.
type Rig struct {
	*link.Stage
	Broker *kfake.Cluster
	// Dir is an empty state folder.
	Dir *state.Dir

	t *testing.T
}

// New returns a rig that lasts until the test ends.
func New(t *testing.T, options ...kfake.Opt) *Rig {
	broker, err := kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.SeedTopics(1, "in", "out", "t.s.changelog", "t.s.inbox", "t.s.journal"))...)
	Must(t, err)
	t.Cleanup(broker.Close)
	const file = "{name: t, kafka: {brokers: '%s'}, stages: [{name: s, source: {topic: in}, sinks: [{topic: out}]}]}"
	p, err := topology.Parse("topology.yaml", fmt.Appendf(nil, file, broker.ListenAddrs()[0]), topology.Options{})
	Must(t, err)
	client, err := kafka.Connect(t.Context(), p.Cluster, kgo.ProducerLinger(0))
	Must(t, err)
	t.Cleanup(client.Close)
	log := slog.New(slog.DiscardHandler)
	dir, err := state.OpenDir(t.TempDir(), state.Options{Memory: 16 << 20, Logger: log})
	Must(t, err)
	t.Cleanup(func() { Must(t, dir.Close()) })
	return &Rig{Stage: link.New(client, p.Cluster, p.Stages[0], log), Broker: broker, Dir: dir, t: t}
}

// Write appends a record outside any transaction, and returns its offset.
func (r *Rig) Write(topic string, key, value []byte) int64 {
	r.t.Helper()
	written := &kgo.Record{Topic: topic, Key: key, Value: value}
	Must(r.t, r.Client.ProduceSync(r.t.Context(), written).FirstErr())
	return written.Offset
}

// Committed returns the keys of a topic's committed records.
func (r *Rig) Committed(topic string) (keys []string) {
	r.t.Helper()
	Must(r.t, kafka.ReadCommitted(r.t.Context(), r.Cluster, []string{topic}, false, func(read *kgo.Record) error {
		keys = append(keys, string(read.Key))
		return nil
	}))
	return keys
}

// DeleteBelow removes a topic's first records, as retention does.
func (r *Rig) DeleteBelow(topic string, offset int64) {
	r.t.Helper()
	var below kadm.Offsets
	below.AddOffset(topic, 0, offset, -1)
	deleted, err := r.Admin.DeleteRecords(r.t.Context(), below)
	Must(r.t, cmp.Or(err, deleted.Error()))
}

// EmptyStore returns a store that is ready for a task's first batch.
func (r *Rig) EmptyStore() *state.Store {
	r.t.Helper()
	store, err := r.Dir.Open(r.Rules.ID, 0, state.Identity{}, time.Hour)
	Must(r.t, err)
	Must(r.t, store.Restored(0))
	return store
}

// Processor returns the processor of a task. Task 0 is the only home, so any other forwards its records.
func (r *Rig) Processor(task int32, store batch.Store, outbox batch.Outbox) *core.Processor {
	layout := r.Rules.SingleTask(1 << 20)
	layout.Task = task
	p := core.New(r.Rules, layout, store, outbox, stored.Totals{})
	p.SetTime(time.Now())
	return p
}
