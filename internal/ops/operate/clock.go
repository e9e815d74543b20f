package operate

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/eosproc/eosproc/txn"
	"github.com/eosproc/eosproc/txn/clockwatch"
	"github.com/eosproc/eosproc/txn/journal"
	"github.com/eosproc/eosproc/txn/topics"
)

// slowestClock returns the clock of the task that is furthest behind, or nil if no running task has one.
func slowestClock(tasks []Task) (slowest *clockwatch.Status) {
	for _, t := range tasks {
		if t.Clock != nil && t.Phase == txn.Running && (slowest == nil || t.Clock.Behind > slowest.Behind) {
			slowest = t.Clock
		}
	}
	return slowest
}

// StopWaiting tells the stage's clock not to wait for some inputs until they have caught up.
func (s *Stage) StopWaiting(ctx context.Context, inputs []string, dryRun bool) (*journal.Waiver, error) {
	if err := s.mustBeUpgraded(ctx); err != nil {
		return nil, err
	}
	leaders, err := topics.DescribeLeaders(ctx, s.stage.Client, s.stage.InputTopics()...)
	if err != nil {
		return nil, err
	}
	waiver := &journal.Waiver{Format: journal.Format, Time: time.Now().UTC().Truncate(time.Millisecond), By: operator()}
	for _, name := range inputs {
		named, err := s.inputsNamed(name, leaders)
		if err != nil {
			return nil, err
		}
		waiver.Inputs = append(waiver.Inputs, named...)
	}
	if dryRun {
		return waiver, nil
	}
	return waiver, journal.Append(ctx, s.stage, journal.WaiverKey, waiver)
}

// inputsNamed returns the inputs that a name stands for. It is that of an earlier stage, a topic or one partition.
func (s *Stage) inputsNamed(name string, leaders *topics.Description) (inputs []string, _ error) {
	known := s.stage.InputTopics()
	for _, topic := range known {
		for _, p := range leaders.Partitions(topic) {
			if name == topic || name == p.String() {
				inputs = append(inputs, p.String())
			}
		}
	}
	for _, earlier := range s.stage.Earlier {
		if known = append(known, earlier.Name); name == earlier.Name {
			return []string{name}, nil
		}
	}
	if len(inputs) == 0 {
		return nil, fmt.Errorf("the clock of stage %s waits for no input %q: name TOPIC/PARTITION as `eosproc status` shows it, or one of %s",
			s.Name(), name, strings.Join(known, ", "))
	}
	return inputs, nil
}
