//go:build unix

package integration

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/test/kit/apache"
)

func (s *scene) awaitLog(in *instance, phrase string) {
	s.Helper()
	s.eventually(func() error {
		if !strings.Contains(in.Log(), phrase) {
			return fmt.Errorf("instance %s has not logged %q", in.name, phrase)
		}
		return nil
	})
}

func (s *scene) settingsOf(topic string) map[string]string {
	s.Helper()
	described, err := s.admin.DescribeTopicConfigs(s.ctx, s.full(topic))
	s.must(err)
	got := map[string]string{}
	for _, config := range described[0].Configs {
		got[config.Key] = config.MaybeValue()
	}
	return got
}

func (s *scene) expectSettings(topic string, want ...string) {
	s.Helper()
	got := s.settingsOf(topic)
	for _, setting := range want {
		if name, value, _ := strings.Cut(setting, "="); got[name] != value {
			s.Errorf("%s has %s=%s, want %s", topic, name, got[name], value)
		}
	}
}

// One broker of three is up, and every default of the cluster would lose records or fail their writes.
func TestCreatedTopicsDependOnNoBrokerDefault(t *testing.T) {
	needApache(t)
	s := newScene(t, relay)
	cluster, err := apache.Start(s.ctx, apache.Options{
		Version: os.Getenv("EOSPROC_KAFKA"), Brokers: 3, Voters: 1, Heap: "384m", JavaFlags: []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"},
		Properties: map[string]string{
			"broker.session.timeout.ms": "4000", "broker.heartbeat.interval.ms": "500",
			"log.cleanup.policy": "compact", "log.retention.ms": "60000", "log.retention.bytes": "1000000", "log.cleaner.delete.retention.ms": "1",
			"unclean.leader.election.enable": "true", "log.message.timestamp.type": "LogAppendTime", "log.message.timestamp.before.max.ms": "1000",
		},
	})
	s.must(err)
	s.Cleanup(cluster.Stop)
	s.brokers, s.kafka = cluster.Addrs()[:1], "brokers: "+cluster.Addrs()[0]
	s.connect()
	// With one replica here, any higher count can only come from the cluster's default.
	_, err = s.admin.CreateTopic(s.ctx, 1, 1, nil, s.full("in"))
	s.must(err)
	s.awaitPartitions("in", 1)
	cluster.Kill(1)
	cluster.Kill(2)
	s.eventually(func() error {
		metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(s.ctx, s.client.SeedBrokers()[0])
		if err == nil && len(metadata.Brokers) > 1 {
			err = fmt.Errorf("%d brokers are still listed", len(metadata.Brokers))
		}
		return err
	})

	in := s.start("a")
	s.eventually(func() error {
		if log := in.Log(); !strings.Contains(log, "waiting for brokers") && !strings.Contains(log, "created topic") {
			return fmt.Errorf("the instance neither waits nor creates: %s", log)
		}
		return nil
	})
	s.must(cmp.Or(cluster.Restart(s.ctx, 1), cluster.Restart(s.ctx, 2)))
	s.awaitLog(in, "topic="+s.full("out"))
	for topic, settings := range map[string][]string{
		"out":              {"cleanup.policy=delete", "retention.ms=604800000", "retention.bytes=-1"},
		"seq.changelog":    {"cleanup.policy=compact", "delete.retention.ms=86400000"},
		"seq.inbox":        {"cleanup.policy=delete", "retention.ms=-1"},
		"seq.journal":      {"cleanup.policy=delete", "retention.ms=-1"},
		"seq.dead-letters": {"cleanup.policy=delete", "retention.ms=-1"},
	} {
		s.awaitPartitions(topic, 1)
		listed, err := s.admin.ListTopics(s.ctx, s.full(topic))
		if s.must(err); len(listed[s.full(topic)].Partitions[0].Replicas) != 3 {
			t.Errorf("%s has the replicas %v, want 3", topic, listed[s.full(topic)].Partitions[0].Replicas)
		}
		s.expectSettings(topic, append(settings, "min.insync.replicas=2", "unclean.leader.election.enable=false",
			"message.timestamp.type=CreateTime", "message.timestamp.before.max.ms=9223372036854775807")...)
	}
	s.send("in", event("a", 1))
	s.expect("out", event("a", 1))
}

func TestTopicsAreCreatedWithoutASettingThatTheClusterForbids(t *testing.T) {
	const forbidden = "unclean.leader.election.enable"
	s := newScene(t, relay)
	hosted, err := kfake.NewCluster(kfake.NumBrokers(1))
	s.must(err)
	s.Cleanup(hosted.Close)
	hosted.ControlKey(kmsg.CreateTopics.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		hosted.KeepControl()
		topic := request.(*kmsg.CreateTopicsRequest).Topics[0]
		response := request.ResponseKind().(*kmsg.CreateTopicsResponse)
		response.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: topic.Topic, ErrorCode: kerr.PolicyViolation.Code}}
		return response, nil, slices.ContainsFunc(topic.Configs, func(c kmsg.CreateTopicsRequestTopicConfig) bool { return c.Name == forbidden })
	})
	s.brokers, s.kafka = hosted.ListenAddrs(), "brokers: "+hosted.ListenAddrs()[0]
	s.connect()
	s.create("in", 1)
	s.send("in", event("a", 1))
	s.awaitLog(s.start("a"), forbidden)
	s.expect("out", event("a", 1))
	s.expectSettings("out", "message.timestamp.before.max.ms=9223372036854775807")
}
