package group

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/internal/fault"
	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/txn/internal/wait"
	"github.com/eosproc/eosproc/txn/limits"
	"github.com/eosproc/eosproc/txn/link"
)

// heartbeatInterval is also how long a handover takes to become known to the other instances.
const heartbeatInterval = 250 * time.Millisecond

// Instance is how this process appears in its groups.
type Instance struct {
	// ID stays with the state folder. It makes the process a static member, which gets its tasks back at once
	// if it restarts in place.
	ID string
	// HTTP and Open are as in Member, except that HTTP may be an address on all interfaces.
	HTTP string
	Open bool
}

// Tasks is told which task numbers this process owns.
type Tasks interface {
	// Assigned starts tasks, and does not wait for them. It is called after every rebalance, also with none.
	Assigned(numbers []int32)
	// Revoked returns once the tasks have made their last commit and ended.
	Revoked(numbers []int32)
	// Lost is Revoked for tasks that may already have another owner, so it lets none commit.
	Lost(numbers []int32)
}

// Membership is this process's place in a stage's group.
type Membership struct {
	stage    *link.Stage
	instance Instance
	// client is nil before Join.
	client atomic.Pointer[kgo.Client]
	// whole is the last assignment that is known to hold every task.
	whole assignment
}

// assignment is one generation of the group, and the number of tasks that it should hand out.
type assignment struct{ generation, tasks int32 }

// NewMembership does no I/O.
func NewMembership(stage *link.Stage, instance Instance) *Membership {
	return &Membership{stage: stage, instance: instance}
}

// Join returns at once. Until ctx ends, the group's errors go to report. The caller must Leave.
func (m *Membership) Join(ctx context.Context, tasks Tasks, report func(error)) error {
	inbox := m.stage.Rules.Inbox()
	calling := func(tell func([]int32)) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, client *kgo.Client, partitions map[string][]int32) {
			m.client.Store(client) // The group may call before NewClient has returned.
			tell(partitions[inbox])
		}
	}
	client, err := kgo.NewClient(append(kafka.Options(m.stage.Cluster), kgo.ClientID(m.advertise(ctx)),
		kgo.ConsumerGroup(m.stage.Rules.ID), kgo.ConsumeTopics(m.stage.InputTopics()...), kgo.InstanceID(m.instance.ID),
		kgo.Balancers(newBalancer(inbox)), kgo.DisableAutoCommit(), kgo.AdjustFetchOffsetsFn(fetchNothing),
		kgo.SessionTimeout(limits.SessionTimeout), kgo.HeartbeatInterval(heartbeatInterval), kgo.RebalanceTimeout(3*limits.TransactionTimeout),
		kgo.OnPartitionsAssigned(calling(tasks.Assigned)), kgo.OnPartitionsRevoked(calling(tasks.Revoked)), kgo.OnPartitionsLost(calling(tasks.Lost)),
	)...)
	if err != nil {
		return err
	}
	m.client.Store(client)
	go reportErrors(ctx, client, report)
	return nil
}

func fetchNothing(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	return map[string]map[int32]kgo.Offset{}, nil
}

// reportErrors makes it fatal if another process has this one's instance id. A static member also finds its
// place taken when a late JoinGroup of its own arrives, or a new coordinator loads an earlier member id. Such a
// rival sends no heartbeats, so only one that outlasts several session timeouts is another process.
func reportErrors(ctx context.Context, client *kgo.Client, report func(error)) {
	var firstFenced, lastFenced time.Time
	for ctx.Err() == nil {
		err := kafka.FetchError(client.PollFetches(ctx))
		if errors.Is(err, kerr.FencedInstanceID) {
			if time.Since(lastFenced) > limits.SessionTimeout {
				firstFenced = time.Now()
			}
			if lastFenced = time.Now(); lastFenced.Sub(firstFenced) > 4*limits.SessionTimeout {
				err = fault.Stage.Errorf("%w Another process runs with a copy of this state folder: give each its own, and delete the copy", err)
			}
		}
		report(err)
	}
}

// MemberID returns this process's present id in the group, or nothing.
func (m *Membership) MemberID() (id string) {
	if client := m.client.Load(); client != nil {
		id, _ = client.GroupMetadata()
	}
	return id
}

// Confirm asks the coordinator whether this process is still in the group, as one that was frozen may not be.
// Safety does not rest on it. It keeps a zombie from fencing the rightful owner.
func (m *Membership) Confirm(ctx context.Context) error {
	const attempts, pause = 20, 50 * time.Millisecond
	for attempt := 1; ; attempt++ {
		err := m.heartbeat(ctx)
		if err == nil || errors.Is(err, kerr.RebalanceInProgress) {
			return nil
		}
		// The generation moves on before this member hears of it.
		if !errors.Is(err, kerr.IllegalGeneration) || attempt == attempts {
			return fmt.Errorf("confirming that this instance still owns the task: %w", err)
		}
		if err := wait.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (m *Membership) heartbeat(ctx context.Context) error {
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.InstanceID = m.stage.Rules.ID, &m.instance.ID
	request.MemberID, request.Generation = m.client.Load().GroupMetadata()
	response, err := request.RequestWith(ctx, m.stage.Client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

// SourceGrew has this member learn of the new partitions, since any member may lead the next rebalance.
func (m *Membership) SourceGrew() {
	if client := m.client.Load(); client != nil {
		client.ForceMetadataRefresh()
	}
}

// DemandAll asks for a rebalance if the group has handed out fewer than so many tasks. A static member that
// restarts gets its old tasks back with no rebalance, even if the source grew meanwhile. And any rebalance may
// be led by a member that has not heard of the growth. Only the goroutine that joined calls it.
func (m *Membership) DemandAll(ctx context.Context, tasks int32) {
	client, name := m.client.Load(), m.stage.Rules.ID
	_, generation := client.GroupMetadata()
	if m.whole == (assignment{generation, tasks}) {
		return
	}
	switch described, err := m.stage.Admin.DescribeGroups(ctx, name); {
	case err != nil || described[name].State != "Stable":
	case len(described.AssignedPartitions()[m.stage.Rules.Inbox()]) >= int(tasks):
		m.whole = assignment{generation, tasks}
	default:
		client.ForceMetadataRefresh()
		client.ForceRebalance()
	}
}

// Leave hands the tasks over at once, so they must have ended. Merely to close a static member's client would
// leave them without an owner until the session timeout.
func (m *Membership) Leave() {
	memberID := m.MemberID()
	m.client.Load().Close()
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	if err := m.remove(ctx, memberID); err != nil {
		m.stage.Log.Warn("could not leave the group, so this instance's tasks move only after the session timeout", "error", err)
	}
}

// remove takes a member with this process's instance id out of the group.
func (m *Membership) remove(ctx context.Context, memberID string) error {
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group, request.Members = m.stage.Rules.ID, []kmsg.LeaveGroupRequestMember{{MemberID: memberID, InstanceID: &m.instance.ID}}
	_, err := request.RequestWith(ctx, m.stage.Client)
	return err
}
