//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/test/chaos/ledger"
)

func runCampaign(ctx context.Context, o options) (result, error) {
	r, err := startRig(ctx, o, len(anyInstance))
	if err != nil {
		return nil, err
	}
	defer r.close()
	report := &report{Kafka: o.version, Seed: o.seed, Trends: newTrends()}
	report.FullDisk, _ = r.instances[mortals[0]].fullDisk()
	if err := r.storm(report); err != nil {
		return nil, err
	}
	// From here on a failure still leaves a report, which says what it cost.
	log.Print("draining")
	report.note(r.await("the stage to drain", func(ctx context.Context) error { return r.drained(ctx, report) }))
	for _, in := range r.instances {
		report.note(in.stop())
	}
	log.Print("checking the sinks")
	report.note(r.audit(report))
	report.Service = r.service.tally()
	report.judge()
	return report, nil
}

// storm runs the load and the faults.
func (r *rig) storm(report *report) error {
	start := time.Now()
	load, err := r.startLoad(float64(r.events)/r.duration.Seconds(), 100*time.Millisecond)
	if err != nil {
		return err
	}
	defer r.watch(report.Trends)()
	defer r.every(30*time.Second, func(ctx context.Context) {
		if lag, err := r.lag(ctx); err == nil {
			log.Printf("after %v: %d records acknowledged, lag %d", time.Since(start).Round(time.Second), load.acknowledged.Load(), lag)
		}
	})()
	report.Faults = r.runFaults()
	err = load.finish(r.events)
	report.Seconds, report.Events, report.DuplicatesSent = time.Since(start).Seconds(), load.arrivals.Events, load.arrivals.Duplicates
	return err
}

// drained checks that nothing is left to do, and that the stage's own counts explain every record.
func (r *rig) drained(ctx context.Context, report *report) (err error) {
	var all page
	for _, in := range r.instances {
		page, err := in.metrics(ctx)
		if err != nil {
			return err
		}
		all += page
	}
	fate := func(name string) int { return int(all.sum(`eosproc_lifetime_records{fate="` + name + `"`)) }
	report.Strays = fate("forwarded")
	if report.Lag, err = r.lag(ctx); err != nil {
		return err
	}
	if report.OpenTransactions, err = r.openTransactions(ctx); err != nil {
		return err
	}
	const format = "lag %d, %d open transactions, %d held, %d released, %d dropped as duplicates"
	got := fmt.Sprintf(format, report.Lag, report.OpenTransactions, int(all.sum("eosproc_held_records")), fate("released"), fate("duplicate"))
	if want := fmt.Sprintf(format, 0, 0, 0, report.Events, report.DuplicatesSent); got != want {
		return fmt.Errorf("%s; want %s", got, want)
	}
	return nil
}

// audit reads the sinks last of all, so that it judges what Kafka has kept through every fault.
func (r *rig) audit(report *report) error {
	for _, sink := range ledger.Sinks {
		checker := ledger.NewChecker(sink, report.Events)
		if err := r.readAll(sink.Topic, checker.See); err != nil {
			return err
		}
		report.Sinks = append(report.Sinks, checker.Verdict())
	}
	return r.readAll(deadLetters, func(_, _ []byte) { report.DeadLetters++ })
}

func (r *rig) newReader(topic string) (*kgo.Client, error) {
	return r.newClient(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
}

// readAll shows see a topic's committed records, up to its high watermarks.
func (r *rig) readAll(topic string, see func(key, value []byte)) error {
	unread := map[int32]int64{}
	err := r.await("the end of "+topic, func(ctx context.Context) error {
		ends, err := r.admin.ListEndOffsets(ctx, topic)
		ends.Each(func(end kadm.ListedOffset) {
			if end.Offset > 0 {
				unread[end.Partition] = end.Offset
			}
		})
		return cmp.Or(err, ends.Error())
	})
	reader, readerErr := r.newReader(topic)
	for err = cmp.Or(err, readerErr); err == nil && len(unread) > 0; {
		ctx, cancel := context.WithTimeout(r.ctx, patience)
		fetches := reader.PollFetches(ctx)
		cancel()
		for record := range fetches.RecordsAll() {
			if !record.Attrs.IsControl() {
				see(record.Key, record.Value)
			}
			if record.Offset+1 >= unread[record.Partition] {
				delete(unread, record.Partition)
			}
		}
		err = fetches.Err()
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", topic, err)
	}
	return nil
}
