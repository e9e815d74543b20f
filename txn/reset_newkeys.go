package txn

import (
	"context"
	"encoding/json"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/processor"
)

// explainNewKeys warns of calls that `retry --new-key` made. A record that is read again calls under its
// first key, for which the service has done nothing yet, so it would act a second time.
//
// An audit does not say which record it was about, but it is later than that record. So those count that
// are later than the oldest record that is read again.
func (p *resetPlanner) explainNewKeys(ctx context.Context, r *Reset, oldest time.Time) error {
	if p.earlier.Homes == 0 { // the journal is lost
		return nil
	}
	var last *processor.Audit
	err := kafka.ReadCommitted(ctx, p.engine.plan.Cluster, []string{p.rules.Journal()}, false, func(entry *kgo.Record) error {
		var audit processor.Audit
		if string(entry.Key) == processor.AuditKey && json.Unmarshal(entry.Value, &audit) == nil &&
			audit.Done && audit.Command.NewKey != "" && !audit.Time.Before(oldest) {
			last = &audit
		}
		return nil
	})
	if last != nil {
		r.hazard("An operator used `retry --new-key`, last at %s for step %q and key %q. Read again, such a record calls under its first "+
			"idempotency key, so the service may act a second time. To avoid that, choose a place after that time.",
			last.Time.Format(time.RFC3339), last.Command.NewKey, last.Command.Key)
	}
	return err
}
