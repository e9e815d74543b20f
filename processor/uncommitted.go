package processor

import "slices"

// Most jobs run before their batch commits, since after a crash the same record makes the same request with
// the same idempotency key. That fails where the order of events decides what is sent:
//
//   - Two copies of an event have different keys under `latest`, behind `dedupe`, and under `repeats: drop`
//     with `forget_after`. If they come by different inputs, the other may be read first after a crash.
//   - For the same reason, a call may see another state or another copy, and send another request under one key.
//   - A retry that is due races with an operator's correction.
//
// There a job waits until the batch that gave its record its place has committed.

// Commit names the batch that must commit before a job may run.
type Commit uint8

// A caller flushes a batch only once the one before has committed, so no job waits for an earlier one.
const (
	NoCommit     Commit = iota
	FlushedBatch        // the one that Flush ended last
	OpenBatch           // the one that Flush will end next
)

// uncommitted holds the records whose jobs wait for a commit.
type uncommitted struct {
	strays, all   bool // whether new strays do, and also all other new records
	open, flushed map[Origin]bool
}

func newUncommitted(rules *Rules, layout Layout) uncommitted {
	races := rules.callsDependOnOrder()
	// With no sequence rule a task reads its source before its inbox, so no stray can displace a record
	// of its only source. With one, it reads them in no fixed order.
	anyMayLose := layout.SeveralSources || rules.Order.Sequence != nil && rules.Order.DropRepeats && rules.Order.ForgetAfter > 0
	return uncommitted{strays: races, all: races && anyMayLose}
}

func (r *Rules) callsDependOnOrder() bool {
	if r.Order.Sequence != nil {
		copiesDiffer := r.Order.DropRepeats || r.Order.Identity != nil
		return copiesDiffer && slices.ContainsFunc(r.Steps, func(s Step) bool { return s.Concurrency > 0 })
	}
	keepsState := slices.ContainsFunc(r.Steps, func(s Step) bool {
		return slices.Contains([]string{"set", "transitions", "number", "handler"}, s.Kind)
	})
	dropsCopies := r.Order.Latest != nil
	for _, step := range r.Steps {
		if step.Concurrency > 0 && dropsCopies || step.Kind == "call" && keepsState {
			return true
		}
		dropsCopies = dropsCopies || step.Kind == "dedupe"
	}
	return false
}

// noteJudged is told of each record that meets the order rule.
func (p *Processor) noteJudged(e *event) {
	if u := &p.uncommitted; u.strays && (u.all || e.Partition != p.layout.Task) {
		u.add(e)
	}
}

func (u *uncommitted) add(e *event) {
	if u.open == nil {
		u.open = map[Origin]bool{}
	}
	u.open[originOf(&e.Record)] = true
}

func (u *uncommitted) flush() { u.open, u.flushed = nil, u.open }

// Awaits says which batch must commit before j may run. Ask before the next Flush. A caller whose
// Flush commits at once, and that loses nothing in a crash, need not ask.
func (p *Processor) Awaits(j Job) Commit {
	switch origin := originOf(&j.tx.in.Record); {
	case p.uncommitted.open[origin]:
		return OpenBatch
	case p.uncommitted.flushed[origin]:
		return FlushedBatch
	}
	return NoCommit
}
