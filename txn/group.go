package txn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/kafka"
)

const (
	SessionTimeout = 8 * time.Second
	// heartbeatInterval is also how long a handover takes to reach the other instances.
	heartbeatInterval = 250 * time.Millisecond
)

// groupTopic has a partition for each task. The group only hands out its numbers, and fetches nothing.
// A lone source is used itself, so that lag tools show who owns its partitions.
func (s *stage) groupTopic() string {
	if len(s.plan.Sources) == 1 {
		return s.plan.Sources[0]
	}
	return s.rules.Inbox()
}

func (s *stage) join(ctx context.Context) (*kgo.Client, error) {
	topic := s.groupTopic()
	group, err := kgo.NewClient(append(kafka.Options(s.engine.plan.Cluster), kgo.ClientID(s.advertise(ctx)),
		kgo.ConsumerGroup(s.rules.ID), kgo.ConsumeTopics(topic), kgo.InstanceID(s.engine.dir.MemberID()),
		kgo.Balancers(kgo.CooperativeStickyBalancer()), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(SessionTimeout), kgo.HeartbeatInterval(heartbeatInterval), kgo.RebalanceTimeout(3*TransactionTimeout),
		kgo.AdjustFetchOffsetsFn(func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			return map[string]map[int32]kgo.Offset{}, nil
		}),
		kgo.OnPartitionsAssigned(func(_ context.Context, group *kgo.Client, added map[string][]int32) {
			s.group.Store(group)
			s.startTasks(ctx, added[topic])
		}),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
			s.endTasks(revoked[topic], false)
		}),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
			s.joined.Store(false)
			s.endTasks(lost[topic], true)
		}),
	)...)
	if err != nil {
		return nil, err
	}
	go s.watchMembership(ctx, group)
	return group, nil
}

// watchMembership reports the group's errors. A static member also finds its place taken when a late
// JoinGroup of its own arrives, or a new coordinator loads an earlier member id. Such a rival sends no
// heartbeats, so only one that outlasts several sessions is another process.
func (s *stage) watchMembership(ctx context.Context, group *kgo.Client) {
	var first, last time.Time // of an unbroken run of refusals
	for ctx.Err() == nil {
		err := fetchError(group.PollFetches(ctx))
		if errors.Is(err, kerr.FencedInstanceID) {
			if time.Since(last) > SessionTimeout {
				first = time.Now()
			}
			if last = time.Now(); last.Sub(first) > 4*SessionTimeout {
				err = fatalf("%w Another process runs with a copy of this state folder: give each its own, and delete the copy", err)
			}
		}
		s.report(ctx, "group membership", err)
	}
}

func (s *stage) startTasks(ctx context.Context, numbers []int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, number := range numbers {
		if s.tasks[number] == nil && ctx.Err() == nil {
			s.tasks[number] = startTask(ctx, s, number)
		}
	}
	s.joined.Store(ctx.Err() == nil)
}

// endTasks returns once the tasks have ended: after a last commit, unless they are already lost.
func (s *stage) endTasks(numbers []int32, lost bool) {
	ending := slices.DeleteFunc(s.ownedTasks(), func(t *task) bool { return !slices.Contains(numbers, t.number) })
	for _, t := range ending {
		t.stop()
		if lost {
			t.abort()
		}
	}
	for _, t := range ending {
		<-t.done
		s.mu.Lock()
		delete(s.tasks, t.number)
		s.mu.Unlock()
	}
}

// leave hands the tasks over at once. Closing a static member's client would leave them for the session.
func (s *stage) leave(group *kgo.Client) {
	s.mu.Lock()
	s.joined.Store(false)
	numbers := slices.Collect(maps.Keys(s.tasks))
	s.mu.Unlock()
	s.endTasks(numbers, false)

	member, _ := group.GroupMetadata()
	group.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group = s.rules.ID
	request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: member, InstanceID: new(s.engine.dir.MemberID())}}
	if _, err := request.RequestWith(ctx, s.engine.client); err != nil {
		s.log.Warn("could not leave the group, so the tasks move when the session ends", "error", err)
	}
}

// confirmMember asks the coordinator whether this process is still in the group, as one that was frozen
// may not be. Safety does not rest on it; it keeps a zombie from fencing the rightful owner.
func (s *stage) confirmMember(ctx context.Context) error {
	for attempt := 1; ; attempt++ {
		request := kmsg.NewPtrHeartbeatRequest()
		request.Group, request.InstanceID = s.rules.ID, new(s.engine.dir.MemberID())
		request.MemberID, request.Generation = s.group.Load().GroupMetadata()
		response, err := request.RequestWith(ctx, s.engine.client)
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		if err == nil || errors.Is(err, kerr.RebalanceInProgress) {
			return nil
		}
		// The generation moves on before this member hears of it.
		if !errors.Is(err, kerr.IllegalGeneration) || attempt == 20 {
			return fmt.Errorf("confirming that the task is ours: %w", err)
		}
		if err := sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

// assignment is one generation of the group, and the number of tasks that it should hand out.
type assignment struct{ generation, tasks int32 }

// assignsAll reports whether the group has handed out count tasks, and if not asks it to. A static member
// that restarts gets its old tasks back with no rebalance, even if the source grew meanwhile. And any
// rebalance may be led by a member that has not heard of the growth.
func (s *stage) assignsAll(ctx context.Context, group *kgo.Client, count int32) bool {
	described, err := s.engine.admin.DescribeGroups(ctx, s.rules.ID)
	if err != nil || described[s.rules.ID].State != "Stable" {
		return false
	}
	if len(described.AssignedPartitions()[s.groupTopic()]) >= int(count) {
		return true
	}
	group.ForceMetadataRefresh()
	group.ForceRebalance()
	return false
}
