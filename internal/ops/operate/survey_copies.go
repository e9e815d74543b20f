package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/eosproc/eosproc/internal/ops/offline"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/state/scratch"
)

// ErrNeedsChangelog is the error for a task that cannot be asked, under Options.InstancesOnly.
var ErrNeedsChangelog = errors.New("a task cannot be asked just now")

// copies holds what a survey has read from the changelog, so that later pages do not read it again.
type copies struct {
	mu sync.Mutex
	// store is nil until something needs it.
	store *scratch.Store
	tasks map[copyName]*core.Inspector
}

type copyName struct {
	task      int32
	selection string
}

// scratch returns the survey's temporary store, which lasts until close.
func (c *copies) scratch() (_ *scratch.Store, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.store == nil {
		c.tasks = map[copyName]*core.Inspector{}
		c.store, err = scratch.Open("")
	}
	return c.store, err
}

func (c *copies) close() {
	if c.store != nil {
		c.store.Close()
	}
}

func (c *copies) find(name copyName) *core.Inspector {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tasks[name]
}

func (c *copies) keep(name copyName, p *core.Inspector) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tasks[name] = p
}

// askKafka answers from a copy of the task's state. why says why no instance is asked.
func (v *survey) askKafka(ctx context.Context, task int32, q Query, why error) (a Answer, err error) {
	if v.options.InstancesOnly {
		return a, fmt.Errorf("%w, because %w", ErrNeedsChangelog, why)
	}
	v.notice(fmt.Sprintf("reading state from Kafka, which is slow if there is much of it, because %v", why))
	v.loading <- struct{}{}
	defer func() { <-v.loading }()
	selection, name := q.selection()
	p := v.find(copyName{task, name})
	if p == nil {
		if p, err = v.load(ctx, task, selection); err != nil {
			return a, err
		}
		v.keep(copyName{task, name}, p)
	}
	a = q.Answer(p, task)
	return a, cmp.Or(v.store.Err(), p.Err(), ctx.Err())
}

// load reads the selected part of a task's changelog.
func (v *survey) load(ctx context.Context, task int32, selection stored.Selection) (*core.Inspector, error) {
	spans, spansErr := v.changelog()
	store, err := v.scratch()
	if err = cmp.Or(spansErr, err); err != nil {
		return nil, err
	}
	span := spans[task]
	readTo := span.From
	advance := func(offset int64) {
		v.addProgress(offset-readTo, 0)
		readTo = offset
	}
	v.addProgress(0, span.To-span.From)
	defer advance(span.To)
	return offline.Load(ctx, v.stage, v.agreed, offline.Excerpt{Task: task, Changelog: span, Select: selection, Into: store, Progress: advance})
}
