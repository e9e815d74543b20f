package bench

import (
	"math"
	"testing"
	"time"

	"github.com/eosproc/eosproc/test/kit/topic"
)

// committing samples a system that starts after 3 s, and then commits 1,000 records a second in lumps. Each
// lump shows in two halves, one tick apart, as when a sample falls between two partitions' markers.
func committing(every time.Duration, goal int64) (samples []sample) {
	committed := func(t time.Duration) int64 {
		return min(goal, max(0, t-3*time.Second).Truncate(every).Milliseconds())
	}
	for t := time.Duration(0); len(samples) == 0 || samples[len(samples)-1].progress < goal; t += tick {
		samples = append(samples, sample{at: time.Unix(0, 0).Add(t), progress: (committed(t) + committed(t-tick)) / 2})
	}
	return samples
}

func TestTheRateDoesNotDependOnHowOftenASystemCommits(t *testing.T) {
	const goal = 10_300
	for _, every := range []time.Duration{time.Millisecond, 250 * time.Millisecond, time.Second} {
		points := Timing{WarmUp: 0.15}.window(committing(every, goal), goal)
		first, last := points[0], points[len(points)-1]
		if rate := float64(last.progress-first.progress) / last.at.Sub(first.at).Seconds(); math.Abs(rate-1000) > 1 {
			t.Errorf("a commit every %v: the rate is %.0f, want 1000", every, rate)
		}
		if first.progress < goal*15/100 || last.progress == goal {
			t.Errorf("a commit every %v: the window from %d to %d takes in the warm-up or the end", every, first.progress, last.progress)
		}
	}
}

func TestThreadsThatCommitOutOfStepDoNotBendTheRate(t *testing.T) {
	var samples []sample
	for at := time.Duration(0); at < 9*time.Second; at += tick {
		const behind = 200 * time.Millisecond
		stable := topic.Offsets{at.Truncate(time.Second).Milliseconds(), max(0, at-behind).Truncate(time.Second).Milliseconds()}
		samples = append(samples, sample{at: time.Unix(0, 0).Add(at), stable: stable, progress: stable.Sum()})
	}
	// The window begins with one thread, or the other.
	for _, warmUp := range []float64{0.03, 0.04} {
		points := Timing{WarmUp: warmUp}.window(samples, 100_000)
		first, last := points[0], points[len(points)-1]
		if rate := float64(last.progress-first.progress) / last.at.Sub(first.at).Seconds(); math.Abs(rate-2000) > 1 {
			t.Errorf("from %d records on, the rate is %.0f, want 2000", first.progress, rate)
		}
	}
}

func TestASlowSystemWarmsUpByTheClock(t *testing.T) {
	timing := Timing{WarmUp: 0.5, LongestWarmUp: 2 * time.Second, Window: 3 * time.Second}
	points := timing.window(committing(time.Second, 20_000), 1e9)
	if points[0].progress != 3000 {
		t.Errorf("timing starts at %d records, want 3000", points[0].progress)
	}
	if timing.full(points[:3]) || !timing.full(points[:4]) {
		t.Error("a window of 3 s must be full at the fourth commit, and not before")
	}
}
