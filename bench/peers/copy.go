package peers

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/bench"
	"github.com/eosproc/eosproc/internal/kafka"
)

// CopyCommand is the first argument with which Ceiling and AtLeastOnce start the current executable
// again. Its main must then pass the other arguments to RunCopy.
const CopyCommand = "copy"

const (
	transactional = "transactional"
	atLeastOnce   = "at-least-once"

	// commitEvery is the same as for the other peers.
	commitEvery = time.Second
	// A poll of fewer records than this means that the copy has caught up, and should not linger.
	caughtUp = 1000
)

// Ceiling is the least that any exactly-once processor with state in Kafka must do: a transactional copy,
// with one small changelog record for each input. It parses nothing and keeps nothing.
func Ceiling() bench.System { return copySystem(transactional) }

// AtLeastOnce is a plain copy, with no transactions and no changelog.
func AtLeastOnce() bench.System { return copySystem(atLeastOnce) }

func copySystem(mode string) bench.System {
	return func(_ context.Context, site bench.Site) (bench.Job, error) {
		self, err := os.Executable()
		return bench.Job{
			Sinks: []bench.Sink{{Topic: output(site), Copy: true}},
			Command: func(string) *exec.Cmd {
				return exec.Command(self, CopyCommand, mode, strings.Join(site.Brokers, ","), site.Name, site.Input, output(site))
			},
		}, err
	}
}

// RunCopy copies until ctx ends.
func RunCopy(ctx context.Context, args []string) error {
	if len(args) != 5 {
		return fmt.Errorf("usage: %s %s|%s BROKERS GROUP INPUT OUTPUT", CopyCommand, transactional, atLeastOnce)
	}
	debug.SetGCPercent(400)
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	c := copier{group: args[2], input: args[3], output: args[4], done: func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err) // A commit does not notice a failed write by itself.
		}
	}}
	opts := []kgo.Opt{
		kgo.SeedBrokers(strings.Split(args[1], ",")...),
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.ConsumerGroup(c.group),
		kgo.ConsumeTopics(c.input),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxBytes(2 << 20),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kafka.Snappy(),
		kgo.ProducerLinger(50 * time.Millisecond),
		kgo.MaxBufferedRecords(300_000),
	}
	run := c.plain
	if args[0] == transactional {
		run = c.inTransactions
	}
	if err := run(ctx, opts); ctx.Err() == nil {
		return err
	}
	if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
		return cause
	}
	return nil
}

type copier struct {
	group, input, output string
	// changelog is empty for a copy that writes none.
	changelog string
	done      func(*kgo.Record, error)
}

// forward produces what one poll gives, reusing the fetched records.
func (c copier) forward(ctx context.Context, client *kgo.Client, fetches kgo.Fetches) {
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		if c.changelog != "" {
			const valueSize = 8
			changes, values := make([]kgo.Record, len(p.Records)), make([]byte, 0, valueSize*len(p.Records))
			for i, r := range p.Records {
				values = binary.BigEndian.AppendUint64(values, uint64(r.Offset))
				changes[i] = kgo.Record{Topic: c.changelog, Partition: r.Partition, Key: r.Key, Value: values[i*valueSize:], Timestamp: r.Timestamp}
				client.Produce(ctx, &changes[i], c.done)
			}
		}
		for _, r := range p.Records {
			r.Topic = c.output
			client.Produce(ctx, r, c.done)
		}
	})
}

func (c copier) plain(ctx context.Context, opts []kgo.Opt) error {
	client, err := kgo.NewClient(append(opts, kgo.DisableAutoCommit())...)
	if err != nil {
		return err
	}
	defer client.Close()
	for committed := time.Now(); ; {
		fetches := client.PollFetches(ctx)
		c.forward(ctx, client, fetches)
		err, due := fetches.Err(), time.Since(committed) >= commitEvery
		if err == nil && (due || fetches.NumRecords() < caughtUp) {
			err = client.Flush(ctx)
		}
		if err != nil {
			return err
		}
		if due {
			if err := client.CommitUncommittedOffsets(ctx); err != nil {
				return err
			}
			committed = time.Now()
		}
	}
}

func (c copier) inTransactions(ctx context.Context, opts []kgo.Opt) error {
	session, err := kgo.NewGroupTransactSession(append(opts, kgo.TransactionalID(c.group))...)
	if err != nil {
		return err
	}
	defer session.Close()
	c.changelog = c.group + ".changelog"
	if err := c.createChangelog(ctx, kadm.NewClient(session.Client())); err != nil {
		return err
	}
	for {
		if err := session.Begin(); err != nil {
			return err
		}
		batch, cancel := context.WithTimeout(ctx, commitEvery)
		for batch.Err() == nil && err == nil {
			fetches := session.PollFetches(batch)
			c.forward(ctx, session.Client(), fetches)
			if batch.Err() == nil {
				err = fetches.Err()
			}
		}
		cancel()
		if err := errors.Join(err, session.Client().Flush(ctx), ctx.Err()); err != nil {
			return err
		}
		if _, err := session.End(ctx, kgo.TryCommit); err != nil {
			return err
		}
	}
}

func (c copier) createChangelog(ctx context.Context, admin *kadm.Client) error {
	topics, err := admin.ListTopics(ctx, c.input)
	if err != nil {
		return err
	}
	compact := map[string]*string{"cleanup.policy": kadm.StringPtr("compact")}
	_, err = admin.CreateTopic(ctx, int32(len(topics[c.input].Partitions)), -1, compact, c.changelog)
	return err
}
