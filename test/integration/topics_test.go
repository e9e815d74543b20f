//go:build unix

package integration

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/eosproc/eosproc/test/kit/topic"
)

// create makes a topic, with settings written as name=value.
func (s *scene) create(topic string, partitions int, settings ...string) {
	s.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		configs[name] = &value
	}
	_, err := s.admin.CreateTopic(s.ctx, int32(partitions), -1, configs, s.full(topic))
	s.must(err)
	s.awaitPartitions(topic, partitions)
}

func (s *scene) grow(topic string, partitions int) {
	s.Helper()
	results, err := s.admin.UpdatePartitions(s.ctx, partitions, s.full(topic))
	s.must(cmp.Or(err, results.Error()))
	s.connect()
	s.awaitPartitions(topic, partitions)
}

// recreate deletes a topic and makes an empty one of the same name.
func (s *scene) recreate(topic string, partitions int, settings ...string) {
	s.Helper()
	s.remove(topic)
	s.connect()
	s.create(topic, partitions, settings...)
}

func (s *scene) remove(topic string) {
	s.Helper()
	_, err := s.admin.DeleteTopic(s.ctx, s.full(topic))
	s.must(err)
	s.eventually(func() error {
		if s.exists(topic) {
			return fmt.Errorf("%s is still there", topic)
		}
		return nil
	})
}

func (s *scene) exists(topic string) bool {
	s.Helper()
	topics, err := s.admin.ListTopics(s.ctx, s.full(topic))
	s.must(err)
	return topics.Has(s.full(topic))
}

func (s *scene) awaitPartitions(topic string, partitions int) {
	s.Helper()
	s.eventually(func() error {
		if got := len(s.ends(topic)); got != partitions {
			return fmt.Errorf("%s has %d partitions, want %d", topic, got, partitions)
		}
		return nil
	})
	s.partitions[topic] = partitions
}

// ends waits for a topic, and returns each partition's high watermark.
func (s *scene) ends(name string) (ends topic.Offsets) {
	s.Helper()
	s.eventually(func() (err error) {
		ends, err = topic.HighWatermarks(s.ctx, s.admin, s.full(name))
		return err
	})
	return ends
}

func (s *scene) offset(topic string, partition int32, at int64) kadm.Offsets {
	var offsets kadm.Offsets
	offsets.AddOffset(s.full(topic), partition, at, -1)
	return offsets
}

// commit moves a group's offset, as kafka-consumer-groups would.
func (s *scene) commit(group, topic string, partition int32, at int64) {
	s.Helper()
	s.eventually(func() error { return s.admin.CommitAllOffsets(s.ctx, s.full(group), s.offset(topic, partition, at)) })
}

// awaitNoLag waits until a lag tool would show 0 for the stage's group on these topics.
func (s *scene) awaitNoLag(stage string, topics ...string) {
	s.Helper()
	for _, topic := range topics {
		s.eventually(func() error { return s.lag(stage, topic) })
	}
}

func (s *scene) lag(stage, name string) error {
	lag, err := topic.Lag(s.ctx, s.admin, s.full(stage), s.full(name))
	if err == nil && lag.Sum() != 0 {
		return fmt.Errorf("group %s has the lag %v on the partitions of %s", stage, lag, name)
	}
	return err
}

func (s *scene) group(stage string) (kadm.DescribedGroup, error) {
	groups, err := s.admin.DescribeGroups(s.ctx, s.full(stage))
	return groups[s.full(stage)], cmp.Or(err, groups.Error())
}

// awaitMembers waits until the stage's group has settled with so many members.
func (s *scene) awaitMembers(stage string, want int) {
	s.Helper()
	s.eventually(func() error {
		group, err := s.group(stage)
		if err == nil && (group.State != "Stable" || len(group.Members) != want) {
			return fmt.Errorf("group %s is %s with %d members, want %d", stage, group.State, len(group.Members), want)
		}
		return err
	})
}
