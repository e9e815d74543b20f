package operate

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/eosproc/eosproc/internal/trouble"
	"github.com/eosproc/eosproc/txn/group"
	"github.com/eosproc/eosproc/txn/limits"
	"github.com/eosproc/eosproc/txn/link"
)

// addStops says why the stage has stopped where no member of its group could tell. An instance leaves the group
// of a stage that stops, and may have exited since.
func (s *Stage) addStops(ctx context.Context, status *Status) {
	if slices.ContainsFunc(status.Troubles, func(t Trouble) bool { return t.Kind == trouble.StageStopped }) {
		return
	}
	notes, _ := group.ReadNotes(ctx, s.stage)
	switch note := notes.Stop; {
	case tellsMore(note, status):
		status.Troubles = append([]Trouble{{note.Trouble, note.Host}}, status.Troubles...)
	case len(status.Instances) == 0:
		status.Troubles = append(status.Troubles, s.askOtherStages(ctx)...)
	}
}

// tellsMore believes an old note only if it is the last that was heard of the stage.
func tellsMore(note group.Stop, status *Status) bool {
	if note.Kind == "" || slices.ContainsFunc(status.Troubles, func(t Trouble) bool { return t.Place == note.Place }) {
		return false
	}
	return note.Holds() || len(status.Instances) == 0 && !slices.ContainsFunc(status.Tasks, func(t Task) bool { return t.LastCommit.After(note.Written) })
}

// askOtherStages is for a stage that could leave no note, for lack of its topics or its rights. An instance that
// lives runs some other stage, and so can be found in that one's group.
func (s *Stage) askOtherStages(ctx context.Context) []Trouble {
	var asked []Instance
	for _, other := range s.plan.Stages {
		if other.Name == s.Name() {
			continue
		}
		members, _ := group.Members(ctx, link.New(s.stage.Client, s.stage.Cluster, other, s.stage.Log))
		for _, m := range members {
			if !slices.ContainsFunc(asked, func(in Instance) bool { return in.Host == m.Host && in.HTTP == m.HTTP }) {
				asked = append(asked, s.askAs(ctx, other.Name, m))
			}
		}
	}
	return troublesOf(asked)
}

// askAs asks a member of another stage's group for this stage's troubles.
func (s *Stage) askAs(ctx context.Context, stage string, member group.Member) Instance {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	in, client := Instance{Member: member}, *s.http
	if client.stage = stage; client.listTasks(ctx, &in) == nil {
		a, _ := client.get(ctx, &in, "/troubles-of/"+url.PathEscape(s.Name()), client.client.Do)
		in.troubles = a.Troubles
	}
	return in
}

// PauseIfStopped has every instance leave the stage's group until resume is called, if the stage or one of its tasks
// has stopped. So a reset can cure it while the instances go on with their other stages. A stage that runs well is
// left alone, and resume is then nil.
func (s *Stage) PauseIfStopped(ctx context.Context) (resume func(), err error) {
	if notes, _ := group.ReadNotes(ctx, s.stage); !notes.Stop.Holds() || s.askForPause(ctx) != nil {
		return nil, nil
	}
	paused, end := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		s.keepPaused(paused)
	}()
	resume = func() { end(); <-ended }
	if err := s.awaitEmptyGroup(ctx); err != nil {
		resume()
		return nil, err
	}
	return resume, nil
}

func (s *Stage) askForPause(ctx context.Context) error {
	return group.Pause{Written: time.Now()}.Write(ctx, s.stage)
}

// keepPaused needs to report no error, because a reset is safe with no pause, and a pause also ends by itself.
func (s *Stage) keepPaused(ctx context.Context) {
	for {
		select {
		case <-time.After(group.NoteInterval):
			_ = s.askForPause(context.WithoutCancel(ctx))
		case <-ctx.Done():
			_ = group.Pause{}.Write(context.WithoutCancel(ctx), s.stage)
			return
		}
	}
}

// awaitEmptyGroup gives up quietly, since PlanReset names the instances that are left.
func (s *Stage) awaitEmptyGroup(ctx context.Context) error {
	for deadline := time.Now().Add(3 * limits.TransactionTimeout); time.Now().Before(deadline); {
		members, err := group.Members(ctx, s.stage)
		if err != nil || len(members) == 0 {
			return err
		}
		s.notice(fmt.Sprintf("a part of stage %s has stopped, so its instances are asked to pause the whole stage for this reset", s.Name()))
		if err := pause(ctx); err != nil {
			return err
		}
	}
	return nil
}

// noticeRunning tells a dry run what the real reset would need of the instances.
func (s *Stage) noticeRunning(ctx context.Context) {
	if notes, _ := group.ReadNotes(ctx, s.stage); notes.Stop.Holds() {
		s.notice("a part of the stage still runs, so some offsets may change; the real reset pauses it, and the instances may stay up")
	} else {
		s.notice("the stage is running, so these offsets will change; stop every instance before the real reset")
	}
}
