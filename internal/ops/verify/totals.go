package verify

import (
	"fmt"

	"github.com/eosproc/eosproc/processor/core"
)

func addTotals(sum *core.Totals, t core.Totals) {
	sum.Read += t.Read
	sum.Received += t.Received
	sum.Forwarded += t.Forwarded
	sum.Released += t.Released
	sum.Refused += t.Refused
	sum.Held += t.Held
	sum.Duplicate += t.Duplicate
	sum.Stale += t.Stale
	sum.Filtered += t.Filtered
	sum.Tombstones += t.Tombstones
	sum.SkippedGaps += t.SkippedGaps
	sum.Letters.Rejected += t.Letters.Sum() // only the sum is used
}

// checkTotals compares the checkpoints' counts with each other, with the state, and with the audit's own.
func (a *audit) checkTotals() {
	for number, t := range a.cut.tasks {
		a.checkTask(number, t)
	}
	c := &a.cut
	if c.keptStateThroughReset() {
		return
	}
	if home := c.totals.Received - a.history.foreign; !a.history.lettersLost && c.totals.Forwarded != home+int64(len(c.travelling)) {
		a.flagTotals("%d strays were forwarded, but %d came home and %d are on their way", c.totals.Forwarded, home, len(c.travelling))
	}
	if a.unseen != "" || a.history.lettersLost {
		return
	}
	f := &a.Fates
	for _, fate := range []struct {
		name             string
		audited, counted int64
	}{
		{"released", f.Released, c.totals.Released},
		{"refused", f.Refused, c.totals.Refused},
		{"held", f.Held, c.totals.Held},
		{"duplicate", f.Duplicate, c.totals.Duplicate},
		{"stale", f.Stale, c.totals.Stale},
		{"filtered", f.Filtered, c.totals.Filtered},
		{"dropped as tombstones", f.Tombstones, c.totals.Tombstones},
	} {
		switch off := max(fate.audited-fate.counted, fate.counted-fate.audited-f.Undecided-f.Unaccounted); {
		case off <= 0:
		case off <= a.assumed.Records:
			a.limit(a.assumed.Reason)
		default:
			d := Discrepancy{Kind: Totals}
			detail := fmt.Sprintf("the checkpoints count %d records as %s, but the audit finds %d", fate.counted, fate.name, fate.audited)
			// After a reset the earlier outputs hide a loss, so only the counts show it.
			if fate.name == "duplicate" && fate.counted > fate.audited && a.expiredID != nil {
				d, detail = *a.expiredID, withCause(detail, "this record is no duplicate: "+causeExpired)
			}
			d.Detail = detail
			a.flag(d)
		}
	}
}

func (a *audit) checkTask(number int, t *task) {
	totals := t.totals()
	came := totals.Read + totals.Received + totals.Replayed
	went := totals.Forwarded + totals.Held + totals.Released + totals.Refused + totals.Dropped() + totals.Letters.Sum()
	if came != went {
		a.flagTotals("task %d has taken %d records, but its checkpoint gives fates to %d", number, came, went)
	}
	var held, open int64
	for _, kept := range t.kept {
		if kept.Letter > 0 {
			open++
		} else {
			held++
		}
	}
	if held != totals.Held || open != totals.OpenLetters {
		a.flagTotals("task %d counts %d held records and %d open letters, but its state has %d and %d", number, totals.Held, totals.OpenLetters, held, open)
	}
}
