//go:build unix

package integration

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/test/kit/apache"
)

func needFullScale(t *testing.T, why string) {
	t.Helper()
	if needApache(t); scaled(0, 1) == 0 {
		t.Skip(why + ": set EOSPROC_SCALE=full")
	}
}

// ownCluster moves the scene to brokers of its own, for settings and faults that would upset other tests.
func (s *scene) ownCluster(brokers int, properties map[string]string) *apache.Cluster {
	s.Helper()
	cluster, err := apache.Start(s.ctx, apache.Options{
		Version: os.Getenv("EOSPROC_KAFKA"), Brokers: brokers, Heap: "512m", Properties: properties,
		JavaFlags: []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"},
	})
	s.must(err)
	s.Cleanup(cluster.Stop)
	s.brokers, s.kafka = cluster.Addrs(), "brokers: "+strings.Join(cluster.Addrs(), ",")
	s.connect()
	return cluster
}

func TestTrapExpiredTransactionalID(t *testing.T) {
	needApache(t)
	s := newScene(t, counter)
	s.ownCluster(1, map[string]string{
		"transactional.id.expiration.ms": "3000", "transaction.remove.expired.transaction.cleanup.interval.ms": "500",
		"producer.id.expiration.ms": "3000", "producer.id.expiration.check.interval.ms": "500",
	})
	awaitExpiry := func() {
		s.eventually(func() error {
			if state := s.transaction(); !errors.Is(state.Err, kerr.TransactionalIDNotFound) {
				return fmt.Errorf("the transactional id is still %s", state.State)
			}
			return nil
		})
	}
	in := s.startCounting()
	awaitExpiry()
	s.count(2)
	in.stop()
	awaitExpiry()
	s.start("b")
	s.count(3)
}

func TestTrapExpiredGroupOffsets(t *testing.T) {
	needFullScale(t, "offsets last at least a minute")
	s := newScene(t, counter)
	s.ownCluster(1, map[string]string{"offsets.retention.minutes": "1", "offsets.retention.check.interval.ms": "1000"})
	s.startCounting().stop()
	s.eventually(func() error {
		offsets, err := s.admin.FetchOffsets(s.ctx, s.full("seq"))
		if errors.Is(err, kerr.GroupIDNotFound) || err == nil && len(offsets) == 0 {
			return nil
		}
		return cmp.Or(err, errors.New("the group still has offsets"))
	})
	s.start("b")
	s.expectCounted(1)
	s.count(2)
}

func TestTrapUncleanElectionStopsLoudly(t *testing.T) {
	needFullScale(t, "needs three brokers of its own")
	s := newScene(t, counter)
	cluster := s.ownCluster(3, map[string]string{"broker.session.timeout.ms": "4000", "broker.heartbeat.interval.ms": "500"})
	// The group's coordinator stays up, so that the task can meet the shortened log without having come in again.
	var steady int32
	s.eventually(func() error {
		found := s.admin.FindGroupCoordinators(s.ctx, s.full("seq"))
		steady = found[s.full("seq")].NodeID
		return found.Error()
	})
	ahead, behind := (steady+1)%3, (steady+2)%3
	s.createOn("seq.changelog", []int32{ahead, behind}, "cleanup.policy", "compact")
	in := s.startCounting()

	cluster.Kill(int(behind))
	s.awaitChangelog(func(p kadm.PartitionDetail) bool { return slices.Equal(p.ISR, []int32{ahead}) })
	for nth := 2; nth <= 4; nth++ {
		s.count(nth)
	}
	in.AllowExit()
	cluster.Kill(int(ahead))
	s.must(cluster.Restart(s.ctx, int(behind)))
	s.awaitChangelog(func(p kadm.PartitionDetail) bool {
		_, _ = s.admin.ElectLeaders(s.ctx, kadm.ElectLiveReplica, kadm.TopicsSet{p.Topic: {0: {}}})
		return p.Leader == behind
	})
	s.must(cluster.Restart(s.ctx, int(ahead)))

	s.send("in", event("a", 5))
	in.expectFailure(s.full("seq.changelog"), "unclean leader election")
	// Each start adds a barrier, so the log grows back past the store's position.
	for range 6 {
		s.launch("a", "run").expectFailure(s.full("seq.changelog"), "unclean leader election", "store is kept")
	}
	if tables, _ := filepath.Glob(s.store("a", "seq", "0", "*", "*.sst")); len(tables) == 0 {
		t.Error("the store, now the only copy of the state, is gone")
	}
	if got := len(s.read("out", 4)); got != 4 {
		t.Errorf("the sink has %d records, want the 4 from before the election", got)
	}
}

// createOn makes a topic of one partition on these brokers, which one of them alone may acknowledge.
func (s *scene) createOn(topic string, replicas []int32, setting, value string) {
	s.Helper()
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic: s.full(topic), NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}},
		Configs:           []kmsg.CreateTopicsRequestTopicConfig{{Name: setting, Value: &value}, {Name: "min.insync.replicas", Value: new("1")}},
	}}
	response, err := request.RequestWith(s.ctx, s.client)
	s.must(err)
	s.must(kerr.ErrorForCode(response.Topics[0].ErrorCode))
	s.awaitPartitions(topic, 1)
}

func (s *scene) awaitChangelog(wanted func(kadm.PartitionDetail) bool) {
	s.Helper()
	s.eventually(func() error {
		topics, err := s.admin.ListTopics(s.ctx, s.full("seq.changelog"))
		if p := topics[s.full("seq.changelog")].Partitions[0]; err == nil && !wanted(p) {
			return fmt.Errorf("the changelog has the leader %d, and %v in sync", p.Leader, p.ISR)
		}
		return err
	})
}

func TestTrapBacklogBehindAProduceQuota(t *testing.T) {
	needApache(t)
	s := newScene(t, sequencer)
	s.ownCluster(1, nil)
	s.create("in", 1)
	// This is one fetch, and several times what the quota lets through before a transaction times out.
	const bytesPerSecond, size, count = 200_000, 10_000, 750
	altered, err := s.admin.AlterClientQuotas(s.ctx, []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: new("eosproc")}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: bytesPerSecond}},
	}})
	s.must(err)
	s.must(altered[0].Err)
	backlog := make([]*kgo.Record, count)
	for i := range backlog {
		backlog[i] = sized("a", i+1, size)
	}
	s.send("in", backlog...)
	s.start("a")
	s.expect("out", backlog...)
}
