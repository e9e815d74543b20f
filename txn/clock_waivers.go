package txn

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/clock"
	"github.com/eosproc/eosproc/topology/plan"
)

const waiverKey = "stop-waiting"

// Waiver is an operator's word that a stage's clock need not wait for some inputs. It lasts for each until
// that input has been read up to the waiver's time, so nobody has to remember to take it back.
//
// It is a journal record, because the inbox may be the very input that is stuck. A second record ends it,
// or else it would apply again whenever a process started behind a backlog.
type Waiver struct {
	Format int       `json:"format"`
	Inputs []string  `json:"inputs"`
	Time   time.Time `json:"time"`
	By     string    `json:"by,omitempty"`
	Ended  bool      `json:"ended,omitempty"`
}

// waived holds, for each input that the clock does not wait for, the time that it must be read up to.
type waived map[string]time.Time

// note takes the value of a journal record.
func (w waived) note(value []byte) {
	var waiver Waiver
	if decodeVersioned(value, &waiver) != nil {
		return
	}
	for _, input := range waiver.Inputs {
		if !waiver.Ended {
			w[input] = waiver.Time
		} else if !w[input].After(waiver.Time) {
			delete(w, input)
		}
	}
}

// since leaves out what a reset has ended.
func (w waived) since(generation int64) waived {
	left := maps.Clone(w)
	maps.DeleteFunc(left, func(_ string, until time.Time) bool { return until.UnixMilli() < generation })
	return left
}

// Waived lists the inputs that an operator has told the stage's clock not to wait for.
func (a *agreement) Waived() []string {
	return slices.Sorted(maps.Keys(a.history.waived.since(a.Generation)))
}

// waivers holds those that are in force.
type waivers struct {
	until      waived
	caughtUp   map[string]bool // in this round, for every stage of the chain that reads the input
	next       int64           // in the journal
	generation int64
}

// follow reads what the journal has gained. A part of it could hold a waiver without its end, so a read
// that fails changes nothing.
func (w *waivers) follow(ctx context.Context, s *stage, end int64) error {
	if end <= w.next {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	client, err := newPartitionReader(s.engine.plan.Cluster, s.rules.Journal(), 0, kgo.NewOffset().At(w.next), kgo.FetchIsolationLevel(kgo.ReadUncommitted()))
	if err != nil {
		return err
	}
	defer client.Close()
	until := waived{}
	maps.Copy(until, w.until)
	err = readThrough(ctx, client, end-1, func(r *kgo.Record) error {
		if string(r.Key) == waiverKey {
			until.note(r.Value)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("reading %s: %w", s.rules.Journal(), err)
	}
	until = until.since(w.generation)
	for input, since := range until {
		if !w.until[input].Equal(since) {
			s.log.Warn("an operator has told the clock not to wait for an input, until that has caught up", "input", input)
		}
	}
	w.until, w.next = until, end
	return nil
}

func (w *waivers) covers(input string) bool {
	_, isWaived := w.until[input]
	return isWaived
}

// apply returns how far an input has been read, or instead if the clock does not wait for it.
func (w *waivers) apply(read clock.Bound, input string, instead clock.Bound) clock.Bound {
	until, isWaived := w.until[input]
	if !isWaived {
		return read
	}
	if w.caughtUp == nil {
		w.caughtUp = map[string]bool{}
	}
	if read.Time < until.UnixMilli() {
		w.caughtUp[input] = false
		return instead
	}
	if _, judged := w.caughtUp[input]; !judged {
		w.caughtUp[input] = true
	}
	return read
}

// takeCaughtUp returns the inputs that have caught up, by their waiver's time, and begins the next round.
func (w *waivers) takeCaughtUp() map[int64][]string {
	ending := map[int64][]string{}
	for input, caughtUp := range w.caughtUp {
		if at := w.until[input].UnixMilli(); caughtUp {
			ending[at] = append(ending[at], input)
		}
	}
	clear(w.caughtUp)
	return ending
}

// endCaughtUp ends the waivers of the inputs that have caught up. Other processes may do the same.
func (w *waivers) endCaughtUp(ctx context.Context, s *stage) error {
	for at, inputs := range w.takeCaughtUp() {
		end := Waiver{Format: format, Inputs: inputs, Time: time.UnixMilli(at).UTC(), Ended: true}
		if err := writeJournal(ctx, s.engine.plan.Cluster, s.rules.Journal(), waiverKey, end); err != nil {
			return err
		}
		for _, input := range inputs {
			delete(w.until, input)
		}
		s.log.Info("the clock waits again for inputs that have caught up", "inputs", inputs)
	}
	return nil
}

// PlanWaiver checks the names of some inputs: TOPIC/PARTITION, a whole topic, or an earlier stage.
func (s *Stored) PlanWaiver(ctx context.Context, names []string, by string) (*Waiver, error) {
	if err := s.MustBeUpgraded(ctx); err != nil {
		return nil, err
	}
	found, err := describeLeaders(ctx, s.engine.client, s.plan.InputTopics())
	if err != nil {
		return nil, err
	}
	w := &Waiver{Format: format, Time: time.Now().UTC().Truncate(time.Millisecond), By: by}
	for _, name := range names {
		inputs := s.inputsNamed(name, found)
		if len(inputs) == 0 {
			known := s.plan.InputTopics()
			for _, earlier := range s.plan.Earlier {
				known = append(known, earlier.Name)
			}
			return nil, fmt.Errorf("the clock of stage %s waits for no input %q: name TOPIC/PARTITION as `eosproc status` shows it, or one of %s",
				s.plan.Name, name, strings.Join(known, ", "))
		}
		w.Inputs = append(w.Inputs, inputs...)
	}
	return w, nil
}

func (s *Stored) inputsNamed(name string, found leaders) (inputs []string) {
	if slices.ContainsFunc(s.plan.Earlier, func(earlier *plan.Stage) bool { return earlier.Name == name }) {
		return []string{name}
	}
	for _, topic := range s.plan.InputTopics() {
		for p := range found.of(topic) {
			if name == topic || name == p.String() {
				inputs = append(inputs, p.String())
			}
		}
	}
	return inputs
}

// Waive puts a waiver in force.
func (s *Stored) Waive(ctx context.Context, w *Waiver) error {
	return writeJournal(ctx, s.engine.plan.Cluster, s.rules.Journal(), waiverKey, w)
}
