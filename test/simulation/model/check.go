package model

import (
	"fmt"
	"slices"
)

// fate is what the committed records show of one input.
type fate struct {
	released, refused, stale int
	letters                  []Letter
	retried                  int // its letters that were fed in again
	corrected, givenUp       bool
}

func (f *fate) outcomes() int { return f.released + f.refused + f.stale + len(f.letters) }

// unseen is 1 for a record that is on its way, held, filtered or a duplicate: each replay adds a life to
// its first, and each outcome takes one.
func (f *fate) unseen() int { return 1 + f.retried - f.outcomes() }

func (f *fate) hadTurn() bool {
	return f.released+f.refused > 0 || slices.ContainsFunc(f.letters, Letter.failedInSteps)
}

func (l Letter) failedInSteps() bool { return l.Reason == "rejected" || l.Reason == "exhausted" }

type checker struct {
	*History
	fates      []fate
	byKey      map[string][]Input
	closed     map[string]bool // by letter id
	gapSkipped map[string]bool // by key, by an operator
	findings   []Finding
}

// Check returns every way in which h falls short of the promise, or has not come to rest.
func (h *History) Check() []Finding {
	if len(h.Unstable) > 0 { // it hides what other tasks have committed behind it
		return []Finding{{Promise: Drains, Detail: fmt.Sprintf("a transaction is open on %v", h.Unstable), Pending: true}}
	}
	c := h.read()
	for _, in := range h.Inputs {
		c.checkOnce(in)
		c.checkJustified(in)
	}
	c.checkOutputs()
	c.checkTotals()
	if c.checkRest() {
		c.checkNothingIsLeft()
	}
	return c.findings
}

// OpenLetters returns the dead letters that no command has closed.
func (h *History) OpenLetters() []Letter {
	closed := h.read().closed
	return slices.DeleteFunc(slices.Clone(h.Letters), func(l Letter) bool { return closed[l.ID] })
}

func (c *checker) broken(p Promise, format string, args ...any) {
	c.findings = append(c.findings, Finding{Promise: p, Detail: fmt.Sprintf(format, args...)})
}

func (c *checker) pending(p Promise, format string, args ...any) {
	c.findings = append(c.findings, Finding{Promise: p, Detail: fmt.Sprintf(format, args...), Pending: true})
}

func (h *History) read() *checker {
	c := &checker{
		History: h, fates: make([]fate, len(h.Inputs)),
		byKey: map[string][]Input{}, closed: map[string]bool{}, gapSkipped: map[string]bool{},
	}
	for _, in := range h.Inputs {
		c.byKey[in.Key] = append(c.byKey[in.Key], in)
	}
	for _, out := range h.All {
		c.fates[out.Input].released++
	}
	for _, out := range h.Refused {
		c.fates[out.Input].refused++
	}
	for _, out := range h.Stale {
		c.fates[out.Input].stale++
	}
	owners := map[string]*fate{}
	for _, l := range h.Letters {
		if owners[l.ID] != nil {
			c.broken(Once, "two dead letters have the id %s", l.ID)
		}
		owners[l.ID] = &c.fates[l.Input]
		owners[l.ID].letters = append(owners[l.ID].letters, l)
	}
	for _, audit := range h.Audits {
		if audit.Done {
			c.readAudit(audit, owners[audit.Command.Letter])
		}
	}
	return c
}

func (c *checker) readAudit(audit Audit, owner *fate) {
	switch command := audit.Command; {
	case command.Gap != nil:
		c.gapSkipped[string(command.Key)] = true
	case command.Retrying != nil:
		i := slices.IndexFunc(c.Inputs, func(in Input) bool {
			return in.Partition == command.Retrying.Partition && in.Offset == command.Retrying.Offset
		})
		if f := &c.fates[i]; command.Action == "skip" && len(f.letters) == 0 {
			c.broken(Accounted, "%v was skipped, and left no dead letter", c.Inputs[i])
		} else if command.Action == "skip" {
			f.givenUp, c.closed[f.letters[len(f.letters)-1].ID] = true, true
		}
	case owner == nil:
		c.broken(Accounted, "the dead letter %s was closed, but never written", command.Letter)
	case c.closed[command.Letter]:
		c.broken(Once, "the dead letter %s was closed twice", command.Letter)
	case command.Action == "skip":
		c.closed[command.Letter] = true
	default:
		c.closed[command.Letter], owner.corrected = true, owner.corrected || audit.Corrected
		owner.retried++
	}
}

// other reports whether another readable record of in's key matches.
func (c *checker) other(in Input, matches func(Input, *fate) bool) bool {
	return slices.ContainsFunc(c.byKey[in.Key], func(o Input) bool {
		return o.ID != in.ID && o.Conduct != Garbage && matches(o, &c.fates[o.ID])
	})
}

func (c *checker) checkOnce(in Input) {
	f := &c.fates[in.ID]
	if f.unseen() < 0 || f.released+f.refused+f.stale > 1 {
		c.broken(Once, "%v took effect more than once: %+v", in, *f)
	}
	sameTurn := func(o Input, its *fate) bool {
		return its.hadTurn() && (c.Rule == Sequence && o.Number == in.Number || c.Rule == Latest && o.Event == in.Event)
	}
	if f.hadTurn() && c.other(in, sameTurn) {
		c.broken(Once, "%v was released, and so was another record with its number", in)
	}
}

// checkJustified asks whether the topology explains each outcome of a record.
func (c *checker) checkJustified(in Input) {
	f := &c.fates[in.ID]
	passes := f.corrected || slices.Contains([]Conduct{Passes, Slow, Flaky}, in.Conduct) || in.waitsForService() && !c.ServiceDown
	mayBeStale := c.Rule == Latest && c.other(in, func(o Input, _ *fate) bool {
		return o.Number > in.Number && (f.retried > 0 || o.Partition != in.Partition || o.Offset < in.Offset)
	})
	if f.released > 0 && !passes || f.refused > 0 && in.Conduct != Refused || f.stale > 0 && !mayBeStale {
		c.broken(Accounted, "%v has a fate that nothing explains: %+v", in, *f)
	}
	for _, l := range f.letters {
		if !c.explains(in, l.Reason) {
			c.broken(Accounted, "%v was dead-lettered as %s without cause", in, l.Reason)
		}
	}
}

func (c *checker) explains(in Input, reason string) bool {
	switch reason {
	case "rejected":
		return in.Conduct == Rejected || in.Conduct == Denied
	case "exhausted":
		return in.Conduct == Broken || c.fates[in.ID].givenUp
	case "unreadable":
		return in.Conduct == Garbage
	case "conflict":
		return c.Rule == Sequence && c.other(in, func(o Input, _ *fate) bool { return o.Number == in.Number && o.Event != in.Event })
	case "late":
		return c.maySkip(in.Key) && !c.other(in, func(o Input, its *fate) bool { return o.Number == in.Number && its.hadTurn() })
	}
	return false
}

func (c *checker) maySkip(key string) bool {
	return c.Rule == Sequence && (c.SkipsGaps || c.gapSkipped[key])
}

func (e Event) waitsForService() bool {
	return e.Conduct == Hangs || e.Conduct == Postponed || e.Conduct == Deaf
}
