package simulation

import (
	"context"
	"errors"
	"time"

	"github.com/eosproc/eosproc/topology/plan"
	"github.com/eosproc/eosproc/txn"
)

// reset does what `eosproc reset --force` does to the stage named stage, whose instances must be down.
// It returns the hazards that it accepted.
func (w *world) reset(compiled *plan.Plan, request txn.ResetRequest) (hazards []string) {
	direct := *compiled
	direct.Cluster.Dial = w.network.DialContext
	planned, err := direct.Stage("stage")
	w.must(err)
	stored := txn.NewStored(w.client, &direct, planned, w.log)
	// A process that crashed is in the group for a while, and its last request may yet arrive.
	for deadline := time.Now().Add(patience); !w.failed(); time.Sleep(time.Second) {
		if hazards, err = w.tryReset(stored, request); err == nil {
			w.count(map[bool]string{true: "a reset clears the state", false: "a reset keeps the state"}[request.ClearState], false)
			break
		} else if time.Now().After(deadline) {
			w.fail("the stage cannot be reset: %v", err)
		}
	}
	return hazards
}

func (w *world) tryReset(stored *txn.Stored, request txn.ResetRequest) (hazards []string, err error) {
	ctx := context.Background()
	if members, err := stored.Members(ctx); err != nil || len(members) > 0 {
		return nil, errors.Join(errors.New("its group is not empty"), err)
	}
	if err := stored.Fence(ctx); err != nil {
		return nil, err
	}
	planned, err := stored.PlanReset(ctx, request)
	if err != nil {
		return nil, err
	}
	w.log.Info("simulator: a reset", "clears", request.ClearState, "moves", planned.Moves, "hazards", planned.Hazards)
	return planned.Hazards, stored.ApplyReset(ctx, planned)
}

var toStart = []txn.Target{{}}
