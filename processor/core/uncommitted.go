package core

// Most jobs run before their batch commits, since after a crash the same record makes the same request with
// the same idempotency key. That fails where a task reads several inputs, as a crash may change their order:
//
//   - Another copy of the event may win. It has another key if that holds its origin or its spelling.
//   - The call may see another state, and so send another request under the same key.
//   - A retry races with an operator's correction, and a replayed letter with its key's later records.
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

func newUncommitted(rules *Rules, layout Layout, totals Totals) uncommitted {
	races := rules.callsDependOnOrder()
	order := &rules.Order
	reusesNumbers := order.DropRepeats && order.ForgetAfter > 0
	return uncommitted{strays: races, all: races && (layout.SeveralSources || order.Sequence != nil && (reusesNumbers || totals.Received > 0))}
}

// SourceGoesFirst reports that a stray must not pass the records that the task's source had before it.
// With no sequence rule that keeps a key in order. With one it holds only until the task's first stray, since
// up to then the source's records call before they commit, and after a crash they must win again.
func (p *Processor) SourceGoesFirst() bool {
	return p.rules.Order.Sequence == nil || p.uncommitted.strays && !p.uncommitted.all
}

func (r *Rules) callsDependOnOrder() bool {
	dropsCopies := !r.InArrivalOrder()
	for _, step := range r.Steps {
		effects := step.Effects()
		if step.Concurrency > 0 && dropsCopies || effects.CallsOut && !effects.Opaque && r.KeepsState() {
			return true
		}
		dropsCopies = dropsCopies || effects.DropsRepeats()
	}
	return false
}

// noteJudged is told of each record that meets the order rule.
func (p *Processor) noteJudged(e *event) {
	if u := &p.uncommitted; u.strays && (u.all || e.Partition != p.layout.Task) {
		u.add(e)
		u.all = u.all || p.rules.Order.Sequence != nil // see SourceGoesFirst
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
