//go:build linux

package main

import (
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	growth = "partitions-added"
	// growthRounds ends the source's growth early, as more tasks would look like a leak.
	growthRounds = 3
	// mostMisses is how often in a row a kind may miss before the run fails.
	mostMisses = 5
)

// tally is one kind's part of the report.
type tally struct {
	Kind   string `json:"kind"`
	Hit    int    `json:"hit"`
	Missed int    `json:"missed"`
	// Evidence is that of the last hit.
	Evidence string `json:"evidence"`

	missesInARow int
}

// schedule deals the kinds in shuffled rounds, and starts each when it is due and has a free lane.
// A fault that misses is dealt again.
//
// A dealt kind is pending, then has a busy lane, and then ends as a hit or a miss. Each fault runs in a
// goroutine of its own and reports through ended, so only runFaults' goroutine touches the schedule.
// Drawing each fault at random would be simpler, but could leave a kind untried in a whole run.
type schedule struct {
	*rig
	random  *rand.Rand
	pending []kind
	rounds  int
	// busy has the lanes in which a fault is under way.
	busy    map[int]bool
	ended   chan ending
	tallies []tally
	hits    int
}

type ending struct {
	kind     kind
	lane     int
	took     time.Duration
	evidence string
	err      error
}

// runFaults returns when enough faults have hit, every kind among them, and all are repaired.
func (r *rig) runFaults() []tally {
	s := &schedule{rig: r, random: rand.New(rand.NewPCG(r.seed, 1)), busy: map[int]bool{}, ended: make(chan ending)}
	for _, k := range r.kinds {
		s.tallies = append(s.tallies, tally{Kind: k.name})
	}
	for start := time.Now(); len(s.busy) > 0 || r.ctx.Err() == nil && (s.hits < r.faults || slices.ContainsFunc(r.kinds, s.neverHit)); {
		due := 1 + int(float64(r.faults)*time.Since(start).Seconds()/r.duration.Seconds())
		if r.ctx.Err() == nil && s.hits+len(s.busy) < due {
			s.startNext()
		}
		select {
		case e := <-s.ended:
			s.note(e)
		case <-time.After(100 * time.Millisecond):
		}
	}
	return s.tallies
}

func (s *schedule) tallyOf(k kind) *tally {
	return &s.tallies[slices.IndexFunc(s.tallies, func(t tally) bool { return t.Kind == k.name })]
}

func (s *schedule) neverHit(k kind) bool { return s.tallyOf(k).Hit == 0 }

func (s *schedule) startNext() {
	enough := s.hits+len(s.busy) >= s.faults
	for i, k := range s.pending {
		free := slices.DeleteFunc(slices.Clone(k.lanes), func(lane int) bool { return s.busy[lane] })
		if len(free) > 0 && (!enough || s.neverHit(k)) {
			s.pending = slices.Delete(s.pending, i, i+1)
			s.start(k, free[s.random.IntN(len(free))])
			return
		}
	}
	// A slow lane may fall a round behind, but no further, so that it gets its share.
	if len(s.pending) == 0 && !enough || len(s.pending) < len(s.kinds)/2 && s.hits+len(s.busy)+len(s.pending) < s.faults {
		s.deal()
	}
}

func (s *schedule) deal() {
	round := slices.Clone(s.kinds)
	if s.rounds++; s.rounds > 1 {
		s.random.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
	}
	if s.rounds > growthRounds && len(round) > 1 {
		round = slices.DeleteFunc(round, func(k kind) bool { return k.name == growth })
	}
	s.pending = append(s.pending, round...)
}

func (s *schedule) start(k kind, lane int) {
	s.busy[lane] = true
	f := &fault{s.rig, lane, rand.New(rand.NewPCG(s.random.Uint64(), 2))}
	log.Printf("%s starts", k.name)
	go func() {
		start := time.Now()
		evidence, err := k.strike(f)
		s.ended <- ending{k, lane, time.Since(start).Round(100 * time.Millisecond), evidence, err}
	}()
}

func (s *schedule) note(e ending) {
	delete(s.busy, e.lane)
	switch t := s.tallyOf(e.kind); {
	case s.ctx.Err() != nil:
	case e.err == nil:
		s.hits++
		t.Hit, t.Evidence, t.missesInARow = t.Hit+1, e.evidence, 0
		log.Printf("%s hit (%d of %d) in %v: %s", t.Kind, s.hits, s.faults, e.took, e.evidence)
	case errors.Is(e.err, errMissed) && t.missesInARow+1 < mostMisses:
		t.Missed++
		t.missesInARow++
		s.pending = append(s.pending, e.kind)
		log.Printf("%s %v", t.Kind, e.err)
	default:
		s.fail(fmt.Errorf("%s: %w", t.Kind, e.err))
	}
}
