package verify

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/txn"
)

// history is what the audit must be told, because the input does not decide it: what is held, which records
// failed, and what operators did.
type history struct {
	// began is when the stage first started, and generationBegan when it was last reset, if that is later.
	began, generationBegan int64
	beganInFormat1         bool
	upgraded               bool // and a later release has run it since
	latestEdited           bool // order.latest is not the one that the stage began with
	firstStarts            map[string][]int64
	firstSinks             map[string]int32 // those that the stage had from its beginning

	moves      []txn.Move // of the last reset
	resent     bool       // an operator had a reset write outputs again that a stage reads
	waived     bool       // an operator told the clock not to wait for an input
	clearedAll bool       // an operator cleared every key's position

	// These are by key.
	cleared      map[string]bool // its position was
	skippedGap   map[string]bool
	correctedKey map[string]bool // a corrected value may equal any other of its key
	hidden       map[string]bool // see hiddenKeys

	letters map[core.LetterID]*letter
	of      map[core.Origin]standing

	gapCommands int64 // that skipped a gap
	lettersLost bool  // retention removed closed ones
	foreign     int64 // letters for records that someone else wrote to the inbox
}

type letter struct {
	id                       core.LetterID
	key                      string
	origin                   core.Origin
	reason                   core.Reason
	published, bodiless      bool
	open, retried, corrected bool
}

// standing is the history of one input record. It is zero for nearly all.
type standing struct {
	key       string
	found     bool // in the source
	held      bool
	last      *letter
	corrected bool // an operator replaced its value, which is kept nowhere
	rerouted  bool // and it met the order rule again, so its key and number are unknown too
}

func (s standing) lettered() bool { return s.last != nil && !s.last.retried }

// settled reports that the record has written nothing to the sinks, for a reason that is on record.
func (s standing) settled() bool { return s.held || s.lettered() }

func (h *history) update(origin core.Origin, change func(*standing)) {
	s := h.of[origin]
	change(&s)
	h.of[origin] = s
}

func (a *audit) noteKept() {
	h, c := &a.history, &a.cut
	h.correctedKey, h.cleared = map[string]bool{}, map[string]bool{}
	h.skippedGap, h.letters, h.of = map[string]bool{}, map[core.LetterID]*letter{}, map[core.Origin]standing{}
	for number, t := range c.tasks {
		for _, kept := range t.kept {
			if id := (core.LetterID{Task: int32(number), Serial: kept.Letter}); kept.Letter > 0 {
				h.letters[id] = &letter{id: id, key: kept.Key, origin: kept.Origin, reason: kept.Reason, open: true}
			} else {
				h.update(kept.Origin, func(s *standing) { s.held, s.key = true, kept.Key })
			}
		}
	}
}

func (a *audit) readHistory(ctx context.Context) error {
	a.noteKept()
	a.history.latestEdited = a.stored.LatestEdited(a.cut.agreed)
	c, letters, journal := &a.cut, a.rules.DeadLetter.Topic, a.rules.Journal()
	if err := a.read(ctx, "dead letters", whole(letters, c.after[letters]), a.noteLetter); err != nil {
		return err
	}
	if err := a.read(ctx, "journal", whole(journal, c.after[journal]), a.noteJournal); err != nil {
		return err
	}
	a.fileLetters()
	return a.describeSinks(ctx)
}

func (a *audit) noteLetter(r *kgo.Record) error {
	about := map[string]string{}
	for _, header := range r.Headers { // the last of a name is this stage's
		about[header.Key] = string(header.Value)
	}
	partition, _ := strconv.ParseInt(about["eosproc.partition"], 10, 32)
	offset, _ := strconv.ParseInt(about["eosproc.offset"], 10, 64)
	l := &letter{
		origin: core.Origin{Topic: about["eosproc.topic"], Partition: int32(partition), Offset: offset},
		reason: core.Reason(about["eosproc.reason"]), key: about["eosproc.key"], published: true, bodiless: r.Value == nil,
	}
	_, isInput := a.cut.agreed.Starts[l.origin.Topic]
	ours := about["eosproc.stage"] == a.rules.Stage() && (isInput || l.origin.Topic == a.rules.Inbox())
	if !ours || l.id.UnmarshalText([]byte(about["eosproc.id"])) != nil || !a.cut.covers(l.id) {
		return nil
	}
	if a.cut.agreed.Format == 1 { // later releases show only what the record holds, perhaps spelled otherwise
		a.checkLeak(l, r, about["eosproc.error"])
	}
	if known := a.history.letters[l.id]; known != nil {
		if l.open = known.open; known.published {
			a.flag(Discrepancy{Kind: Duplicate, Key: shown([]byte(l.key)), Inputs: []core.Origin{l.origin},
				Outputs: []core.Origin{placeOf(r)}, Detail: "dead letter " + l.id.String() + " was written again"})
		}
	}
	a.history.letters[l.id] = l
	return nil
}

func placeOf(r *kgo.Record) core.Origin {
	return core.Origin{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset}
}

// covers reports that a letter was written before the cut, and after the state was last cleared.
func (c *cut) covers(id core.LetterID) bool {
	if id.Task < 0 || int(id.Task) >= len(c.tasks) {
		return false
	}
	totals := c.tasks[id.Task].totals()
	return id.Serial > totals.EarlierLetters && id.Serial <= totals.EarlierLetters+totals.Letters.Sum()
}

func (a *audit) noteJournal(r *kgo.Record) error {
	h := &a.history
	if proposed := txn.AgreementIn(r.Key, r.Value); proposed != nil {
		if reset := txn.ResetIn(r.Key, r.Value); reset != nil && reset.Generation == a.cut.agreed.Generation {
			h.moves = reset.Moves
		}
		h.noteAgreement(proposed, a.cut.agreed, r.Timestamp.UnixMilli())
		return nil
	}
	h.waived = h.waived || txn.IsWaiver(r.Key)
	var done core.Audit
	if string(r.Key) != core.AuditKey || json.Unmarshal(r.Value, &done) != nil || !done.Done {
		return nil
	}
	if done.Corrected {
		h.correctedKey[string(done.Command.Key)] = true
	}
	switch command := done.Command; {
	case command.Action == core.ClearPosition:
		h.clearedAll, h.cleared[string(command.Key)] = h.clearedAll || command.Key == nil, true
	case command.Gap != nil:
		h.skippedGap[string(command.Key)] = true
		h.gapCommands++
	case command.Retrying != nil && done.Corrected:
		h.update(*command.Retrying, func(s *standing) { s.corrected = true })
	case command.Letter != nil && command.Action == core.Retry:
		if l := h.letters[*command.Letter]; l != nil && !l.open { // or else it was retried after the cut
			l.retried, l.corrected = true, done.Corrected
		}
	}
	return nil
}

func (h *history) noteAgreement(proposed, present *txn.Agreement, at int64) {
	if h.firstStarts == nil {
		h.began, h.firstStarts, h.beganInFormat1 = at, proposed.Starts, proposed.Format == 1
		h.upgraded = h.beganInFormat1 && !present.NeedsUpgrade()
	}
	if h.firstSinks == nil && proposed.Generation == present.Generation {
		h.firstSinks, h.generationBegan = proposed.Sinks, at
	}
	h.resent = h.resent || proposed.Generation > 0 && proposed.Format > 1 && proposed.Withheld == nil && proposed.Done == nil
}

func (a *audit) fileLetters() {
	h, published := &a.history, int64(0)
	for _, l := range h.letters {
		if l.published {
			published++
		}
		if l.origin.Topic == a.rules.Inbox() {
			h.foreign++
		}
		rerouted := l.corrected && l.reason != core.Rejected && l.reason != core.Exhausted
		if rerouted {
			a.unseen = whyCorrected
			a.limit(whyCorrected)
		}
		h.update(l.origin, func(s *standing) {
			s.corrected, s.rerouted = s.corrected || l.corrected, s.rerouted || rerouted
			if s.last == nil || l.follows(s.last) {
				s.last = l
			}
			if !s.held {
				s.key = s.last.key
			}
		})
	}
	topic, written := a.rules.DeadLetter.Topic, a.cut.totals.Letters.Sum()
	switch {
	case published == written:
	case slices.ContainsFunc(a.cut.after[topic], isTrimmed):
		a.limit("records have been deleted from the dead-letter topic " + topic)
		h.lettersLost = int64(len(h.letters)) < written
	default:
		a.flagTotals("the checkpoints count %d dead letters, but %s has %d", written, topic, published)
	}
}

// follows orders two letters of one record. Every letter but its last was retried.
func (l *letter) follows(other *letter) bool {
	if l.retried != other.retried {
		return other.retried
	}
	return l.id.Serial > other.id.Serial
}

func isTrimmed(b kafka.Bounds) bool { return b.Start > 0 }

// hiddenKeys are those with a held or failed record that the audit cannot read. Any other record of such a
// key may have been dropped as its duplicate.
func (h *history) hiddenKeys() map[string]bool {
	keys := map[string]bool{}
	for _, s := range h.of {
		if !s.found || s.rerouted {
			keys[s.key] = true
		}
	}
	return keys
}
