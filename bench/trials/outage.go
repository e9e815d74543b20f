package trials

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/eosproc/eosproc/bench"
	"github.com/eosproc/eosproc/test/kit/metrics"
)

// Refusing closes the service's port for the window.
func Refusing(ctx context.Context, setup Setup, o *Outcomes) error {
	service, err := startService(answering(0, approval("")))
	if err != nil {
		return err
	}
	defer service.close()
	return outage(ctx, setup, o, service, service.close, service.reopen)
}

// Unavailable has the service answer 503 for the window.
func Unavailable(ctx context.Context, setup Setup, o *Outcomes) error {
	var down atomic.Bool
	service, err := startService(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		answering(0, approval(""))(w, r)
	})
	if err != nil {
		return err
	}
	defer service.close()
	return outage(ctx, setup, o, service, func() { down.Store(true) }, func() error {
		down.Store(false)
		return nil
	})
}

// outage paces the load while the service is down, and times how long the backlog then takes. No command
// is sent, and any dead letter fails the run. The default `retry` would run out in under two minutes.
func outage(ctx context.Context, setup Setup, o *Outcomes, service *service, down func(), up func() error) error {
	s := &stage{Setup: setup, settings: service.steps("")}
	return s.run(ctx, func(ctx context.Context, r *bench.Run) error {
		if _, err := r.StartOn(ctx, s.Load.Rate); err != nil {
			return err
		}
		if err := r.Drain(ctx); err != nil {
			return err
		}
		down()
		during, err := r.Pace(ctx, s.Window, func([]byte) bool { return true })
		if err != nil {
			return err
		}
		page, err := metrics.Scrape(ctx, s.http)
		if err != nil {
			return err
		}
		back := time.Now()
		if err := up(); err != nil {
			return err
		}
		result, err := finish(ctx, r, back)
		result.Blocked, result.Parked = during.Blocked, int64(page.Sum(parkedKeys))
		o.note(Instance)(result, nil)
		return err
	})
}
