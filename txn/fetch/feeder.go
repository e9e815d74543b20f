package fetch

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/state"
)

// Feeder gives a Fetcher's pending records to a processor: the sources' first, and then those of the inbox that
// the gate lets through. It moves an input's position with each record, so the position and the processor's
// state always belong together.
type Feeder struct {
	fetcher   *Fetcher
	processor *core.Processor
	gate      gate
	hints     hints
	// record is reused for each record that the processor is given.
	record record.Record
}

// NewFeeder takes the processor's store only to tell it what will be read soon. numbered is link.Stage.Numbered.
func NewFeeder(fetcher *Fetcher, processor *core.Processor, store *state.Store, numbered bool) *Feeder {
	return &Feeder{
		fetcher: fetcher, processor: processor,
		gate: gate{fetcher: fetcher, commandsPass: numbered}, hints: hints{processor: processor, store: store},
	}
}

// Gathering reports that a large batch should wait for another poll before it is fed, so that the store can
// read the keys of all of it at once. The batch's commit ends the wait, if nothing else does. This saves about
// 680 ns a record with 10 million keys.
func (f *Feeder) Gathering() bool {
	unfetched := func(in *input) bool { return in.fetchedTo() < in.end }
	if !f.fetcher.fresh || f.gate.paused || !slices.ContainsFunc(f.fetcher.inputs, unfetched) || !f.hints.store.Outgrown() {
		return false
	}
	records, bytes := 0, 0
	for r := range f.eachPending {
		kafka.View(&f.record, r)
		records, bytes = records+1, bytes+f.record.Size()
	}
	return f.processor.HasRoom(records, bytes)
}

func (f *Feeder) eachPending(yield func(*kgo.Record) bool) {
	for _, in := range f.fetcher.inputs {
		for _, r := range in.pending {
			if !yield(r) {
				return
			}
		}
	}
}

// Feed gives the processor pending records for as long as it has room. It reports usedUp if only another
// poll can bring more.
func (f *Feeder) Feed(ctx context.Context, now time.Time) (usedUp bool, err error) {
	if f.fetcher.fresh {
		f.fetcher.fresh = false
		f.hints.prefetch(f.eachPending)
	}
	usedUp, inbox := true, f.fetcher.inbox
	for _, in := range f.fetcher.inputs {
		if in != inbox {
			f.give(in, math.MaxInt64, f.receiver(in, now))
			usedUp = usedUp && len(in.pending) == 0
		}
	}
	if inbox == nil || len(inbox.pending) == 0 {
		return usedUp, nil
	}
	err = f.feedInbox(ctx, inbox)
	return usedUp && (len(inbox.pending) == 0 || f.gate.blocks()), err
}

// receiver returns what takes a source's records, which have all been fetched by now.
func (f *Feeder) receiver(in *input, now time.Time) func(*record.Record) {
	if !f.fetcher.keepsTime {
		return f.processor.Receive
	}
	fetched := now.UnixMilli()
	return func(r *record.Record) { f.processor.ReceiveAt(r, in.times.Place(r.Offset, r.Timestamp, fetched)) }
}

func (f *Feeder) feedInbox(ctx context.Context, inbox *input) error {
	f.gate.openForHarmless(f.processor.SourceGoesFirst())
	for opened := true; opened; {
		f.give(inbox, f.gate.openBelow, f.processor.Deliver)
		var err error
		if opened, err = f.gate.tryToOpen(ctx); err != nil {
			return err
		}
	}
	f.gate.throttle()
	return nil
}

// give hands an input's pending records with offsets below limit to receive.
func (f *Feeder) give(in *input, limit int64, receive func(*record.Record)) {
	for given := 0; len(in.pending) > 0; given++ {
		fetched := in.pending[0]
		if fetched.Offset >= limit || f.processor.Full() || f.processor.Saturated() {
			return
		}
		if given%core.Lookahead == 0 && len(in.pending) >= core.Lookahead {
			f.hints.lookAhead(in.pending[:core.Lookahead])
		}
		if !f.fetcher.taken.Any {
			f.fetcher.taken = Taken{Any: true, First: fetched.Timestamp}
		}
		if !fetched.Attrs.IsControl() {
			kafka.View(&f.record, fetched)
			receive(&f.record)
		}
		in.next, in.pending = fetched.Offset+1, in.pending[1:]
		fetched.Recycle()
	}
	in.pending = nil // The empty slice would keep the fetch alive.
}
