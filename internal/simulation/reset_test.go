package simulation

import (
	"context"
	"errors"
	"time"

	"github.com/eosproc/eosproc/internal/plan"
	"github.com/eosproc/eosproc/txn"
)

// reset does what `eosproc reset --force` does to the stage named stage, whose instances must be down.
func (w *world) reset(compiled *plan.Plan, request txn.ResetRequest) {
	direct := *compiled
	direct.Cluster.Dial = w.network.DialContext
	planned, err := direct.Stage("stage")
	w.must(err)
	stored := txn.NewStored(w.client, &direct, planned, w.log)
	// A process that crashed is in the group for a while, and its last request may yet arrive.
	for deadline := time.Now().Add(patience); !w.failed(); time.Sleep(time.Second) {
		if err = w.tryReset(stored, request); err == nil {
			return
		} else if time.Now().After(deadline) {
			w.fail("the stage cannot be reset: %v", err)
		}
	}
}

func (w *world) tryReset(stored *txn.Stored, request txn.ResetRequest) error {
	ctx := context.Background()
	if members, err := stored.Members(ctx); err != nil || len(members) > 0 {
		return errors.Join(errors.New("its group is not empty"), err)
	}
	if err := stored.Fence(ctx); err != nil {
		return err
	}
	planned, err := stored.PlanReset(ctx, request)
	if err != nil {
		return err
	}
	w.log.Info("simulator: a reset", "clears", request.ClearState, "moves", planned.Moves, "hazards", planned.Hazards)
	return stored.ApplyReset(ctx, planned)
}

var toStart = []txn.Target{{}}
