package commit

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eosproc/eosproc/internal/fault"
	"github.com/eosproc/eosproc/internal/record"
)

// siftPatience is short, because the open transaction stalls the readers of its partitions.
const siftPatience = 2 * time.Second

// Denial says which records made the brokers deny a Kafka batch.
//
// They are found by writing the batch again in halves, in the transaction that has failed. That never commits, and
// each record that is accepted is written once, as in any transaction that aborts. To commit ever smaller batches
// instead would cost a session for each halving, and would repeat the batch's calls as often.
type Denial struct {
	*WriteError
	// Alone has an error for each record that was denied in a batch of its own. There may be more such records.
	Alone []*WriteError
	// NeedsKey is set if a record with no key was denied, and was accepted with one.
	NeedsKey bool
	// LeastTooLarge is the size of the smallest batch that was denied for its size, or zero.
	LeastTooLarge int
}

// Unwrap gives the WriteError, which the embedded method would pass over.
func (d *Denial) Unwrap() error { return d.WriteError }

// ForSize reports that the batch was too large.
func (e *WriteError) ForSize() bool {
	return errors.Is(e.Err, kerr.MessageTooLarge) || errors.Is(e.Err, kerr.RecordListTooLarge)
}

// aboutRecords returns nil unless err blames records of a batch. A timestamp needs no search, since all can be replaced.
func aboutRecords(err error) *WriteError {
	denied, is := errors.AsType[*WriteError](err)
	if !is || fault.Of(err).Scope != fault.Record || errors.Is(err, kerr.InvalidTimestamp) {
		return nil
	}
	return denied
}

// sift returns a *Denial in place of an error that blames records. Nothing is held against a record unless the brokers
// deny it a second time.
func (p *Producer) sift(ctx context.Context, failure error) error {
	denied := aboutRecords(failure)
	if denied == nil {
		return failure
	}
	ctx, cancel := context.WithTimeout(ctx, siftPatience)
	defer cancel()
	s := &sifter{Denial: Denial{WriteError: denied}, try: func(records []record.Record) error { return p.try(ctx, records) }}
	if s.siftBatch(denied); len(s.Alone) == 0 && s.LeastTooLarge == 0 {
		return failure
	}
	return &s.Denial
}

// sifter is one search. It ends at the first error that blames no record.
type sifter struct {
	Denial
	try   func([]record.Record) error
	ended bool
}

func (s *sifter) siftBatch(denied *WriteError) {
	for _, named := range denied.Culprits {
		s.search(denied.Records[named : named+1])
	}
	if len(s.Alone) == 0 {
		s.search(denied.Records)
	}
	for _, culprit := range s.Alone {
		if keyed := culprit.Records[0]; keyed.Key == nil && !culprit.ForSize() && !s.ended {
			keyed.Key = []byte("eosproc")
			s.NeedsKey = s.try([]record.Record{keyed}) == nil
			return
		}
	}
}

func (s *sifter) search(records []record.Record) {
	if s.ended {
		return
	}
	err := s.try(records)
	denied := aboutRecords(err)
	if denied == nil {
		s.ended = err != nil
		return
	}
	if size := sizeOf(records); denied.ForSize() && (s.LeastTooLarge == 0 || size < s.LeastTooLarge) {
		s.LeastTooLarge = size
	}
	if len(records) == 1 {
		s.Alone = append(s.Alone, denied)
		return
	}
	s.search(records[:len(records)/2])
	s.search(records[len(records)/2:])
}

// sizeOf is a little less than the size of the records' batch, before compression.
func sizeOf(records []record.Record) (size int) {
	empty := new(record.Record).WireSize()
	for i := range records {
		size += records[i].WireSize() - empty
	}
	return size + empty
}
