package core

import (
	"context"
	"slices"
	"time"

	"github.com/eosproc/eosproc/internal/expression"
	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/internal/record"
	"github.com/eosproc/eosproc/processor"
	"github.com/eosproc/eosproc/processor/batch"
	"github.com/eosproc/eosproc/processor/calls"
	"github.com/eosproc/eosproc/processor/keys"
	"github.com/eosproc/eosproc/processor/order"
	"github.com/eosproc/eosproc/processor/route"
	"github.com/eosproc/eosproc/processor/sinks"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/processor/turn"
)

// MOVED: every name in this file.

type (
	Action       = stored.Action
	Audit        = stored.Audit
	Command      = stored.Command
	Kept         = stored.Kept
	LetterCounts = stored.LetterCounts
	LetterID     = stored.LetterID
	Origin       = stored.Origin
	Outcome      = stored.Outcome
	Reason       = stored.Reason
	Selection    = stored.Selection
	Totals       = stored.Totals
	Wait         = stored.Wait
	WaitCounts   = stored.WaitCounts
	Tx           = turn.Tx
	Runner       = turn.Runner
	Effects      = turn.Effects
	Freshness    = sinks.Freshness
	Sink         = sinks.Sink
	Topic        = sinks.Topic
	DeadLetter   = sinks.DeadLetter
	Tombstones   = route.Tombstones
	Spellings    = route.Spellings
	Growth       = order.Growth
	Outbox       = batch.Outbox
	Store        = batch.Store
	Call         = calls.Call
	SinkHeader   = sinks.Header
	Order        = order.Settings
	Story        = KeyStatus
)

var (
	KeepsRecord   = stored.KeepsRecord
	KeptIn        = stored.KeptIn
	KeyEntry      = stored.KeyEntry
	KeyIn         = stored.KeyIn
	SelectFor     = stored.SelectFor
	SelectKey     = stored.SelectKey
	SelectLetters = stored.SelectLetters
	SelectWaiting = stored.SelectWaiting
	SpaceEnd      = stored.SpaceEnd
	StrayOrigin   = stored.StrayOrigin
	BadExpression = turn.BadExpression
	Drop          = turn.Drop
	Postpone      = turn.Postpone
	Refuse        = turn.Refuse
	Reject        = turn.Reject
	RetryAfter    = turn.RetryAfter
)

const (
	AuditKey           = stored.AuditKey
	Busy               = stored.Busy
	ClearPosition      = stored.ClearPosition
	Clock              = stored.Clock
	Conflict           = stored.Conflict
	Declined           = stored.Declined
	Exhausted          = stored.Exhausted
	Gap                = stored.Gap
	Late               = stored.Late
	MaxKeyBytes        = stored.MaxKeyBytes
	NotMade            = stored.NotMade
	NotWaiting         = stored.NotWaiting
	Parked             = stored.Parked
	Rejected           = stored.Rejected
	Retry              = stored.Retry
	Retrying           = stored.Retrying
	Room               = stored.Room
	Skip               = stored.Skip
	Spaces             = stored.Spaces
	Succeeded          = stored.Succeeded
	TooLarge           = stored.TooLarge
	Unknown            = stored.Unknown
	Unreadable         = stored.Unreadable
	ArrivedHeader      = stored.ArrivedHeader
	AnyAge             = sinks.AnyAge
	DropTombstones     = route.DropTombstones
	PassTombstones     = route.PassTombstones
	ProcessTombstones  = route.ProcessTombstones
	Remembered         = order.Remembered
	MostTies           = order.MostTies
	Lookahead          = keys.Lookahead
	IdempotencyKeyLife = calls.KeyLife
)

type Span struct {
	Topic    string
	From, To int64
}

type Withheld struct {
	Topics []string
	Done   map[Origin][]Span
}

func (w *Withheld) Covers(o Origin) bool { return new(w.converted()).Covers(o) }

func (w *Withheld) converted() sinks.Withheld {
	var all []offsets.Range
	for at, spans := range w.Done {
		for _, s := range spans {
			all = append(all, offsets.Range{Topic: at.Topic, Partition: at.Partition, From: s.From, To: s.To})
		}
	}
	return sinks.Withheld{Topics: w.Topics, Done: offsets.NewSet(all...)}
}

func covers(spans []Span, r *record.Record) bool {
	return slices.ContainsFunc(spans, func(s Span) bool { return r.Offset < s.To && r.Offset >= s.From && r.Topic == s.Topic })
}

func (r *Rules) InArrivalOrder() bool                           { return r.Order.By == nil }
func (r *Rules) IdentityOf(s *expression.Scope) (uint64, error) { return r.Order.IdentityOf(s) }
func (p *Processor) SetLimits(bytes, records int)               { p.Budget().SetLimits(bytes, records) }
func (p *Processor) Full() bool                                 { return p.Budget().Full() }
func (p *Processor) HasRoom(records, bytes int) bool            { return p.Budget().HasRoom(records, bytes) }
func (p *Processor) BatchBytes() int                            { return p.Budget().Bytes() }
func (p *Processor) AtRecordLimit() bool                        { return p.Budget().AtRecordLimit() }
func (p *Processor) Drained() bool                              { return p.Budget().Drained() }
func (p *Processor) Changed() bool                              { return p.Budget().Changed() }
func (p *Processor) Story(key []byte) Story                     { return p.Inspector().Key(key) }
func (p *Processor) Outline(key []byte) Story                   { return p.Inspector().Outline(key) }
func (p *Processor) HomeOf(key []byte) int32                    { return p.homeOf(key) }
func (p *Processor) OldestWait(w ...Wait) time.Time             { return p.Inspector().OldestWait(w...) }
func (p *Processor) Letters(after *Letter, limit int) []Letter {
	return p.Inspector().Letters(after, limit)
}
func (p *Processor) Waiters(w Wait, after *Waiter, limit int) []Waiter {
	return p.Inspector().Waiters(w, after, limit)
}
func (p *Processor) Rehearse(c *Command, o Origin, t map[string]Topic, now time.Time) error {
	return p.Inspector().Rehearse(c, o, t, now)
}

func init() {
	stored.MovedCheckAge = func(c *Command, made any, same bool, now time.Time) error {
		return calls.CheckAge(c, made.([]Call), same, now)
	}
	stored.MovedNotRepeated = func(c *Command, made any) string { return calls.NotRepeated(c, made.([]Call)) }
}

func NewRunner[T turn.Tx | processor.Tx](e Effects, run func(context.Context, *T) error) Runner {
	return turn.NewRunner(e, func(ctx context.Context, tx *turn.Tx) error {
		if own, ok := any(tx).(*T); ok {
			return run(ctx, own)
		}
		return tx.RunHandler(func(h *turn.Handle) error { return run(ctx, any((*processor.Tx)(h)).(*T)) })
	})
}
