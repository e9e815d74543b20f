package bench

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
)

// audit reads a run's sinks as a read_committed consumer would, and checks what it reads.
type audit struct {
	*Harness
	sinks []*sinkCheck
	// observe, if set, gets the records of the first sink and the moment at which they were seen.
	observe func([]*kgo.Record, time.Time)

	consumer *kgo.Client // nil until the first read, so that it fetches nothing while a run is timed
}

func newAudit(h *Harness, input *Input, sinks []Sink) *audit {
	a := &audit{Harness: h}
	for _, sink := range sinks {
		a.sinks = append(a.sinks, newSinkCheck(sink, input))
	}
	return a
}

func (a *audit) close() {
	if a.consumer != nil {
		a.consumer.Close()
	}
}

// wanted returns the sinks to read: the first, whose markers count the transactions, and the checked ones.
func (a *audit) wanted() (sinks []*sinkCheck) {
	for i, sink := range a.sinks {
		if i == 0 || sink.Ordered {
			sinks = append(sinks, sink)
		}
	}
	return sinks
}

func (a *audit) open() (err error) {
	var topics []string
	for _, sink := range a.wanted() {
		topics = append(topics, sink.Topic)
	}
	a.consumer, err = a.newClient(
		kgo.ConsumeTopics(topics...),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(4<<20), // small fetches stay in the processor's cache
	)
	return err
}

// poll checks the next records, waiting until there are some.
func (a *audit) poll(ctx context.Context) error {
	if a.consumer == nil {
		if err := a.open(); err != nil {
			return err
		}
	}
	fetches := a.consumer.PollFetches(ctx)
	seen := time.Now()
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		for i, sink := range a.sinks {
			if sink.Topic != p.Topic {
				continue
			}
			sink.add(p.Partition, p.Records)
			if i == 0 && a.observe != nil {
				a.observe(p.Records, seen)
			}
		}
	})
	if err := fetches.Err(); err != nil {
		return fmt.Errorf("read the output: %w", err)
	}
	return nil
}

func (a *audit) readUntil(ctx context.Context, total int64, done func() int64) error {
	for done() < total {
		pollCtx, cancel := context.WithTimeout(ctx, patience)
		err := a.poll(pollCtx)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			return errors.Join(fmt.Errorf("the output stopped at %d of %d records", done(), total), a.verdict(true))
		}
		if err != nil {
			return err
		}
		a.report("checking", done(), total)
	}
	return nil
}

// readRecords reads until the first sink has given n records.
func (a *audit) readRecords(ctx context.Context, n int64) error {
	return a.readUntil(ctx, n, func() int64 { return a.sinks[0].records })
}

// readToEnd reads all that is committed now.
func (a *audit) readToEnd(ctx context.Context) error {
	for _, sink := range a.wanted() {
		ends, err := a.stableOffsets(ctx, sink.Topic)
		if err != nil {
			return err
		}
		if err := a.readUntil(ctx, ends.sum(), func() int64 { return sink.readOf(ends) }); err != nil {
			return err
		}
	}
	return nil
}

// verdict says what is wrong with the output so far. Unless whole, each order's last events may be absent.
func (a *audit) verdict(whole bool) (err error) {
	for _, sink := range a.sinks {
		err = errors.Join(err, sink.verdict(whole))
	}
	return err
}

// checkDeadLetters fails if the system has refused a record, as its speed would then mean nothing.
func (r *run) checkDeadLetters(ctx context.Context) error {
	if r.job.DeadLetters == "" {
		return nil
	}
	stable, err := r.stableOffsets(ctx, r.job.DeadLetters)
	if errors.Is(err, kerr.UnknownTopicOrPartition) || kerr.IsRetriable(errors.Unwrap(err)) {
		return nil // the system is still making the topic
	}
	if err != nil || stable.sum() == 0 {
		return err
	}
	return kafka.ReadCommitted(ctx, r.cluster, []string{r.job.DeadLetters}, false, func(letter *kgo.Record) error {
		headers := map[string][]byte{}
		for _, header := range letter.Headers {
			headers[header.Key] = header.Value
		}
		return fmt.Errorf("%w: a record was dead-lettered as %q (%q); the stage must accept order events such as %.300s",
			ErrWrongOutput, headers["eosproc.reason"], headers["eosproc.error"], letter.Value)
	})
}

// checked lists what the run's checks prove.
func (r *run) checked() (lines []string) {
	for _, sink := range r.job.Sinks {
		lines = append(lines, strings.TrimPrefix(sink.Topic, r.site.Name+sinkInfix)+": "+sink.promise())
	}
	if r.job.DeadLetters != "" {
		lines = append(lines, "no dead letters")
	}
	return lines
}
