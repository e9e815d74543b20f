// Package demo shows the promise at work: shuffled events go in, a worker is killed, and the committed
// output is checked against what was sent.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc"
	"github.com/eosproc/eosproc/internal/connection"
	"github.com/eosproc/eosproc/internal/embedded"
	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/test/kit/orders"
	"github.com/eosproc/eosproc/topology"
	"github.com/eosproc/eosproc/topology/plan"
)

const (
	partitions  = 4
	totalEvents = 100_000
	perSecond   = 40_000
	patience    = time.Minute // for any one wait, on a very busy machine
)

// Options change how the demo ends.
type Options struct {
	Stay bool   // go on, with a steady load and some stuck keys, until the context ends
	HTTP string // with Stay, where the worker listens; empty for the example's address
}

// demo is the stage on which the story plays.
type demo struct {
	narrator
	options Options
	dir     string
	plan    *plan.Plan
	cluster connection.Cluster
	stage   *plan.Stage
	admin   *kadm.Client
	worker  *worker
}

// Run tells the story on out. It fails if the output is wrong, and leaves no process or file behind.
func Run(ctx context.Context, out io.Writer, options Options) error {
	dir, err := os.MkdirTemp("", "eosproc-demo-")
	if err != nil {
		return fmt.Errorf("make a temporary folder: %w", err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	broker, err := embedded.Start(embedded.Options{})
	if err != nil {
		return err
	}
	defer broker.Close()
	d := &demo{narrator: narrator{out, time.Now()}, options: options, dir: dir}
	if err := d.loadExample(broker.Addr()); err != nil {
		return err
	}
	client, err := kafka.Connect(ctx, d.cluster)
	if err != nil {
		return err
	}
	defer client.Close()
	d.admin = kadm.NewClient(client)
	return d.play(ctx)
}

func (d *demo) topologyFile() string { return filepath.Join(d.dir, "topology.yaml") }

var brokersVariable = regexp.MustCompile(`\$\{KAFKA_BROKERS.*?\}`)

// loadExample writes the broker's address into the file, so that no variable of the user's can send the
// demo's commands to a real cluster.
func (d *demo) loadExample(brokers string) error {
	if err := os.WriteFile(d.topologyFile(), brokersVariable.ReplaceAllLiteral(eosproc.ExampleTopology, []byte(brokers)), 0o600); err != nil {
		return fmt.Errorf("write the example topology: %w", err)
	}
	p, err := topology.Load(d.topologyFile(), topology.Options{})
	if err != nil {
		return err
	}
	d.plan, d.cluster, d.stage = p, p.Cluster, p.Stages[0]
	return nil
}

func (d *demo) play(ctx context.Context) error {
	generator, err := orders.New(orders.Options{Events: totalEvents, OutOfOrder: 0.1, Duplicated: 0.02, Seed: uint64(time.Now().UnixNano())})
	if err != nil {
		return err
	}
	var events []orders.Event
	for e, ok := generator.Next(); ok; e, ok = generator.Next() {
		events = append(events, e)
	}
	writer, err := d.newWriter(ctx)
	if err != nil {
		return err
	}
	d.step("Started an embedded broker on %s, standing in for Kafka.", d.cluster.Brokers[0])
	err = d.startWorker()
	if err == nil {
		defer func() { d.worker.kill() }()
		d.step("Started a worker (pid %d) on the example topology.", d.worker.process.Pid)
		d.input(d.stage.Sources[0], generator.Counts(), events)
		err = d.flowThroughCrash(ctx, writer, events)
	}
	if _, closeErr := writer.Close(); cmp.Or(err, closeErr) != nil {
		return cmp.Or(err, closeErr)
	}
	if err := d.audit(ctx, generator, exhibit(events)); err != nil || !d.options.Stay {
		return err
	}
	return d.stay(ctx)
}

func (d *demo) newWriter(ctx context.Context) (*kafka.Writer, error) {
	return kafka.NewWriter(ctx, d.cluster,
		kafka.Destination{Topic: d.stage.Sources[0], Partitioner: d.stage.Rules.Partitioner, CreateWith: partitions})
}

func (d *demo) startWorker() error {
	address := "off"
	if d.options.Stay {
		address = d.options.HTTP
	}
	w, err := startWorker(d.topologyFile(), filepath.Join(d.dir, "state"), address)
	if err == nil {
		d.worker = w
	}
	return err
}

// flowThroughCrash sends the events in three parts. The worker is killed as the second part ends, once
// it has committed the first, so the crash falls in mid-flow however slow the machine is.
func (d *demo) flowThroughCrash(ctx context.Context, writer *kafka.Writer, events []orders.Event) error {
	third := len(events) / 3
	if err := send(ctx, writer, events[:third]); err != nil {
		return err
	}
	if err := d.awaitOffsets(ctx, third); err != nil {
		return err
	}
	if err := send(ctx, writer, events[third:2*third]); err != nil {
		return err
	}
	d.worker.kill()
	d.step("Killed the worker with SIGKILL: %d records were sent, and it had committed %d.", 2*third, d.committed(ctx))
	if err := d.startWorker(); err != nil {
		return err
	}
	d.step("Started it again (pid %d). The events keep coming.", d.worker.process.Pid)
	return send(ctx, writer, events[2*third:])
}

func send(ctx context.Context, writer *kafka.Writer, events []orders.Event) error {
	const burst = perSecond / 100
	for i, e := range events {
		if i%burst == 0 {
			time.Sleep(burst * time.Second / perSecond)
		}
		if err := cmp.Or(ctx.Err(), writer.Write(&record.Record{Key: e.Key, Value: e.Value})); err != nil {
			return err
		}
	}
	return nil
}

// committed is the number of source records that the stage has committed, or zero if that is not known.
func (d *demo) committed(ctx context.Context) (records int64) {
	offsets, _ := d.admin.FetchOffsets(ctx, d.stage.Rules.ID)
	for _, offset := range offsets[d.stage.Sources[0]] {
		records += max(offset.At, 0)
	}
	return records
}

func (d *demo) awaitOffsets(ctx context.Context, records int) error {
	timeout := time.After(patience)
	for d.committed(ctx) < int64(records) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-d.worker.exited:
			return cmp.Or(ctx.Err(), d.worker.stoppedError())
		case <-timeout:
			d.worker.kill()
			return fmt.Errorf("the worker committed %d of %d records in %s; its last line was: %s",
				d.committed(ctx), records, patience, d.worker.lastWords())
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

// audit waits until all input is committed, and then checks the sink as any read_committed client would.
func (d *demo) audit(ctx context.Context, generator *orders.Generator, shown string) error {
	if err := d.awaitOffsets(ctx, totalEvents); err != nil {
		return err
	}
	sink := d.stage.Rules.Sinks[0].Topic
	// Held records may follow in a later transaction than the offsets, so a shortfall is read again.
	for deadline := time.Now().Add(5 * time.Second); ; {
		checker := orders.NewChecker(generator)
		var values [][]byte
		err := kafka.ReadCommitted(ctx, d.cluster, []string{sink}, false, func(r *kgo.Record) error {
			checker.Add(r.Key, r.Value)
			if string(r.Key) == shown {
				values = append(values, r.Value)
			}
			return nil
		})
		if err != nil {
			return err
		}
		report := checker.Report()
		if report.Lost > 0 && time.Now().Before(deadline) {
			continue
		}
		d.output(sink, shown, values, report)
		if !report.OK() {
			return errors.New("the demo's output is wrong: " + report.String())
		}
		return nil
	}
}
