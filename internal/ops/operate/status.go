package operate

import (
	"context"
	"fmt"
	"sync"

	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/txn"
	"github.com/eosproc/eosproc/txn/checkpoint"
	"github.com/eosproc/eosproc/txn/clockwatch"
	"github.com/eosproc/eosproc/txn/journal"
	"github.com/eosproc/eosproc/txn/topics"
)

const (
	// stopped is also the phase of a task that no instance owns.
	stopped = txn.Stopped
	// assigned is the phase of a task whose owner cannot be asked.
	assigned txn.Phase = "assigned"
)

// Status describes a stage across all its instances.
type Status struct {
	Stage string `json:"stage"`
	// Homes is the number of tasks that own keys. It is zero if the stage has never run.
	Homes     int32      `json:"homes"`
	Instances []Instance `json:"instances"`
	Tasks     []Task     `json:"tasks"`
	// Troubles says what holds the stage up, apart from its keys' own waits.
	Troubles []Trouble `json:"troubles"`
	// Clock is that of the task that is furthest behind. It is nil if the stage needs no clock.
	Clock *clockwatch.Status `json:"clock,omitempty"`
	// NotWaitingFor lists the inputs that an operator has told the clock not to wait for.
	NotWaitingFor []string `json:"not_waiting_for,omitempty"`
	// Upgrade says what the upgrade from an earlier format waits for. It is empty if none is needed.
	Upgrade string `json:"upgrade,omitempty"`
}

// Task is one task. Unless it is running, its figures come from its last checkpoint, and OldestWait is unknown.
type Task struct {
	txn.TaskStatus
	// Stuck is Totals.Waiting without the waits that are younger than StuckAfter, where the owner can tell.
	Stuck  stored.WaitCounts `json:"stuck,omitzero"`
	Member string            `json:"member,omitempty"`
	Owner  string            `json:"owner,omitempty"`
}

// Status describes every task. Its error wraps offline.ErrNeverRan if there are none yet.
func (s *Stage) Status(ctx context.Context) (Status, error) {
	status, err := s.statusOfGroup(ctx)
	if ctx.Err() == nil {
		s.addStops(ctx, &status)
	}
	return status, err
}

func (s *Stage) statusOfGroup(ctx context.Context) (Status, error) {
	status := Status{Stage: s.Name(), Instances: []Instance{}, Tasks: []Task{}, Troubles: []Trouble{}}
	v, err := s.survey(ctx)
	if err != nil {
		return status, err
	}
	status.Troubles = troublesOf(v.instances)
	tasks, err := v.tasks(ctx)
	if err != nil {
		return status, err
	}
	v.countStuck(ctx, tasks)
	status.Homes, status.Instances, status.Tasks = v.agreed.Homes, v.instances, tasks
	status.Upgrade, status.NotWaitingFor = v.upgradeWait(), v.agreed.Waived()
	if status.Clock = slowestClock(status.Tasks); status.Clock == nil && !v.agreed.NeedsUpgrade() {
		if status.Clock, err = clockwatch.Survey(ctx, s.stage, v.agreed); err != nil {
			s.notice(fmt.Sprintf("cannot tell how far the stage's clock is behind: %v", err))
		}
	}
	return status, nil
}

// tasks reads the checkpoints only if some task is not running, because a running one reports its own figures.
func (v *survey) tasks(ctx context.Context) ([]Task, error) {
	logs, err := topics.InputLogs(ctx, v.stage)
	if err != nil {
		return nil, err
	}
	count := int(v.agreed.Homes)
	for _, source := range v.stage.Sources {
		count = max(count, len(logs[source].Ends))
	}
	tasks := make([]Task, count)
	checkpoints := sync.OnceValues(func() (map[int32]*checkpoint.Checkpoint, error) { return v.tails.Checkpoints(ctx, v.stage) })
	for number := range int32(count) {
		if tasks[number] = v.taskAsOwned(number); tasks[number].Phase != txn.Running {
			all, err := checkpoints()
			if err != nil {
				return nil, err
			}
			tasks[number].fillFrom(all[number], v.agreed, logs)
		}
	}
	return tasks, nil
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
	t := Task{TaskStatus: txn.TaskStatus{Stage: v.Name(), Task: number, Phase: stopped}}
	owner, reported := ownerOf(v.instances, number)
	if owner != nil {
		t.Member, t.Owner, t.Phase = owner.ID, owner.String(), assigned
	}
	if reported != nil {
		t.TaskStatus = *reported
	}
	return t
}

// fillFrom takes the figures of a task that is not running from its last checkpoint, which is nil if it has none.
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
