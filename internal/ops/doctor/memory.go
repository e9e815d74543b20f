package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/eosproc/eosproc/topology/plan"
	"github.com/eosproc/eosproc/txn/pacing"
	"github.com/eosproc/eosproc/txn/setup"
	"github.com/eosproc/eosproc/txn/topics"
)

// memoryCheck asks whether `memory` holds the stages, as `eosproc run` does, and whether it limits their calls.
type memoryCheck struct{ *exam }

func (e memoryCheck) run(context.Context) {
	demand := setup.Demand(e.plan.Stages, e.facts())
	if demand.Check(e.plan.Memory) != nil {
		e.fault(Memory, e.plan.Name, "`memory` is too little, so eosproc does not start: "+demand.Explain(),
			fmt.Sprintf("set `memory: %dMiB` or more", demand.LeastMiB()))
		return
	}
	waiting := slices.DeleteFunc(slices.Clone(e.plan.Stages), func(s *plan.Stage) bool { return s.Rules.Steps.RunningBytes() == 0 })
	for _, stage := range waiting {
		e.checkConcurrency(stage, demand, len(waiting))
	}
}

func (e memoryCheck) checkConcurrency(stage *plan.Stage, demand pacing.Demand, sharers int) {
	tasks := int(topics.Foresee(e.plan.Stages, e.facts()).Widest(stage.Sources))
	wanted := tasks * stage.Rules.Steps.RunningBytes()
	if has := demand.Calls(e.plan.Memory, sharers); has < wanted {
		e.warn(Memory, stage.Name, fmt.Sprintf("an instance with all %d tasks has memory for only %d%% of the calls and handlers that `concurrency` allows at once, "+
			"so the others would wait", tasks, 100*has/wanted),
			fmt.Sprintf("if the stage needs them all, set `memory: %dMiB` or run more instances; otherwise lower `concurrency`", demand.MiBForCalls(wanted, sharers)))
	}
}
