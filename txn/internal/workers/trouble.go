package workers

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/eosproc/eosproc/internal/trouble"
	"github.com/eosproc/eosproc/processor/core"
	"github.com/eosproc/eosproc/txn/internal/wait"
)

const (
	lookInterval = time.Second
	// hungAfter is how long a handler may take to return once its context has been cancelled.
	hungAfter = 2 * time.Second
)

// Lookout tells the log and the trouble board which of a stage's steps have a service that fails or handlers that hang.
type Lookout struct {
	Steps      []core.Step
	Stragglers *Stragglers
	Board      *trouble.Board
	Log        *slog.Logger
}

// Run looks at the steps until ctx ends. It returns at once if none of them is a call or a handler.
func (l Lookout) Run(ctx context.Context) {
	if !slices.ContainsFunc(l.Steps, func(step core.Step) bool { return step.Effects().CallsOut }) {
		return
	}
	for wait.Sleep(ctx, lookInterval) == nil {
		for i := range l.Steps {
			l.lookAtService(&l.Steps[i], time.Now())
			l.lookAtHandlers(i, time.Now())
		}
	}
	for _, step := range l.Steps {
		l.Board.Clear(trouble.OfStep(trouble.ServiceFailing, step.Name))
		l.Board.Clear(trouble.OfStep(trouble.HandlerHung, step.Name))
	}
}

func (l Lookout) lookAtService(step *core.Step, now time.Time) {
	place, outage := trouble.OfStep(trouble.ServiceFailing, step.Name), step.Effects().Service.Outage(now)
	if outage == nil {
		if l.Board.Clear(place) {
			l.Log.Info("no record waits for the service any more", "step", step.Name)
		}
	} else if l.Board.Raise(trouble.Trouble{Place: place, Since: outage.Since, Summary: outage.Describe(step.Name), Detail: outage.Err.Error()}) {
		l.Log.Warn("the service fails, so records wait for it and use up no retries", "step", step.Name, "error", outage.Err)
	}
}

func (l Lookout) lookAtHandlers(index int, now time.Time) {
	step := l.Steps[index].Name
	place, h := trouble.OfStep(trouble.HandlerHung, step), l.Stragglers.cancelledBefore(index, now.Add(-hungAfter))
	if h.count == 0 {
		if l.Board.Clear(place) {
			l.Log.Info("the handlers that hung have returned", "step", step)
		}
	} else if l.Board.Raise(trouble.Trouble{Place: place, Since: h.since, Summary: h.describe(step), Detail: fmt.Sprintf("the first is for the key %.100q", h.key)}) {
		l.Log.Warn("a handler has not returned though its context has ended, so its key waits; make it obey its context", "step", step, "keys", h.count)
	}
}

func (h hung) describe(step string) string {
	keys := "1 key"
	if h.count > 1 {
		keys = fmt.Sprintf("%d keys", h.count)
	}
	summary := fmt.Sprintf("the handler of step %s hangs for %s, and ignores its context; a restart of the instance ends it", step, keys)
	if h.count > mostStragglers {
		summary += ". With so many, each further one keeps its slot"
	}
	return summary
}
