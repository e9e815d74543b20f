package bench

import (
	"runtime"
	"time"

	"github.com/eosproc/eosproc/test/kit/topic"
)

// sample is what a system had committed, and the CPU time that it had used, at one moment.
type sample struct {
	at time.Time
	// stable has the first sink's last stable offsets.
	stable topic.Offsets
	// progress is only about the number of records, because a sink's offsets count markers too.
	progress   int64
	cpuSeconds float64
	// committer is, for a commit point, the first partition that has moved since the one before.
	committer int
}

// Timing says which part of a throughput run is timed.
type Timing struct {
	// WarmUp is the share of the load that is committed before timing starts. It covers the start, the
	// first rebalance and a JVM's compiler.
	WarmUp float64 `json:"warm_up"`
	// LongestWarmUp, if set, ends the warm-up this long after the first commit, for very slow settings.
	LongestWarmUp time.Duration `json:"longest_warm_up_ns,omitempty"`
	// Window, if set, stops the run once this much of it was timed.
	Window time.Duration `json:"window_ns,omitempty"`
}

const (
	// tailShare of a load is not timed: a system that has run out of input waits for its last commit.
	tailShare = 0.03
	// burstSamples is the most samples that one commit is taken to spread over.
	burstSamples = 3
	// leastCommits in a window keep one odd commit from deciding the rate.
	leastCommits = 3
	// shortestSteady is the least time over which a rate and percentiles mean something.
	shortestSteady = time.Second
)

// window returns the commit points of the steady part of a run. Timing from one commit to another, and
// not by the clock, is fair to a system that commits once a second.
func (t Timing) window(samples []sample, goal int64) (points []sample) {
	var firstCommit time.Time
	for _, s := range commitPoints(samples) {
		if firstCommit.IsZero() {
			firstCommit = s.at
		}
		share := float64(s.progress) / float64(goal)
		warm := share >= t.WarmUp || t.LongestWarmUp > 0 && s.at.Sub(firstCommit) >= t.LongestWarmUp
		if warm && share <= 1-tailShare {
			points = append(points, s)
		}
	}
	return endInStep(points)
}

// endInStep ends a window with a commit of the thread that began it, if one is near. Threads commit at
// their own moments, and only then is as much of the others' work uncommitted at both ends.
func endInStep(points []sample) []sample {
	for last := len(points) - 1; last >= max(len(points)-runtime.NumCPU()-1, len(points)/2, leastCommits); last-- {
		if points[last].committer == points[0].committer {
			return points[:last+1]
		}
	}
	return points
}

// full reports whether the run may stop.
func (t Timing) full(points []sample) bool {
	return t.Window > 0 && len(points) > leastCommits && points[len(points)-1].at.Sub(points[0].at) >= t.Window
}

// commitPoints returns the samples that saw a commit, leaving out those that caught one halfway through
// its partitions. The last sample cannot be judged.
func commitPoints(samples []sample) (points []sample) {
	// moving counts the samples in a row that saw progress.
	moving := 0
	var before topic.Offsets
	for i := 1; i < len(samples)-1; i++ {
		if samples[i].progress == samples[i-1].progress {
			moving = 0
			continue
		}
		moving++
		if moving > burstSamples || samples[i+1].progress == samples[i].progress {
			point := samples[i]
			for point.committer < len(before) && before[point.committer] == point.stable[point.committer] {
				point.committer++
			}
			points, before = append(points, point), point.stable
		}
	}
	return points
}
