// Package offline reads a stage as Kafka holds it, whether or not an instance runs. It fences nobody, joins no
// group and needs no state folder.
//
// Read Agreement first, as every tool begins there. Load reads a part of a task's state. The packages below
// txn answer the rest: changelog.Checkpoints, topics.InputLogs and group.Members.
package offline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/memstore"
	"github.com/eosproc/eosproc/processor/route"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/state"
	"github.com/eosproc/eosproc/topology/plan"
	"github.com/eosproc/eosproc/txn/changelog"
	"github.com/eosproc/eosproc/txn/checkpoint"
	"github.com/eosproc/eosproc/txn/edits"
	"github.com/eosproc/eosproc/txn/journal"
	"github.com/eosproc/eosproc/txn/link"
	"github.com/eosproc/eosproc/txn/spellings"
	"github.com/eosproc/eosproc/txn/topics"
)

// ErrNeverRan means that a stage's journal is missing or empty. Its text follows the stage's name.
var ErrNeverRan = errors.New("has not run on this cluster yet, or its journal was deleted")

// Link is link.New for a tool that keeps no log.
func Link(client *kgo.Client, p *plan.Plan, stage *plan.Stage) *link.Stage {
	return link.New(client, p.Cluster, stage, slog.New(slog.DiscardHandler))
}

// Agreement returns the stage's present agreement. It fails if there is none, or if the state that it stands for is gone.
func Agreement(ctx context.Context, stage *link.Stage) (*journal.Agreement, error) {
	described, agreed, err := Describe(ctx, stage)
	switch name := stage.Rules.Changelog(); {
	case err != nil:
		return nil, err
	case agreed == nil:
		return nil, fmt.Errorf("stage %s %w", stage.Name, ErrNeverRan)
	case described.Topics[name].ID != agreed.Changelog:
		return nil, changelog.Lost(name)
	}
	return agreed, nil
}

// Describe returns the stage's inputs, changelog and journal, and its agreement or nil. Unlike Agreement, it
// also serves a stage whose topics are damaged.
func Describe(ctx context.Context, stage *link.Stage) (*topics.Description, *journal.Agreement, error) {
	described, err := topics.Describe(ctx, stage.Client, append(stage.InputTopics(), stage.Rules.Changelog(), stage.Rules.Journal())...)
	if err != nil || !described.Has(stage.Rules.Journal()) {
		return described, nil, err
	}
	agreed, err := journal.Read(ctx, stage)
	return described, agreed, err
}

// WithSpellings lends use the spellings of the keys that format 1 stored, or nil if there are none. Many
// spellings do not fit in memory, so they are kept in a temporary folder until use returns.
func WithSpellings(ctx context.Context, stage *link.Stage, agreed *journal.Agreement, use func(*route.Spellings) error) error {
	var dir *state.Dir
	if found := agreed.Spellings(); found != nil && found.Count > 0 {
		folder, err := os.MkdirTemp("", "eosproc-spellings-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(folder) }()
		if dir, err = state.OpenDir(folder, state.Options{Memory: 32 << 20, Logger: slog.New(slog.DiscardHandler)}); err != nil {
			return err
		}
		defer func() { _ = dir.Close() }()
	}
	loaded, err := spellings.Load(ctx, stage, agreed, dir)
	if err != nil {
		return err
	}
	if loaded.Spellings != nil {
		loaded.Merged = false // Only a task has to turn away the records of a key that was stored twice.
	}
	return errors.Join(use(loaded.Spellings), loaded.Err())
}

// Excerpt names a part of one task's state.
type Excerpt struct {
	Task int32
	// Changelog is the task's entry in changelog.Ranges.
	Changelog offsets.Range
	Select    stored.Selection
	// MaxBytes bounds the memory that the selected entries may take.
	MaxBytes int64
	// Progress is told now and then which offset has been read.
	Progress func(offset int64)
}

// Load reads a task's changelog, and returns an inspector of the selected entries.
func Load(ctx context.Context, stage *link.Stage, agreed *journal.Agreement, x Excerpt) (*core.Inspector, error) {
	l := loader{Excerpt: x, store: new(memstore.Store), checkpoint: []byte("{}")}
	if err := changelog.Read(ctx, stage, x.Changelog, l.apply); err != nil {
		return nil, err
	}
	last, err := checkpoint.Decode(l.checkpoint)
	if err != nil {
		return nil, err
	}
	if agreed.Clears(last) {
		l.store, last.Totals = new(memstore.Store), last.Totals.Cleared()
	}
	layout := core.Layout{Task: x.Task, Homes: agreed.Homes, FirstLatest: edits.FirstLatest(stage.Rules, agreed)}
	return core.NewInspector(stage.Rules, layout, l.store, last.Totals), nil
}

type loader struct {
	Excerpt
	store *memstore.Store
	// checkpoint is the last one so far. A changelog holds many, so only the final one is decoded.
	checkpoint []byte
	changes    int
}

func (l *loader) apply(offset int64, entry, value []byte) error {
	if l.changes++; l.changes%8192 == 0 {
		l.Progress(offset)
	}
	if value != nil && bytes.Equal(entry, checkpoint.Key) {
		l.checkpoint = value
		return nil
	}
	if value != nil {
		value = l.Select(entry, value)
	}
	if value == nil {
		l.store.Delete(entry)
	} else if l.store.Set(entry, value); l.store.Bytes() > l.MaxBytes {
		return fmt.Errorf("task %d holds more than %d MiB of what was asked for: ask a running instance, or raise the topology's `memory`", l.Task, l.MaxBytes>>20)
	}
	return nil
}
