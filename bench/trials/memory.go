package trials

import (
	"cmp"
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

// LargeState is Plain with each key keeping its last event's data. A second instance then rebuilds that state.
func LargeState(ctx context.Context, setup Setup, o *Outcomes) error {
	s := &stage{Setup: setup, settings: "state: {kept: null}, steps: [{set: {kept: value.data}}]"}
	return s.run(ctx, func(ctx context.Context, r *bench.Run) error {
		later := s.Load.Events / 4
		if _, err := r.StartOn(ctx, s.Load.Events-later); err != nil {
			return err
		}
		if err := r.Finish(ctx, true); err != nil {
			return err
		}
		first := r.PeakMemory()
		result, err := r.Restart(ctx, later)
		result.PeakMemory = max(result.PeakMemory, first)
		o.note(Instance)(result, nil)
		return err
	})
}

// LargeStash is Plain with a service that is down until the stage holds the whole load, which then drains.
func LargeStash(ctx context.Context, setup Setup, o *Outcomes) error {
	service, err := startService(answering(0, approval("")))
	if err != nil {
		return err
	}
	defer service.close()
	service.close()
	s := &stage{Setup: setup, settings: service.steps("")}
	return s.workThrough(ctx, o, func() error {
		return cmp.Or(s.awaitMetric(ctx, "eosproc_input_records_total", s.Load.Events), service.reopen())
	})
}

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

// workThrough sends the whole load first, as a backlog is what makes a stage take the most memory. It does what
// is to be done meanwhile before it waits for the output.
func (s *stage) workThrough(ctx context.Context, o *Outcomes, meanwhile ...func() error) error {
	return s.run(ctx, func(ctx context.Context, r *bench.Run) error {
		began, err := r.StartOn(ctx, s.Load.Events)
		if err != nil {
			return err
		}
		for _, do := range meanwhile {
			if err := do(); err != nil {
				return err
			}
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
