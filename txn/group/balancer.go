package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// balancer hands out task numbers as the partitions of the stage's inbox, which all instances have in common
// whatever their sources. With each task a member also gets that partition of its own sources, only so that lag
// tools show who reads it.
//
// To hand out a source's partitions was rejected. While a rollout changes the sources, the old and the new instances
// would share out different topics, so each task would have two owners that fence each other.
type balancer struct {
	// GroupBalancer is the cooperative sticky one, so a rebalance does not touch the tasks that stay.
	kgo.GroupBalancer
	inbox string
}

func newBalancer(inbox string) balancer { return balancer{kgo.CooperativeStickyBalancer(), inbox} }

// ParseSyncAssignment keeps the sources from the client, so that it owns and gives up nothing but task numbers.
func (b balancer) ParseSyncAssignment(assignment []byte) (map[string][]int32, error) {
	assigned, err := kgo.ParseConsumerSyncAssignment(assignment)
	if len(assigned[b.inbox]) == 0 {
		return map[string][]int32{}, err
	}
	return map[string][]int32{b.inbox: assigned[b.inbox]}, nil
}

func (b balancer) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	group, err := kgo.NewConsumerBalancer(b, members)
	return group, group.MemberTopics(), err
}

// Balance gets the partition count of each topic that some member reads.
func (b balancer) Balance(group *kgo.ConsumerBalancer, partitions map[string]int32) kgo.IntoSyncAssignment {
	read := map[string][]string{}
	group.EachMember(func(member *kmsg.JoinGroupResponseMember, joined *kmsg.ConsumerMemberMetadata) {
		read[member.MemberID], joined.Topics = joined.Topics, []string{b.inbox}
	})
	tasks := map[string]int32{b.inbox: b.taskCount(group, partitions)}
	owned := b.GroupBalancer.(kgo.ConsumerBalancerBalance).Balance(group, tasks).(*kgo.BalancePlan).AsMemberIDMap()

	plan := group.NewPlan()
	group.EachMember(func(member *kmsg.JoinGroupResponseMember, _ *kmsg.ConsumerMemberMetadata) {
		for _, topic := range read[member.MemberID] {
			missing := func(number int32) bool { return number >= partitions[topic] }
			plan.AddPartitions(member, topic, slices.DeleteFunc(slices.Clone(owned[member.MemberID][b.inbox]), missing))
		}
	})
	return plan
}

// taskCount leaves out the partitions that the inbox has left over from a wider source. It leaves out none while
// some source's count is unknown, since that would take running tasks away.
func (b balancer) taskCount(group *kgo.ConsumerBalancer, partitions map[string]int32) int32 {
	var counts []int32
	for topic := range group.MemberTopics() {
		if topic != b.inbox {
			counts = append(counts, partitions[topic])
		}
	}
	if len(counts) == 0 || slices.Min(counts) == 0 {
		return partitions[b.inbox]
	}
	return min(slices.Max(counts), partitions[b.inbox])
}
