package trials

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/eosproc/eosproc/bench"
	"github.com/eosproc/eosproc/test/kit/metrics"
	"github.com/eosproc/eosproc/test/kit/process"
)

// patience bounds a command, and a wait for what must happen.
const patience = 5 * time.Minute

// operate runs a command to its end, and fails unless it exits with this status.
func (s *stage) operate(ctx context.Context, status int, args ...string) (_ bench.Result, output string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	log := filepath.Join(s.site.Dir, "command.log")
	defer func() { _ = os.Remove(log) }() // At worst it goes with the run's folder.
	began := time.Now()
	p, err := process.Start(s.command(args...), process.Options{Name: "`" + strings.Join(args, " ") + "`", LogFile: log})
	if err != nil {
		return bench.Result{}, "", err
	}
	defer context.AfterFunc(ctx, p.Kill)()
	peak := p.AwaitPeakMemory()
	return bench.Result{Seconds: time.Since(began).Seconds(), PeakMemory: peak}, p.Log(), p.AwaitExit(status, patience)
}

// median takes a measurement five times, and gives the median time with the highest peak.
func median(measure func() (bench.Result, error)) (bench.Result, error) {
	var seconds [5]float64
	var peak int64
	for i := range seconds {
		result, err := measure()
		if err != nil {
			return result, err
		}
		seconds[i], peak = result.Seconds, max(peak, result.PeakMemory)
	}
	slices.Sort(seconds[:])
	return bench.Result{Seconds: seconds[len(seconds)/2], PeakMemory: peak}, nil
}

// await calls check until it returns nil, and otherwise returns its last error.
func await(ctx context.Context, check func() error) error {
	for deadline := time.Now().Add(patience); ; {
		err := check()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// metricIs checks that the instance's series that start with prefix add up to want.
func (s *stage) metricIs(ctx context.Context, prefix string, want int64) error {
	page, err := metrics.Scrape(ctx, s.http)
	if got := int64(page.Sum(prefix)); err == nil && got != want {
		return fmt.Errorf("the metric %s is %d, and should be %d", prefix, got, want)
	}
	return err
}

func (s *stage) awaitMetric(ctx context.Context, prefix string, want int64) error {
	return await(ctx, func() error { return s.metricIs(ctx, prefix, want) })
}
