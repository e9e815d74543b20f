package simulation

import (
	"context"
	"errors"
	"time"

	"github.com/eosproc/eosproc/internal/ops/reset"
	"github.com/eosproc/eosproc/topology/plan"
	consumergroup "github.com/eosproc/eosproc/txn/group"
	stagelink "github.com/eosproc/eosproc/txn/link"
)

// reset does what `eosproc reset --force` does to the stage named stage, whose instances must be down.
// It returns the hazards that it accepted.
func (w *world) reset(compiled *plan.Plan, request reset.Request) (hazards []string) {
	direct := *compiled
	direct.Cluster.Dial = w.network.DialContext
	planned, err := direct.Stage("stage")
	w.must(err)
	stage := stagelink.New(w.client, direct.Cluster, planned, w.log)
	// A process that crashed is in the group for a while, and its last request may yet arrive.
	for deadline := time.Now().Add(patience); !w.failed(); time.Sleep(time.Second) {
		if hazards, err = w.tryReset(&direct, stage, request); err == nil {
			w.count(map[bool]string{true: "a reset clears the state", false: "a reset keeps the state"}[request.ClearState], false)
			break
		} else if time.Now().After(deadline) {
			w.fail("the stage cannot be reset: %v", err)
		}
	}
	return hazards
}

func (w *world) tryReset(compiled *plan.Plan, stage *stagelink.Stage, request reset.Request) (hazards []string, err error) {
	ctx := context.Background()
	if members, err := consumergroup.Members(ctx, stage); err != nil || len(members) > 0 {
		return nil, errors.Join(errors.New("its group is not empty"), err)
	}
	if err := reset.Fence(ctx, stage); err != nil {
		return nil, err
	}
	planned, err := reset.NewPlan(ctx, compiled, stage, request)
	if err != nil {
		return nil, err
	}
	w.log.Info("simulator: a reset", "clears", request.ClearState, "moves", planned.Moves, "hazards", planned.Hazards)
	return planned.Hazards, planned.Apply(ctx, stage)
}

var toStart = []reset.Target{{}}
