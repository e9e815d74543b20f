// Package offline reads a stage as Kafka holds it, whether or not an instance runs. It fences nobody, joins no
// group and needs no state folder.
//
// Read Agreement first, as every tool begins there. Load reads a part of a task's state. The packages below
// txn answer the rest: changelog.Checkpoints, topics.InputLogs and group.Members.
package offline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/tempdir"
	"github.com/eosproc/eosproc/processor/route"
	"github.com/eosproc/eosproc/state"
	"github.com/eosproc/eosproc/topology/plan"
	"github.com/eosproc/eosproc/txn/changelog"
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
	case !described.StillHas(name, agreed.Changelog):
		return nil, changelog.Lost(stage)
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
		folder, remove, err := tempdir.Make("")
		if err != nil {
			return err
		}
		defer remove()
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
