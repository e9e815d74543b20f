package model

import (
	"maps"
	"math"
	"slices"
	"time"
)

// Timed is an input of a stage with deadlines. Inputs with the same key and number have the same value.
type Timed struct {
	Key    string `json:"key"`
	Number int64  `json:"number"`
	Token  int    `json:"token"` // its id, for dedupe
	Last   bool   `json:"last"`

	ID int           `json:"-"`
	At time.Duration `json:"-"` // when it reached Kafka
}

// Deadlines are the settings of a stage that counts each key's records. A zero duration turns one off.
type Deadlines struct {
	Rule                               Rule
	SkipGapsAfter, Dedupe, ForgetAfter time.Duration
}

// Counted is an output: an input, and how many the key has had since it was new.
type Counted struct {
	Input int
	Count int64
}

// Outcome is what a stage makes of one key's inputs.
type Outcome struct {
	Outputs []Counted
	Late    []int // the inputs that are dead letters, in the order of their ids
}

// Prediction is the Outcome of a live run.
type Prediction struct {
	Outcome
	// Passed holds the outputs as a later stage's inputs, each with the time of its turn.
	Passed []Timed
	// Closest is the least time between an arrival and a deadline that decided its fate.
	Closest time.Duration
}

const never = time.Duration(math.MaxInt64)

// Live runs one key's inputs through a stage that reads each as it arrives, and takes no time over it.
// The inputs are in the order of their arrival.
func (d Deadlines) Live(inputs []Timed) Prediction {
	k := &liveKey{Deadlines: d, Prediction: Prediction{Closest: never}, seenUntil: map[int]time.Duration{}}
	k.forget()
	for _, in := range inputs {
		k.waitUntil(in.At)
		k.arrive(in)
	}
	k.waitUntil(never - 1)
	slices.Sort(k.Late)
	return k.Prediction
}

type liveKey struct {
	Deadlines
	Prediction
	now       time.Duration
	seenUntil map[int]time.Duration // by token; it outlives forget_after

	count, next int64
	taken       map[int64]bool
	early       map[int64]Timed
	progressed  time.Duration // the latest arrival of a record that has had its turn
	forgetAt    time.Duration
}

func (k *liveKey) forget() {
	k.count, k.next, k.forgetAt = 0, 1, never
	k.taken, k.early = map[int64]bool{}, map[int64]Timed{}
}

func (k *liveKey) deadline() time.Duration {
	switch {
	case len(k.early) > 0:
		shown := never
		for _, in := range k.early {
			shown = min(shown, in.At)
		}
		return max(shown, k.progressed) + k.SkipGapsAfter
	case len(k.Late) > 0: // an open letter keeps its key
		return never
	}
	return k.forgetAt
}

func (k *liveKey) waitUntil(at time.Duration) {
	for due := k.deadline(); k.isOver(due, at); due = k.deadline() {
		if k.now = max(k.now, due); len(k.early) == 0 {
			k.forget()
			continue
		}
		k.next = slices.Min(slices.Collect(maps.Keys(k.early)))
		k.release()
	}
	k.now = at
}

func (k *liveKey) isOver(deadline, at time.Duration) bool {
	if deadline != never {
		k.Closest = min(k.Closest, (at - deadline).Abs())
	}
	return deadline <= at
}

func (k *liveKey) arrive(in Timed) {
	_, held := k.early[in.Number]
	switch {
	case k.Rule == Arrival:
		k.turn(in)
	case k.Rule == Latest:
		if in.Number >= k.next {
			k.next = in.Number + 1
			k.turn(in)
		}
	case held, k.taken[in.Number]:
	case in.Number < k.next:
		k.Late = append(k.Late, in.ID)
	default:
		k.early[in.Number] = in
		k.release()
	}
}

func (k *liveKey) release() {
	for in, held := k.early[k.next]; held; in, held = k.early[k.next] {
		delete(k.early, k.next)
		k.taken[k.next], k.progressed = true, max(k.progressed, in.At)
		k.next++
		k.turn(in)
	}
}

func (k *liveKey) turn(in Timed) {
	if until, seen := k.seenUntil[in.Token]; seen && !k.isOver(until, in.At) {
		return
	}
	if k.Dedupe > 0 {
		k.seenUntil[in.Token] = k.now + k.Dedupe
	}
	if k.forgetAt = never; in.Last && k.ForgetAfter > 0 {
		k.forgetAt = k.now + k.ForgetAfter
	}
	k.count++
	in.At = k.now
	k.Outputs, k.Passed = append(k.Outputs, Counted{in.ID, k.count}), append(k.Passed, in)
}
