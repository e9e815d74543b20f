package txn

import (
	"context"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eosproc/eosproc/state"
	"github.com/eosproc/eosproc/topology/plan"
	"github.com/eosproc/eosproc/txn/pacing"
	"github.com/eosproc/eosproc/txn/setup"
	"github.com/eosproc/eosproc/txn/topics"
)

// peakLasts is how long the stores make way for a need that has passed.
const peakLasts = 10 * time.Minute

func divideAmong(stages []*plan.Stage, memory *pacing.Memory) map[string]*pacing.StageMemory {
	parts := map[string]*pacing.StageMemory{}
	for _, stage := range stages {
		var getsReply []bool
		for _, step := range stage.Rules.Steps {
			getsReply = append(getsReply, step.Effects().Reply != "")
		}
		parts[stage.Name] = memory.AddStage(stage.Rules.Steps.RunningBytes() > 0, getsReply...)
	}
	return parts
}

// joinMemory counts a new task, of whose records nothing is known yet but their limit.
func (s *stage) joinMemory() *pacing.StageMemory {
	memory := s.process.stageMemory[s.Name]
	memory.AddTasks(1)
	largest, _ := setup.LargestTurn(s.Stage.Stage, s.described.Load())
	memory.ExpectTurn(largest)
	return memory
}

// checkMemory runs before any stage creates a topic, so that its figure covers them all. If the topics cannot be
// described, it lets the stages start: each then reports its own error.
func (p *process) checkMemory(ctx context.Context, client *kgo.Client) error {
	var names []string
	for _, stage := range p.plan.Stages {
		names = slices.Concat(names, stage.Sources, stage.Rules.Written())
	}
	slices.Sort(names)
	ctx, cancel := context.WithTimeout(ctx, setUpPatience)
	defer cancel()
	if described, _ := topics.Describe(ctx, client, slices.Compact(names)...); described != nil {
		return setup.Demand(p.plan.Stages, described.Topics).Check(p.plan.Memory)
	}
	return nil
}

// fitStores keeps the stores within what the rest of the process leaves them, until ctx ends.
func (p *process) fitStores(ctx context.Context) {
	forget := time.NewTicker(peakLasts)
	defer forget.Stop()
	for {
		select {
		case <-p.memory.StoresMoved:
		case <-forget.C:
			p.memory.ForgetPeaks()
		case <-ctx.Done():
			return
		}
		p.dir.UsePercent(p.memory.StoresPercent())
	}
}

// TuneRuntime fits the garbage collector to a budget for the whole process. GOGC and GOMEMLIMIT win
// where they are set. A service that embeds a stage keeps its own settings by not calling it.
func TuneRuntime(memory int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		const binary = 32 << 20
		outside := binary + state.OutsideGo(pacing.NewMemory(memory, 1).Stores())
		// Go's limit is soft. The heap goes past it by what is allocated while a collection lags behind, and with
		// large records on a busy machine that was 30 MiB.
		lag := min(memory/12, 24<<20)
		debug.SetMemoryLimit((memory - outside - lag) / 100 * 93)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
}
