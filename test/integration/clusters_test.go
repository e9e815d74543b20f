package integration

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// useFake moves the scene to an in-process broker of its own, for what no setting of Apache Kafka brings about.
func (s *scene) useFake(options ...kfake.Opt) *kfake.Cluster {
	fake, err := kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
	s.must(err)
	s.Cleanup(fake.Close)
	s.brokers, s.kafka = fake.ListenAddrs(), "brokers: "+fake.ListenAddrs()[0]
	s.connect()
	return fake
}

// capTopics has a broker deny any max.message.bytes above most, as hosted clusters do.
func capTopics(fake *kfake.Cluster, most int) {
	exceeds := func(name string, value *string) bool {
		limit, _ := strconv.Atoi(*value)
		return name == "max.message.bytes" && limit > most
	}
	fake.ControlKey(kmsg.CreateTopics.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		topic := request.(*kmsg.CreateTopicsRequest).Topics[0]
		response := request.ResponseKind().(*kmsg.CreateTopicsResponse)
		response.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: topic.Topic, ErrorCode: kerr.PolicyViolation.Code}}
		return response, nil, slices.ContainsFunc(topic.Configs, func(c kmsg.CreateTopicsRequestTopicConfig) bool { return exceeds(c.Name, c.Value) })
	})
	fake.ControlKey(kmsg.IncrementalAlterConfigs.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		topic := request.(*kmsg.IncrementalAlterConfigsRequest).Resources[0]
		response := request.ResponseKind().(*kmsg.IncrementalAlterConfigsResponse)
		response.Resources = []kmsg.IncrementalAlterConfigsResponseResource{{ResourceName: topic.ResourceName, ErrorCode: kerr.PolicyViolation.Code}}
		return response, nil, exceeds(topic.Configs[0].Name, topic.Configs[0].Value)
	})
}

func TestChainsAndLoopsStartWhereTopicsAreCapped(t *testing.T) {
	const stages = `
  - {name: first, source: {topics: [@in, @back]}, sinks: [{topic: @second}]}
  - {name: second, source: {topic: @second}, sinks: [{topic: @third}]}
  - {name: third, source: {topic: @third}, sinks: [{topic: @out}, {topic: @back, when: "false"}]}
`
	for _, most := range []int{8 << 20, 2 << 20, 1048588} {
		t.Run(strconv.Itoa(most), func(t *testing.T) {
			s := newScene(t, stages)
			capTopics(s.useFake(), most)
			s.create("in", 1)
			s.create("back", 1)
			s.send("in", event("a", 1))
			in := s.start("a")
			s.expect("out", event("a", 1))
			if warnings := strings.Count(in.Log(), "could not be raised"); warnings > 6 {
				t.Errorf("%d warnings, want at most one for each changelog and inbox", warnings)
			}
		})
	}
}

func TestAnInternalTopicGetsTheRoomThatTheClusterAllows(t *testing.T) {
	s := newScene(t, relay)
	capTopics(s.useFake(), 2<<20)
	s.create("in", 1, "max.message.bytes=1000000")
	s.create("seq.changelog", 1, "cleanup.policy=compact", "max.message.bytes=1000000")
	s.start("a").awaitTasks(1)
	s.expectSettings("seq.changelog", "max.message.bytes=1032772")
}

func TestAStageGoesOnWhenTheBrokersGainTopicIDs(t *testing.T) {
	s := newScene(t, sequencer)
	disk := kfake.DataDir(t.TempDir())
	old := s.useFake(disk, kfake.MaxVersions(kversion.V2_7_0()))
	s.create("in", 1)
	s.send("in", event("a", 1), event("a", 3))
	in := s.start("a")
	s.awaitNoLag("seq", "in")
	in.stop()
	old.Close()

	s.useFake(disk)
	s.operate(0, "key", "a").says("gap")
	s.operate(0, "reset", "--keep-state", "--dry-run")
	s.send("in", event("a", 2))
	in = s.start("a")
	s.expect("out", event("a", 1), event("a", 2), event("a", 3))
	if in.stop(); strings.Contains(in.Log(), "building the store") {
		t.Error("the store was rebuilt")
	}
	s.operate(0, "verify")

	// The ids are on record now.
	s.recreate("seq.changelog", 1, "cleanup.policy=compact")
	s.operate(1, "key", "a").says("deleted")
}

func TestInstancesShareTheTasksWhileARolloutChangesTheSources(t *testing.T) {
	s := newScene(t, orders)
	s.create("in", 4)
	s.create("other", 6)
	events := inOrder(300)
	a := s.start("a").awaitTasks(4)

	s.stages = strings.Replace(orders, "topic: @in", "topics: [@in, @other]", 1)
	b := s.start("b")
	s.awaitShares("seq", 3, 3)
	s.sendEvents("in", events[:len(events)/2])
	s.awaitNoLag("seq", "in")
	s.sendEvents("other", events[len(events)/2:])

	// An instance that is killed and restarts in place keeps its place in the group, with no rebalance.
	a.Kill()
	s.start("a")
	s.awaitNoLag("seq", "in", "other")
	s.checkOrders(events)
	if log := a.Log() + b.Log(); strings.Contains(log, "fenced") {
		t.Errorf("the instances fenced each other: %s", log)
	}
}

// awaitShares waits until the members have so many tasks, no task twice, and each its partition of the topic in.
func (s *scene) awaitShares(stage string, want ...int) {
	s.Helper()
	s.eventually(func() error {
		group, err := s.group(stage)
		var got []int
		for _, member := range group.Members {
			if assigned, is := member.Assigned.AsConsumer(); is {
				for _, topic := range assigned.Topics {
					if topic.Topic == s.full(stage+".inbox") {
						got = append(got, len(topic.Partitions))
					}
				}
			}
		}
		if owned := len(group.AssignedPartitions()[s.full("in")]); err == nil && (!slices.Equal(got, want) || owned != s.partitions["in"]) {
			return fmt.Errorf("the members have %v tasks and %d partitions of the source, want %v", got, owned, want)
		}
		return err
	})
}
