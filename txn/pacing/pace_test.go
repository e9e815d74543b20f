package pacing

import (
	"testing"
	"time"
)

var now = time.Unix(1000, 0)

const ms = time.Millisecond

func TestCommitTime(t *testing.T) {
	// The slot is 5 ms away, and the last commit took 2 ms.
	upToDate := Pace{slot: now.Add(5 * ms), took: 2 * ms, polls: freshPolls}
	unpolled, slow, fixed, rare := upToDate, upToDate, upToDate, upToDate
	unpolled.polls, slow.polls, slow.took, fixed.interval, rare.interval = 1, 0, time.Second, time.Second, time.Minute
	for name, c := range map[string]struct {
		pace  Pace
		batch Batch
		want  time.Duration
	}{
		"a trickle commits in its slot":             {upToDate, Batch{}, 5 * ms},
		"and waits a little for its polls":          {unpolled, Batch{}, 9 * ms},
		"but not for long":                          {slow, Batch{}, 105 * ms},
		"an awaited batch goes at once":             {rare, Batch{Awaited: true, Full: true, WantsPermit: true}, 0},
		"so does a full one":                        {rare, Batch{Full: true, Large: true, Lag: 1}, 0},
		"unless it may yet become a large one":      {upToDate, Batch{Full: true, WantsPermit: true}, 3 * time.Second},
		"which waits for a longer interval":         {rare, Batch{Full: true, WantsPermit: true}, time.Minute},
		"a large batch waits for any backlog":       {upToDate, Batch{Large: true, Lag: 1}, time.Second},
		"and not once it has caught up":             {upToDate, Batch{Large: true}, 5 * ms},
		"a small batch waits for a deep backlog":    {upToDate, Batch{Lag: deepBacklog + 1}, 250 * ms},
		"and not for a shallow one":                 {upToDate, Batch{Lag: deepBacklog}, 5 * ms},
		"held jobs do not wait for a backlog":       {upToDate, Batch{HoldsJobs: true, Large: true, Lag: 1}, 5 * ms},
		"a fixed interval does not wait for either": {fixed, Batch{Large: true, Lag: deepBacklog + 1}, 5 * ms},
	} {
		c.batch.Changed, c.batch.Began = true, now
		if got := c.pace.CommitTime(c.batch, now).Sub(now); got != c.want {
			t.Errorf("%s: it commits in %v, want %v", name, got, c.want)
		}
	}
	if got := upToDate.CommitTime(Batch{LastCommit: now, Awaited: true}, now).Sub(now); got != time.Hour {
		t.Errorf("a batch with no changes commits in %v, want an hour", got)
	}
}

func TestPollTime(t *testing.T) {
	const afterTheCommit = -1
	early, due := Pace{slot: now.Add(5 * ms)}, Pace{slot: now}
	for name, c := range map[string]struct {
		pace    Pace
		reading Reading
		want    time.Duration
	}{
		"a backlog is fetched at once":             {early, Reading{Lag: 1, InFlight: true}, 0},
		"so is everything at a fixed interval":     {Pace{interval: time.Second, slot: early.slot}, Reading{InFlight: true}, 0},
		"a task that is caught up awaits its slot": {early, Reading{}, 5 * ms},
		"which it learns when its commit ends":     {due, Reading{InFlight: true}, afterTheCommit},
		"in its slot it brings itself up to date":  {Pace{slot: now, polls: 1}, Reading{TookRecords: true}, 0},
		"and then commits before it polls again":   {Pace{slot: now, polls: freshPolls}, Reading{TookRecords: true}, afterTheCommit},
		"unless the polls brought nothing":         {Pace{slot: now, polls: freshPolls}, Reading{}, 0},
	} {
		got := time.Duration(afterTheCommit)
		if at, known := c.pace.PollTime(c.reading, now); known {
			got = at.Sub(now)
		}
		if got != c.want {
			t.Errorf("%s: it polls in %v, want %v", name, got, c.want)
		}
	}
}

func TestOnlyPollsInTheSlotCount(t *testing.T) {
	p := Pace{slot: now}
	p.Polled(now.Add(-ms))
	if p.Polled(now); p.polls != 1 {
		t.Errorf("%d polls count, want 1", p.polls)
	}
}

func TestAFixedIntervalCountsFromTheStartOfACommit(t *testing.T) {
	p := NewPace(new(Slots), time.Second)
	p.Committed(now, now.Add(300*ms))
	if got := p.CommitTime(Batch{Changed: true}, now).Sub(now); got != time.Second {
		t.Errorf("the next commit starts %v after the last, want 1s", got)
	}
}
