package operate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/internal/ops/reset"
	"github.com/eosproc/eosproc/processor/core"
)

// Audit is something that an operator did.
type Audit struct {
	Time      time.Time `json:"time"`
	By        string    `json:"by"`
	Action    string    `json:"action"` // retry, skip, clear-position or reset
	Key       *Key      `json:"key,omitempty"`
	Corrected bool      `json:"corrected,omitempty"`
	NewKey    string    `json:"new_key,omitempty"`
	Force     bool      `json:"force,omitempty"`
	Done      bool      `json:"done"`
	Result    string    `json:"result"`
}

// Audits returns the last limit audit records, oldest first: the resets, and the commands for key, or for
// any if it is nil.
func (s *Stage) Audits(ctx context.Context, key *Key, limit int) ([]Audit, error) {
	audits := []Audit{}
	span, err := s.journalSpan(ctx)
	if err != nil {
		return nil, err
	}
	var mention []byte // spares decoding the other keys' records
	if key != nil {
		mention, _ = json.Marshal(key.bytes())
	}
	err = kafka.ReadRange(ctx, s.plan.Cluster, span, func(r *kgo.Record) error {
		if plan := reset.In(r.Key, r.Value); plan != nil {
			audits = append(audits, auditOfReset(plan))
		} else if !bytes.Contains(r.Value, mention) && !bytes.Contains(r.Value, []byte(core.ClearPosition)) {
			return nil
		} else if a, ok := auditIn(r); ok && (key == nil || concerns(a, *key)) {
			audits = append(audits, Audit{
				Time: a.Time, By: a.Command.By, Action: string(a.Command.Action), Key: keyOf(a.Command.Key),
				Corrected: a.Corrected, NewKey: a.Command.NewKey, Force: a.Command.Force, Done: a.Done, Result: a.Result,
			})
		}
		audits = audits[max(len(audits)-limit, 0):]
		return nil
	})
	return audits, err
}

// concerns counts the clearing of all positions once, though each task has an audit record of it.
func concerns(a core.Audit, key Key) bool {
	if a.Command.Key == nil {
		return a.Command.Action == core.ClearPosition && a.Task == 0
	}
	return Key(a.Command.Key) == key
}

func auditIn(r *kgo.Record) (a core.Audit, ok bool) {
	ok = string(r.Key) == core.AuditKey && json.Unmarshal(r.Value, &a) == nil
	return a, ok
}

func auditOfReset(r *reset.Plan) Audit {
	result := "reset the stage and kept its state"
	if r.ClearState {
		result = "reset the stage and cleared its state"
	}
	if len(r.Hazards) > 0 {
		result += ", with --force"
	}
	return Audit{Time: r.Time, By: r.By, Action: "reset", Done: true, Result: result}
}

// journalSpan does not wait for open transactions, as a dead instance's would delay every answer.
func (s *Stage) journalSpan(ctx context.Context) (offsets.Range, error) {
	journal := s.stage.Rules.Journal()
	ends, err := kadm.NewClient(s.client).ListCommittedOffsets(ctx, journal)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return offsets.Range{}, fmt.Errorf("listing the offsets of %s: %w", journal, err)
	}
	return offsets.Range{Topic: journal, To: ends[journal][0].Offset}, nil
}
