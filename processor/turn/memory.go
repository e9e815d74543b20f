package turn

import (
	"context"

	"github.com/eosproc/eosproc/internal/budget"
)

// Bytes is the size of the turn's record, state, replies and outputs.
func (tx *Tx) Bytes() int {
	bytes := tx.In.Size() + len(tx.In.Scope.State)
	for i := range tx.In.Calls {
		bytes += len(tx.In.Calls[i].Reply)
	}
	for i := range tx.Outputs {
		bytes += tx.Outputs[i].Size()
	}
	return bytes
}

// HoldForTurn releases a claim when the Tx is cleared, or when ctx ends, after which it may never be.
func (tx *Tx) HoldForTurn(ctx context.Context, claim *budget.Claim) {
	stop := context.AfterFunc(ctx, claim.Release)
	tx.releases = append(tx.releases, func() {
		stop()
		claim.Release()
	})
}

func (tx *Tx) releaseClaims() {
	for _, release := range tx.releases {
		release()
	}
	tx.releases = nil
}
