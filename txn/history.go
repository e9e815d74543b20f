package txn

import (
	"github.com/eosproc/eosproc/processor/core"
)

const upgradeKey = "upgrade"

// history is the part of a journal that no reset changes.
type history struct {
	firstFormat, highestFormat int // of its agreements
	upgrade                    *upgradeRecord
	steps                      []stepList // oldest first
	waived                     waived
}

// upgradeRecord is the journal record that ends the upgrade from format 1. The first one wins.
type upgradeRecord struct {
	Format int `json:"format"`
	// MayHaveRead is what the sources held once the earlier release could no longer commit. It may have
	// called a service for any of it, also past its checkpoints.
	MayHaveRead []readSpan       `json:"may_have_read"`
	Spellings   *spellingsRecord `json:"spellings,omitempty"`
}

func (h *history) noteAgreement(a *agreement) {
	if h.firstFormat == 0 {
		h.firstFormat = a.Format
	}
	h.highestFormat = max(h.highestFormat, a.Format)
}

// note takes a journal record that is no agreement.
func (h *history) note(key string, value []byte) error {
	switch {
	case key == upgradeKey && h.upgrade == nil:
		h.upgrade = new(upgradeRecord)
		return decodeVersioned(value, h.upgrade)
	case key == waiverKey:
		if h.waived == nil {
			h.waived = waived{}
		}
		h.waived.note(value)
	case key == stepsKey:
		var version stepsRecord
		err := decodeVersioned(value, &version)
		h.steps = append(h.steps, version.Steps)
		return err
	}
	return nil
}

// NeedsUpgrade reports that the stage began in format 1, and that this release cannot run it yet.
func (a *agreement) NeedsUpgrade() bool {
	return a != nil && a.history.firstFormat == 1 && a.history.upgrade == nil
}

// UpgradeBegan reports that a release that writes format 1 can no longer start on the stage.
func (a *agreement) UpgradeBegan() bool { return a.history.highestFormat > 1 }

// Format1 returns the offsets of a task's partition of a source that a release that wrote format 1 may have read.
func (a *agreement) Format1(task int32, source string, id TopicID) []core.Span {
	if a.history.upgrade == nil {
		return nil
	}
	return spansOf(a.history.upgrade.MayHaveRead, task, source, id)
}
