package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/internal/ops/offline"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/txn"
	"github.com/eosproc/eosproc/txn/changelog"
	"github.com/eosproc/eosproc/txn/journal"
)

// survey is the stage as one question finds it: what its journal says, and which instances have which tasks.
//
// Each question takes a new survey, because tasks move. A task may still move during the question. Its owner then
// fails to answer, and the remaining pages come from Kafka. Asking the new owner instead would mean waiting for
// its restore, which reads the same changelog.
type survey struct {
	*Stage
	agreed    *journal.Agreement
	instances []Instance
	// changelog lists the partitions' offsets once, and only if some task must be read from Kafka.
	changelog func() (map[int32]offsets.Range, error)
}

func (s *Stage) survey(ctx context.Context) (*survey, error) {
	v := &survey{Stage: s}
	v.changelog = sync.OnceValues(func() (map[int32]offsets.Range, error) { return changelog.Ranges(ctx, s.stage) })
	var both errgroup.Group
	both.Go(func() (err error) { v.agreed, err = offline.Agreement(ctx, s.stage); return err })
	both.Go(func() (err error) { v.instances, err = s.instances(ctx); return err })
	return v, both.Wait()
}

func (v *survey) homeOf(key Key) int32 {
	return v.agreed.Meaning.Partitioner.Of([]byte(key), v.agreed.Homes)
}

// tasksFor returns the tasks that may hold something for q. A record with no key is dead-lettered by
// whichever task read it, which need not be a home.
func (v *survey) tasksFor(ctx context.Context, q Query) ([]int32, error) {
	if q.Key != nil {
		return []int32{v.homeOf(*q.Key)}, nil
	}
	count := v.agreed.Homes
	if q.Kind == lettersKind {
		changelog, err := kafka.Describe(ctx, v.stage.Client, v.stage.Rules.Changelog())
		if err != nil {
			return nil, err
		}
		count = int32(len(changelog.Partitions))
	}
	tasks := make([]int32, count)
	for i := range tasks {
		tasks[i] = int32(i)
	}
	return tasks, nil
}

// askAll puts q to every task that it concerns.
func (v *survey) askAll(ctx context.Context, q Query, each func(Answer) (more bool)) error {
	tasks, err := v.tasksFor(ctx, q)
	if err != nil {
		return err
	}
	return v.ask(ctx, tasks, q, each)
}

// ask puts q to the tasks together, and calls each for one page of an answer at a time. When each returns
// false, that task is asked for no further page.
func (v *survey) ask(ctx context.Context, tasks []int32, q Query, each func(Answer) (more bool)) error {
	var mu sync.Mutex
	askers, ctx := errgroup.WithContext(ctx)
	for _, task := range tasks {
		askers.Go(func() error {
			return v.askTask(ctx, task, q, func(a Answer) bool {
				mu.Lock()
				defer mu.Unlock()
				return each(a)
			})
		})
	}
	return askers.Wait()
}

func (v *survey) askTask(ctx context.Context, task int32, q Query, each func(Answer) bool) error {
	owner, why := v.askable(task)
	for why == nil {
		a, err := v.http.ask(ctx, owner, task, q)
		if err != nil {
			why = fmt.Errorf("the instance on %s cannot be asked (%w)", owner, err)
		} else if q.After = a.Next; !each(a) || a.Next == nil {
			return nil
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	v.notice(fmt.Sprintf("reading state from Kafka, which is slow if there is much of it, because %v", why))
	return v.askKafka(ctx, task, q, each)
}

// askable returns the instance that runs a task, or why there is none to ask.
func (v *survey) askable(task int32) (*Instance, error) {
	switch owner, status := ownerOf(v.instances, task); {
	case len(v.instances) == 0:
		return nil, errors.New("no instance is running")
	case owner == nil:
		return nil, errors.New("a task is not assigned to any instance just now")
	case status == nil:
		return nil, fmt.Errorf("the instance on %s cannot be asked (%s)", owner, owner.Problem)
	case status.Phase != txn.Running:
		return nil, fmt.Errorf("a task is not running yet (its phase is %s)", status.Phase)
	default:
		return owner, nil
	}
}

func (v *survey) askKafka(ctx context.Context, task int32, q Query, each func(Answer) bool) error {
	return v.load(ctx, task, q.selection(), func(p *core.Inspector) error {
		for {
			a := q.Answer(p, task)
			if err := cmp.Or(p.Err(), ctx.Err()); err != nil || !each(a) || a.Next == nil {
				return err
			}
			q.After = a.Next
		}
	})
}

// load reads the selected part of a task's changelog, and holds its share of the memory until use returns.
func (v *survey) load(ctx context.Context, task int32, selection stored.Selection, use func(*core.Inspector) error) error {
	spans, err := v.changelog()
	if err != nil {
		return err
	}
	span := spans[task]
	readTo := span.From
	advance := func(offset int64) {
		v.addProgress(offset-readTo, 0)
		readTo = offset
	}
	v.addProgress(0, span.To-span.From)
	v.loading <- struct{}{}
	defer func() { <-v.loading }()
	p, err := offline.Load(ctx, v.stage, v.agreed, offline.Excerpt{
		Task: task, Changelog: span, Select: selection, MaxBytes: cmp.Or(v.plan.Memory, 1<<30) / loadSlots, Progress: advance,
	})
	advance(span.To)
	if err != nil {
		return err
	}
	return use(p)
}
