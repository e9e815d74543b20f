package txn

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor/core"
)

// strayGate keeps a stray from overtaking its home's backlog, where the processor's SourceGoesFirst.
// After a source grows, a key's older records are in its home's partition and its newer ones are strays.
// So the home first reads its own partitions to the end that they had when the strays came.
type strayGate struct {
	open   int64 // inbox offsets below this may pass
	asked  int64 // and below this, once each source is at its mustReach
	paused bool
}

// feed gives the processor what has been fetched, as far as the batch has room.
func (s *session) feed(now time.Time) error {
	if s.inputs.fresh {
		if s.gathers() {
			s.inputs.poll()
			return nil
		}
		s.inputs.fresh = false
		s.prefetch()
	}
	wantsMore := true
	for _, in := range s.inputs.all {
		if !in.isInbox {
			s.take(in, math.MaxInt64, s.receiver(in, now))
			wantsMore = wantsMore && len(in.pending) == 0
		}
	}
	for _, in := range s.inputs.all {
		if in.isInbox && len(in.pending) > 0 {
			gated, err := s.feedInbox(in)
			if err != nil {
				return err
			}
			wantsMore = wantsMore && (gated || len(in.pending) == 0)
		}
	}
	if wantsMore && !s.defersPoll(now) {
		s.inputs.poll()
	}
	return nil
}

// defersPoll reports that the task is caught up, and not fetching for a paced commit just now. Each poll
// starts a fetch, and fetching every record as it arrives costs more than all the commits do.
func (s *session) defersPoll(now time.Time) bool {
	paced := s.stage.plan.CommitInterval == 0 && s.inputs.lag() == 0
	return paced && (s.flight != nil || now.Before(s.pace.next) || s.moved && s.pace.polls >= freshPolls)
}

// take gives the processor an input's pending records with offsets below limit.
func (s *session) take(in *input, limit int64, receive func(*record.Record)) {
	for taken := 0; len(in.pending) > 0; taken++ {
		fetched := in.pending[0]
		if fetched.Offset >= limit || s.processor.Full() || s.processor.Saturated() {
			return
		}
		if taken%core.Lookahead == 0 && len(in.pending) >= core.Lookahead {
			s.lookAhead(in.pending[:core.Lookahead])
		}
		if !s.moved {
			s.moved, s.oldest = true, fetched.Timestamp
		}
		if !fetched.Attrs.IsControl() {
			View(&s.record, fetched)
			receive(&s.record)
		}
		in.next, in.pending = fetched.Offset+1, in.pending[1:]
		fetched.Recycle()
	}
	in.pending = nil
}

// feedInbox reports whether records are left waiting at the gate.
func (s *session) feedInbox(inbox *input) (gated bool, err error) {
	g := &s.gate
	if !s.processor.SourceGoesFirst() {
		g.open = math.MaxInt64
	} else if s.stage.rules.Order.Sequence != nil {
		g.open = max(g.open, firstStray(inbox)) // numbers make it safe for a command to go ahead
	}
	for {
		s.take(inbox, g.open, s.processor.Deliver)
		if gated = len(inbox.pending) > 0 && inbox.pending[0].Offset >= g.open; !gated {
			break
		}
		if g.asked <= g.open {
			if err := s.askEnds(inbox); err != nil {
				return false, err
			}
		}
		if slices.ContainsFunc(s.inputs.all, func(in *input) bool { return in.next < in.mustReach }) {
			break
		}
		g.open = g.asked
	}
	// Resuming can take a fetch's whole wait, so a pause is only for an inbox with a backlog.
	if pause := gated && inbox.end > inbox.next+1000; pause != g.paused {
		g.paused = pause
		if partitions := map[string][]int32{inbox.topic: {inbox.partition}}; pause {
			s.inputs.client.PauseFetchPartitions(partitions)
		} else {
			s.inputs.client.ResumeFetchPartitions(partitions)
		}
	}
	return gated, nil
}

// firstStray returns the offset of the first pending stray, or the one after all that is pending.
func firstStray(inbox *input) int64 {
	for _, r := range inbox.pending {
		if _, isStray := core.StrayOrigin(r.Value); isStray && !r.Attrs.IsControl() {
			return r.Offset
		}
	}
	return inbox.pending[len(inbox.pending)-1].Offset + 1
}

func (s *session) askEnds(inbox *input) (err error) {
	ctx, cancel := context.WithTimeout(s.stopping, TransactionTimeout)
	defer cancel()
	s.gate.asked = max(inbox.end, inbox.pending[len(inbox.pending)-1].Offset+1)
	for _, in := range s.inputs.all {
		if !in.isInbox {
			if in.mustReach, err = listOffset(ctx, s.inputs.client, in.topic, in.partition, logEnd); err != nil {
				return err
			}
		}
	}
	return nil
}
