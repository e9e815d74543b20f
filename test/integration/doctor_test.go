//go:build unix

package integration

import (
	"cmp"
	encoding "encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/eosproc/eosproc/test/kit/apache"
)

type examination struct {
	status   int
	Findings []struct {
		Check, Severity, Problem, Fix string
		Subjects, Commands            []string
	}
	NotChecked []struct {
		Check, Reason string
		Subjects      []string
	} `json:"not_checked"`
}

func (s *scene) doctor() (e examination) {
	s.Helper()
	cmd := exec.CommandContext(s.ctx, binary, "doctor", "--json", "-f", s.operatorFile("topology.yaml", s.topology()))
	var stderr strings.Builder
	cmd.Env, cmd.Stderr = append(os.Environ(), "KAFKA_PASSWORD="+password), &stderr
	out, _ := cmd.Output()
	if err := json.Unmarshal(out, &e); err != nil {
		s.Fatalf("doctor printed %q and %q: %v", out, &stderr, err)
	}
	e.status = cmd.ProcessState.ExitCode()
	return e
}

// lacks returns an error unless each line, a check and then words, describes a finding.
func (e examination) lacks(lines ...[]string) error {
	var texts []string
	for _, f := range e.Findings {
		texts = append(texts, fmt.Sprint(f.Check, " ", f.Severity, " ", f.Subjects, f.Problem, " ", f.Fix, f.Commands))
	}
	for _, words := range lines {
		if !slices.ContainsFunc(texts, func(text string) bool {
			return strings.HasPrefix(text, words[0]+" ") && !slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(text, w) })
		}) {
			return fmt.Errorf("no finding has %q, among:\n%s\nnot checked: %v", words, strings.Join(texts, "\n"), e.NotChecked)
		}
	}
	return nil
}

func TestDoctorFaultsOnlyAMostlyUnreadableSource(t *testing.T) {
	s := newScene(t, sequencer)
	s.create("in", 1)
	s.send("in", event("a", 1), event("a", 2), kgo.KeyStringRecord("a", "{}"))
	s.operate(0, "doctor").says("source-keys warning", "1 of the newest 3")
	s.send("in", kgo.KeyStringRecord("a", "{}"), kgo.KeyStringRecord("a", "{}"))
	s.operate(1, "doctor").says("source-keys fault", "3 of the newest 5")
}

func TestDoctorOnOneBroker(t *testing.T) {
	s := newScene(t, sequencer)
	s.operate(1, "doctor").says("topics fault", "the source does not exist", "--create --topic "+s.full("in"), "found 1 fault")
	s.create("in", 2)
	s.operate(0, "doctor").says("replication warning", "on a laptop", "strays not checked", "it has no records to sample")
	if s.exists("seq.journal") || s.exists("out") {
		t.Error("doctor created a topic")
	}

	in := s.start("a")
	s.eventually(func() error {
		if count := strings.Count(in.Log(), `level=WARN msg="there is one broker`); count != 1 {
			return fmt.Errorf("run warned of the single broker %d times, want 1", count)
		}
		return nil
	})
}

func TestDoctorOnASoundClusterAndThenAWrongOne(t *testing.T) {
	needApache(t)
	s := newScene(t, sequencer)
	cluster := s.guardedCluster(3, nil)
	s.create("in", 2)
	s.send("in", eventsOf("a", 2, 1)...)

	// The rights of docs/doctor.md, and no others.
	revocable := []*kadm.ACLBuilder{
		allow(kadm.OpRead).Groups(s.full("seq")),
		allow(kadm.OpWrite).TransactionalIDs(s.full("seq.")).ResourcePatternType(kadm.ACLPatternPrefixed),
		allow(kadm.OpWrite).Topics(s.full("out")),
	}
	s.grant(append(slices.Clone(revocable),
		allow(kadm.OpRead).Topics(s.full("in")), allow(kadm.OpCreate).Topics(s.full("out")),
		allow(kadm.OpRead, kadm.OpWrite, kadm.OpCreate, kadm.OpDelete, kadm.OpAlter, kadm.OpDescribeConfigs, kadm.OpAlterConfigs).
			Topics(s.full("seq.")).ResourcePatternType(kadm.ACLPatternPrefixed))...)
	s.eventually(func() error {
		if e := s.doctor(); e.status != 0 || !strings.Contains(fmt.Sprint(e.NotChecked), "timeouts settings: this user's ACLs") {
			return fmt.Errorf("with a stage's rights alone, want no fault and the brokers' settings not checked: %+v", e)
		}
		return nil
	})
	s.grant(allow(kadm.OpDescribeConfigs).Clusters(), allow(kadm.OpDescribe, kadm.OpDescribeConfigs).Topics("*"),
		allow(kadm.OpDescribe).TransactionalIDs("late"))
	s.expectSound()
	s.runToTheEnd()
	s.expectSound()

	s.spoilTopics()
	s.spoilInput()
	for _, acl := range revocable {
		_, err := s.admin.DeleteACLs(s.ctx, acl.AllowHosts())
		s.must(err)
	}
	s.spoilTransactions()
	s.spoilBrokers(cluster)
	var e examination
	s.eventually(func() error {
		e = s.doctor()
		return e.lacks(
			[]string{"replication fault", s.full("thin"), "replication factor is 1, below the 3 of"},
			[]string{"min-insync fault", s.full("in"), "min.insync.replicas=2"},
			[]string{"unclean-election fault", s.full("out"), "unclean.leader.election.enable=false"},
			[]string{"isr fault", s.full("seq.changelog"), "brokers [2]"},
			[]string{"transaction-protocol warning", "transaction.version=2"},
			[]string{"transaction-protocol warning", "transaction.partition.verification.enable=true"},
			[]string{"timeouts fault", "broker 1", "transaction.max.timeout.ms is 5000"},
			[]string{"cleanup-policy fault", s.full("seq.changelog"), "cleanup.policy=compact"},
			[]string{"size-limits warning", s.full("thin"), "max.message.bytes=1048588"},
			[]string{"retention warning", "only 2h0m0s"},
			[]string{"retention fault", s.full("in/0"), "over half"},
			[]string{"retention fault", s.full("in/1"), "offsets 0 to 0 were deleted"},
			[]string{"hanging-transactions fault", s.full("thin/0@0"), `"late" hangs`, "find-hanging --topic " + s.full("thin")},
			[]string{"hanging-transactions warning", s.full("in/1"), "cannot be told"},
			[]string{"acls fault", "User:alice --topic " + s.full("out") + " --operation Write"},
			[]string{"acls fault", "--group " + s.full("seq") + " --operation Read"},
			[]string{"acls fault", "--transactional-id " + s.full("seq.") + " --resource-pattern-type prefixed --operation Write"},
			[]string{"source-keys warning", "1 of the newest", "no key"},
			[]string{"strays warning", "1 of the newest"},
			[]string{"idempotence warning", "1 of the newest", "enable.idempotence=true"},
		)
	})
	if e.status != 1 {
		t.Errorf("doctor exited with %d, want 1", e.status)
	}
	s.expectNoCommandAltersOthers(e)
}

// guardedCluster is sound brokers, on which the topology's user has no rights and the test has all.
func (s *scene) guardedCluster(brokers int, defaults map[string]string) *apache.Cluster {
	properties := map[string]string{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:ANONYMOUS",
		"min.insync.replicas": fmt.Sprint(brokers/2 + 1), "offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1",
	}
	maps.Copy(properties, defaults)
	cluster, err := apache.Start(s.ctx, apache.Options{
		Version: os.Getenv("EOSPROC_KAFKA"), Brokers: brokers, Heap: "512m", Users: map[string]string{user: password},
		JavaFlags: []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"}, Properties: properties,
	})
	s.must(err)
	s.Cleanup(cluster.Stop)
	s.brokers = cluster.Addrs()
	s.connect()
	s.connectThrough(cluster.AddrsOf(apache.SASL), sasl("plain", "password: ${KAFKA_PASSWORD}"))
	return cluster
}

func allow(operations ...kadm.ACLOperation) *kadm.ACLBuilder {
	return kadm.NewACLs().Allow("User:" + user).Operations(operations...).ResourcePatternType(kadm.ACLPatternLiteral)
}

func (s *scene) grant(acls ...*kadm.ACLBuilder) {
	s.Helper()
	for _, acl := range acls {
		created, err := s.admin.CreateACLs(s.ctx, acl)
		s.must(err)
		for _, result := range created {
			s.must(result.Err)
		}
	}
}

func isKafka3() bool { return strings.HasPrefix(os.Getenv("EOSPROC_KAFKA"), "3.") }

func (s *scene) expectSound() {
	s.Helper()
	s.eventually(func() error {
		e := s.doctor()
		if isKafka3() && len(e.Findings) == 1 && e.Findings[0].Check == "transaction-protocol" {
			e.Findings = nil
		}
		if e.status != 0 || len(e.Findings) > 0 || len(e.NotChecked) > 0 {
			return fmt.Errorf("want every check made and passed: %+v", e)
		}
		return nil
	})
}

func (s *scene) spoilTopics() {
	s.stages += "      - topic: @thin\n"
	s.createOn("thin", []int32{0}, "max.message.bytes", "2000")
	s.configure("thin", "min.insync.replicas", "1")
	s.configure("in", "min.insync.replicas", "1")
	s.configure("in", "retention.ms", "7200000")
	s.configure("out", "unclean.leader.election.enable", "true")
	s.configure("seq.changelog", "cleanup.policy", "compact,delete")
	s.grant(allow(kadm.OpRead, kadm.OpWrite).Topics(s.full("thin")))
}

func (s *scene) spoilInput() {
	old := event(onZero, 3)
	old.Timestamp = time.Now().Add(-90 * time.Minute)
	s.send("in", old, event(onOne, 1), kgo.KeyStringRecord(onZero, `{"sequenceNo":1}`))
	s.expire("in", 1, 1)
	s.sendAstray("in", event(onOne, 2))
	careless := s.newClient(kgo.DisableIdempotentWrite())
	defer careless.Close()
	s.must(s.sendWith(careless, "in", event(onZero, 4)))
}

// spoilTransactions leaves one transaction open, and makes one hang as a delayed write does on a broker
// that does not verify it: the partition has it, and the coordinator has never heard of it.
func (s *scene) spoilTransactions() {
	_, err := s.admin.AlterBrokerConfigs(s.ctx, []kadm.AlterConfig{{Name: "transaction.partition.verification.enable", Value: new("false")}})
	s.must(err)
	if !isKafka3() {
		s.eventually(func() error {
			request := kmsg.NewPtrUpdateFeaturesRequest()
			const safeDowngrade = 2
			request.FeatureUpdates = []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: "transaction.version", MaxVersionLevel: 1, UpgradeType: safeDowngrade}}
			response, err := request.RequestWith(s.ctx, s.client)
			if err != nil {
				return err
			}
			return kerr.ErrorForCode(response.ErrorCode)
		})
	}
	old := kgo.MaxVersions(kversion.V3_5_0())
	slow := s.newClient(old, kgo.TransactionalID("slow *"), kgo.TransactionTimeout(10*time.Minute))
	s.Cleanup(slow.Close)
	s.must(slow.BeginTransaction())
	pending := event(onOne, 3)
	pending.Partition = 1
	s.must(s.sendWith(slow, "in", pending))

	late := s.newClient(old, kgo.TransactionalID("late"))
	defer late.Close()
	id, epoch, err := late.ProducerID(s.ctx)
	s.must(err)
	s.eventually(func() error {
		request := &kmsg.ProduceRequest{TransactionID: new("late"), Topics: []kmsg.ProduceRequestTopic{{
			Topic: s.full("thin"), Partitions: []kmsg.ProduceRequestTopicPartition{{Records: transactionalBatch(id, epoch)}},
		}}}
		response, err := request.RequestWith(s.ctx, late.Broker(0))
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	})
}

func transactionalBatch(id int64, epoch int16) []byte {
	const transactional, lengthEnd, crcAt, crcEnd = 0x10, 12, 17, 21
	record := kmsg.Record{}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	now := time.Now().UnixMilli()
	batch := (&kmsg.RecordBatch{
		Magic: 2, Attributes: transactional, FirstTimestamp: now, MaxTimestamp: now, ProducerID: id, ProducerEpoch: epoch,
		NumRecords: 1, Records: record.AppendTo(nil),
	}).AppendTo(nil)
	encoding.BigEndian.PutUint32(batch[lengthEnd-4:], uint32(len(batch)-lengthEnd))
	encoding.BigEndian.PutUint32(batch[crcAt:], crc32.Checksum(batch[crcEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}

// spoilBrokers restarts broker 1 with too short a transaction timeout, and stops broker 2.
func (s *scene) spoilBrokers(cluster *apache.Cluster) {
	shutDown := func(broker int) {
		s.must(cluster.Signal(broker, syscall.SIGTERM))
		s.eventually(func() error {
			if cluster.Signal(broker, syscall.Signal(0)) == nil {
				return fmt.Errorf("broker %d still runs", broker)
			}
			return nil
		})
	}
	file := filepath.Join(cluster.Dir(), "broker-1", "server.properties")
	settings, err := os.ReadFile(file)
	s.must(cmp.Or(err, os.WriteFile(file, append(settings, "transaction.max.timeout.ms=5000\n"...), 0o600)))
	shutDown(1)
	s.must(cluster.Restart(s.ctx, 1))
	s.awaitChangelog(func(p kadm.PartitionDetail) bool { return len(p.ISR) == 3 })
	shutDown(2)
}
