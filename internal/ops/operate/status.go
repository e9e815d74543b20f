package operate

import (
	"context"
	"fmt"
	"sync"

	"github.com/eosproc/eosproc/txn"
	"github.com/eosproc/eosproc/txn/changelog"
	"github.com/eosproc/eosproc/txn/checkpoint"
	"github.com/eosproc/eosproc/txn/clockwatch"
	"github.com/eosproc/eosproc/txn/journal"
	"github.com/eosproc/eosproc/txn/topics"
)

// The phases of a task whose owner gave no account of it.
const (
	Stopped  txn.Phase = "stopped"  // it has no owner
	Assigned txn.Phase = "assigned" // its owner cannot be asked
)

// Status is a stage across all its instances.
type Status struct {
	Stage     string     `json:"stage"`
	Homes     int32      `json:"homes"` // zero if the stage has not run
	Instances []Instance `json:"instances"`
	Tasks     []Task     `json:"tasks"`
	// Clock is that of the home that is furthest behind. A stage that keeps no time has none.
	Clock *clockwatch.Status `json:"clock,omitempty"`
	// NotWaitingFor lists the inputs that the clock goes on without, by an operator's stop-waiting.
	NotWaitingFor []string `json:"not_waiting_for,omitempty"`
	// Upgrade says what the upgrade from an earlier format waits for. It is empty if none is needed.
	Upgrade string `json:"upgrade,omitempty"`
}

// Task is one task. Unless it is running, its figures come from its last checkpoint, and OldestWait is unknown.
type Task struct {
	txn.TaskStatus
	Member string `json:"member,omitempty"`
	Owner  string `json:"owner,omitempty"`
}

// Status describes every task. Its error wraps offline.ErrNeverRan if there are none yet.
func (s *Stage) Status(ctx context.Context) (Status, error) {
	status := Status{Stage: s.Name(), Instances: []Instance{}, Tasks: []Task{}}
	v, err := s.survey(ctx)
	if err != nil {
		return status, err
	}
	logs, err := topics.InputLogs(ctx, s.stage)
	if err != nil {
		return status, err
	}
	status.Homes, status.Instances = v.agreed.Homes, v.instances
	status.Upgrade, status.NotWaitingFor = v.upgradeWait(), v.agreed.Waived()
	count := v.agreed.Homes
	for _, source := range s.stage.Sources {
		count = max(count, int32(len(logs[source].Ends)))
	}
	checkpoints := sync.OnceValues(func() (map[int32]*checkpoint.Checkpoint, error) { return changelog.Checkpoints(ctx, s.stage) })
	for number := range count {
		t := v.taskAsOwned(number)
		if t.Phase != txn.Running {
			all, err := checkpoints()
			if err != nil {
				return status, err
			}
			t.fillFrom(all[number], v.agreed, logs)
		}
		status.Tasks = append(status.Tasks, t)
	}
	if status.Clock = slowestClock(status.Tasks); status.Clock == nil && !v.agreed.NeedsUpgrade() {
		if status.Clock, err = clockwatch.Survey(ctx, s.stage, v.agreed); err != nil {
			s.notice(fmt.Sprintf("cannot tell how far the stage's clock is behind: %v", err))
		}
	}
	return status, nil
}

func (v *survey) upgradeWait() string {
	switch {
	case !v.agreed.NeedsUpgrade():
		return ""
	case v.agreed.UpgradeBegan():
		return "The upgrade of this stage's stored data from format 1 has begun. Any instance of this release will finish it."
	case len(v.instances) > 0:
		return "This stage's stored data is in format 1, and only instances of the earlier release are listed. Instances of this release wait until the last of those has stopped, and then upgrade the data."
	}
	return "This stage's stored data is in format 1. The first instance of this release to run the stage will upgrade it."
}

func (v *survey) taskAsOwned(number int32) Task {
	t := Task{TaskStatus: txn.TaskStatus{Stage: v.Name(), Task: number, Phase: Stopped}}
	owner, reported := ownerOf(v.instances, number)
	if owner != nil {
		t.Member, t.Owner, t.Phase = owner.ID, owner.String(), Assigned
	}
	if reported != nil {
		t.TaskStatus = *reported
	}
	return t
}

func (t *Task) fillFrom(c *checkpoint.Checkpoint, agreed *journal.Agreement, logs map[string]topics.Log) {
	if c != nil {
		if t.Totals, t.LastCommit = c.Totals, c.Time; agreed.Clears(c) {
			t.Totals = c.Totals.Cleared()
		}
	}
	t.Lag = 0
	for topic, log := range logs {
		if int(t.Task) >= len(log.Ends) {
			continue
		}
		next, recreated := agreed.Next(c, topic, log, t.Task)
		if recreated {
			next = log.Starts[t.Task]
		}
		t.Lag += max(log.Ends[t.Task]-next, 0)
	}
}
