package operate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/internal/offsets"
	"github.com/eosproc/eosproc/internal/ops/reset"
	"github.com/eosproc/eosproc/processor/stored"
)

// Audit is something that an operator did. Its Action is retry, skip, clear-position or reset.
type Audit struct {
	Time      time.Time `json:"time"`
	By        string    `json:"by"`
	Action    string    `json:"action"`
	Key       *Key      `json:"key,omitempty"`
	Corrected bool      `json:"corrected,omitempty"`
	NewKey    string    `json:"new_key,omitempty"`
	Force     bool      `json:"force,omitempty"`
	Done      bool      `json:"done"`
	Result    string    `json:"result"`
}

const (
	// listedAudits is how many of a key's audit records are shown.
	listedAudits = 20
	// recentOffsets is how much of the journal's end is searched for them, unless its whole history is asked for. An
	// index by key would find them all at once, but it would grow with every command, and each restore would read it.
	recentOffsets = 20_000
)

// addAudits gives a report the last resets and commands that concern key, oldest first.
func (s *Stage) addAudits(ctx context.Context, report *KeyReport, key Key, history bool) error {
	journal, err := s.committedJournal(ctx)
	if err != nil {
		return err
	}
	if !history {
		journal.From = max(journal.To-recentOffsets, 0)
	}
	defer s.progress(journalPhase, 0, 0)
	audits := []Audit{}
	encodedKey, _ := json.Marshal(key.bytes()) // Searching for it spares decoding the other keys' records.
	err = kafka.ReadRange(ctx, s.plan.Cluster, journal, func(r *kgo.Record) error {
		if journal.From > 0 && report.AuditsSince.IsZero() {
			report.AuditsSince = r.Timestamp.UTC()
		}
		if r.Offset%8192 == 0 {
			s.progress(journalPhase, r.Offset, journal.To)
		}
		if plan := reset.In(r.Key, r.Value); plan != nil {
			audits = append(audits, auditOfReset(plan))
		} else if !bytes.Contains(r.Value, encodedKey) && !bytes.Contains(r.Value, []byte(stored.ClearPosition)) {
			return nil
		} else if a := stored.AuditIn(r.Key, r.Value); a != nil && concerns(*a, key) {
			audits = append(audits, Audit{
				Time: a.Time, By: a.Command.By, Action: string(a.Command.Action), Key: keyOf(a.Command.Key),
				Corrected: a.Corrected, NewKey: a.Command.NewKey, Force: a.Command.Force, Done: a.Done, Result: a.Result,
			})
		}
		audits = audits[max(len(audits)-listedAudits, 0):]
		return nil
	})
	report.Audits = audits
	return err
}

// concerns reports whether a command was for key. Each task writes an audit record when all positions are
// cleared, so only that of task 0 counts.
func concerns(a stored.Audit, key Key) bool {
	if a.Command.Key == nil {
		return a.Command.Action == stored.ClearPosition && a.Task == 0
	}
	return Key(a.Command.Key) == key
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

// committedJournal returns the journal's offsets up to its last stable one. It does not wait for open
// transactions, because a dead instance's would delay every answer.
func (s *Stage) committedJournal(ctx context.Context) (offsets.Range, error) {
	journal := s.stage.Rules.Journal()
	ends, err := s.stage.Admin.ListCommittedOffsets(ctx, journal)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return offsets.Range{}, fmt.Errorf("cannot list the offsets of topic %s: %w", journal, err)
	}
	return offsets.Range{Topic: journal, To: ends[journal][0].Offset}, nil
}
