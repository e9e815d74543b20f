package txn

import (
	"context"
	"encoding/json"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/processor/core"
)

// callHistory is what the journal tells of calls that a replay would not make as they were made.
//
// An audit does not say which record it was about, but it is later than that record. So what counts is all
// that is later than the oldest record that is read again.
type callHistory struct {
	oldest    time.Time
	inFormat1 bool // the journal has been read up to a point before the upgrade

	newKey, corrected, correctedInFormat1 *core.Audit // the last of each
	ranThen                               *stepList   // the steps that the oldest record met, if they are on record
}

func (h *callHistory) note(entry *kgo.Record) error {
	switch string(entry.Key) {
	case upgradeKey:
		h.inFormat1 = false
	case stepsKey:
		var version stepsRecord
		if json.Unmarshal(entry.Value, &version) == nil && (h.ranThen == nil || entry.Timestamp.Before(h.oldest)) {
			h.ranThen = &version.Steps
		}
	case core.AuditKey:
		switch audit := new(core.Audit); {
		case json.Unmarshal(entry.Value, audit) != nil || !audit.Done || audit.Time.Before(h.oldest):
		case audit.Command.NewKey != "":
			h.newKey = audit
		case audit.Corrected && h.inFormat1:
			h.correctedInFormat1 = audit
		case audit.Corrected:
			h.corrected = audit
		}
	}
	return nil
}

// explainCallHistory warns of calls that would go out under a key that the service has not seen.
func (p *resetPlanner) explainCallHistory(ctx context.Context, r *Reset, oldest time.Time) error {
	if p.earlier.Homes == 0 { // the journal is lost
		return nil
	}
	h := callHistory{oldest: oldest, inFormat1: p.earlier.history.firstFormat == 1}
	if err := kafka.ReadCommitted(ctx, p.engine.plan.Cluster, []string{p.rules.Journal()}, false, h.note); err != nil {
		return err
	}
	if a := h.newKey; a != nil {
		r.hazard("An operator used `retry --new-key`, last at %s for step %q and key %q. Read again, such a record calls under its first "+
			"idempotency key, so the service may act a second time. To avoid that, choose a place after that time.",
			a.Time.Format(time.RFC3339), a.Command.NewKey, a.Command.Key)
	}
	if a := h.correctedInFormat1; a != nil {
		r.hazard("An operator corrected records under the first release, last at %s for key %q. Correcting such a record again gives its call "+
			"another idempotency key than it had then, so the service would act a second time. Skip it instead, or choose a place after that time.",
			a.Time.Format(time.RFC3339), a.Command.Key)
	}
	if a := h.corrected; a != nil {
		r.effect("An operator corrected records, last at %s for key %q. Give each the same content again, and its call has the same idempotency key. "+
			"Any other correction is a new request.", a.Time.Format(time.RFC3339), a.Command.Key)
	}
	for _, step := range p.rules.Owners {
		if step.CallsOut && h.ranThen != nil && h.ranThen.named(step.Name) == nil {
			r.hazard("The step %s was added later than some of the records that are read again, and would now run for them too.", step.Name)
		}
	}
	return nil
}
