package trials

import (
	"context"
	"net/http"
	"time"

	"github.com/eosproc/eosproc/bench"
)

// Plain has the stage work through the load, and notes its peak memory.
func Plain(ctx context.Context, setup Setup, o *Outcomes) error {
	return (&stage{Setup: setup}).workThrough(ctx, o)
}

// ManySinks is Plain with every event going to so many topics. Each sink builds the value anew from its
// fields, as sinks that pass it on can share its bytes.
func ManySinks(sinks int) Trial {
	return func(ctx context.Context, setup Setup, o *Outcomes) error {
		const value = `value: {orderNo: value.orderNo, eventType: value.eventType, sequenceNo: value.sequenceNo,
       data: value.data, createTime: value.createTime, retryCount: value.retryCount}`
		return (&stage{Setup: setup, sinks: sinks, sinkSettings: value}).workThrough(ctx, o)
	}
}

// LargeReplies is Plain with a call whose replies have so many bytes. They take long enough for every
// call slot to fill.
func LargeReplies(size int) Trial {
	return calling(answering(50*time.Millisecond, approvalOfSize(size)))
}

// SlowCall is Plain with a call that takes so long.
func SlowCall(takes time.Duration) Trial { return calling(answering(takes, approval(""))) }

func calling(handler http.HandlerFunc) Trial {
	return func(ctx context.Context, setup Setup, o *Outcomes) error {
		service, err := startService(handler)
		if err != nil {
			return err
		}
		defer service.close()
		return (&stage{Setup: setup, settings: service.steps("")}).workThrough(ctx, o)
	}
}

// Idle has the stage work through the load with this `memory`, and then notes its CPU over the window.
func Idle(memory string) Trial {
	return func(ctx context.Context, setup Setup, o *Outcomes) error {
		result, err := setup.Idle(ctx, (&stage{Setup: setup, memory: memory}).system, setup.Load, setup.Window)
		o.note(Instance)(result, nil)
		return err
	}
}

// workThrough sends the whole load first, as a backlog is what makes a stage take the most memory.
func (s *stage) workThrough(ctx context.Context, o *Outcomes) error {
	return s.run(ctx, func(ctx context.Context, r *bench.Run) error {
		began, err := r.StartOn(ctx, s.Load.Events)
		if err != nil {
			return err
		}
		result, err := finish(ctx, r, began)
		o.note(Instance)(result, nil)
		return err
	})
}

// finish ends a run, and gives its peak memory and the time from began until all was committed.
func finish(ctx context.Context, r *bench.Run, began time.Time) (bench.Result, error) {
	if err := r.Drain(ctx); err != nil {
		return bench.Result{}, err
	}
	took := time.Since(began)
	err := r.Finish(ctx, true)
	return bench.Result{Seconds: took.Seconds(), PeakMemory: r.PeakMemory()}, err
}
