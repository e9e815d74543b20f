package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eosproc/eosproc/processor/core"
)

// createdMaxBytes is the size limit of the topics that a stage creates. It is well above Kafka's
// default, because a compressed input can be much larger than its own topic's limit.
const createdMaxBytes = 8 * mib

// MaxTasks is the most partitions that a source may have. Each is a task, with connections and a store of its own.
const MaxTasks = 4096

// need is a topic as the stage requires it.
type need struct {
	name       string
	partitions int32
	grows      bool // it must have that many partitions, not just be created with them
	configs    map[string]string
	guards     map[string]string // further settings to create it with, where the cluster lets a topic have them
	maxBytes   int               // that an existing topic must take; zero for any
}

// taskCount is the partition count of the widest source.
func (s *stage) taskCount(ts *topics) (count int32) {
	for _, source := range s.plan.Sources {
		count = max(count, ts.byName[source].partitions)
	}
	return count
}

func (s *stage) needs(ts *topics) []need {
	room := 0
	for _, source := range s.plan.Sources {
		room = min(max(room, ts.byName[source].maxBytes()+core.Room+framing), largestBatch)
	}
	with := func(configs map[string]string) map[string]string {
		configs[configMaxBytes] = strconv.Itoa(max(room, createdMaxBytes))
		return configs
	}
	forever := with(map[string]string{configCleanup: "delete", configRetention: "-1", configRetentionBytes: "-1"})
	compacted := with(map[string]string{configCleanup: "compact", "segment.bytes": strconv.Itoa(256 * mib)})
	output := with(map[string]string{
		configCleanup: "delete", configRetention: strconv.FormatInt(leastSinkRetention.Milliseconds(), 10), configRetentionBytes: "-1",
	})
	// A store that was away for longer than half of delete.retention.ms is rebuilt.
	compactedGuards := guards()
	compactedGuards[configDeleteRetention] = strconv.FormatInt((24 * time.Hour).Milliseconds(), 10)
	compactedGuards[configCompactionLag] = "0"
	tasks := s.taskCount(ts)
	needs := []need{
		{name: s.rules.Changelog(), partitions: tasks, grows: true, configs: compacted, guards: compactedGuards, maxBytes: room},
		{name: s.rules.Inbox(), partitions: tasks, grows: true, configs: forever, guards: guards(), maxBytes: room},
		{name: s.rules.Journal(), partitions: 1, configs: forever, guards: guards()},
		{name: s.rules.DeadLetter.Topic, partitions: 1, configs: forever, guards: guards()},
	}
	for _, sink := range s.rules.AllSinks() {
		if !slices.ContainsFunc(needs, func(n need) bool { return n.name == sink.Topic }) {
			needs = append(needs, need{name: sink.Topic, partitions: cmp.Or(sink.Partitions, tasks), configs: output, guards: guards()})
		}
	}
	return needs
}

// lack says how a topic falls short of n, or nothing.
func (n need) lack(ts *topics) string {
	switch t, exists := ts.byName[n.name]; {
	case !exists:
		var settings []string
		for name, value := range n.settings() {
			settings = append(settings, name+"="+value)
		}
		slices.Sort(settings)
		return fmt.Sprintf("create %s (partitions: %d; %s)", n.name, n.partitions, strings.Join(settings, ", "))
	case n.grows && t.partitions < n.partitions:
		return fmt.Sprintf("grow %s to %d partitions", n.name, n.partitions)
	case t.maxBytes() < n.maxBytes:
		return fmt.Sprintf("raise %s of %s to %d", configMaxBytes, n.name, n.maxBytes)
	}
	return ""
}

// provide describes the stage's topics, first creating or growing those that fall short.
// Other instances may be doing the same.
func (s *stage) provide(ctx context.Context, mayCreate bool) (*topics, error) {
	names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.plan.Sources, s.rules.Written()))))
	for attempt := 1; ; attempt++ {
		ts, err := describeTopics(ctx, s.engine.client, names)
		if err == nil {
			var done bool
			if done, err = s.mend(ctx, ts, mayCreate); done {
				return ts, nil
			}
		}
		if _, fatal := classify(err, s.rules.ID); fatal || attempt == 100 {
			return nil, cmp.Or(err, errors.New("the topics that were created do not appear: check the cluster's controller"))
		}
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func (s *stage) mend(ctx context.Context, ts *topics, mayCreate bool) (done bool, err error) {
	for _, source := range s.plan.Sources {
		if _, exists := ts.byName[source]; !exists {
			return false, s.missing(source, "the source topic %s does not exist: create it, or correct the stage's source")
		}
		if err := checkWidth(source, ts.byName[source].partitions); err != nil {
			return false, err
		}
	}
	var lacks []string
	for _, n := range s.needs(ts) {
		lack := n.lack(ts)
		if lack == "" {
			continue
		}
		lacks = append(lacks, lack)
		if _, exists := ts.byName[n.name]; !exists && !mayCreate {
			return false, s.missing(n.name, "the topic %s was deleted while the stage ran: find out why before you start the stage again")
		}
		if s.engine.plan.Cluster.CreateTopics {
			if err := s.supply(ctx, ts, n); err != nil {
				return false, err
			}
		}
	}
	if len(lacks) > 0 && !s.engine.plan.Cluster.CreateTopics {
		return false, fatalf("topics are missing, and kafka.create_topics is false. Please %s", strings.Join(lacks, "; "))
	}
	clear(s.missingSince)
	return len(lacks) == 0, nil
}

func checkWidth(source string, partitions int32) error {
	if partitions > MaxTasks {
		return fatalf("the source topic %s has %d partitions, and a stage takes at most %d: send its records to a topic with fewer, and read that",
			source, partitions, MaxTasks)
	}
	return nil
}

// missing is fatal once a topic has stayed missing for a moment: one broker's metadata may lag.
func (s *stage) missing(name, format string) error {
	if s.missingSince[name].IsZero() {
		s.missingSince[name] = time.Now()
	}
	if time.Since(s.missingSince[name]) < 2*time.Second {
		return fmt.Errorf(format, name)
	}
	return fatalf(format, name)
}

func (s *stage) supply(ctx context.Context, ts *topics, n need) error {
	admin, lack := s.engine.admin, n.lack(ts)
	var err error
	switch t, exists := ts.byName[n.name]; {
	case !exists:
		err = s.create(ctx, n)
	case n.grows && t.partitions < n.partitions:
		var grown kadm.CreatePartitionsResponses
		if grown, err = admin.UpdatePartitions(ctx, int(n.partitions), n.name); err == nil {
			if err = grown.Error(); err == nil {
				s.log.Info("added partitions", "topic", n.name, "partitions", n.partitions)
			}
		}
	default:
		var altered kadm.AlterConfigsResponses
		raise := []kadm.AlterConfig{{Op: kadm.SetConfig, Name: configMaxBytes, Value: new(n.configs[configMaxBytes])}}
		if altered, err = admin.AlterTopicConfigs(ctx, raise, n.name); err == nil && len(altered) > 0 {
			err = altered[0].Err
		}
	}
	refusal, answered := errors.AsType[*kerr.Error](err)
	switch {
	case err == nil, refusal == kerr.TopicAlreadyExists, refusal == kerr.InvalidPartitions && ts.byName[n.name].partitions > 0:
		return nil
	case answered && !refusal.Retriable:
		return fatalf("could not %s: %w. Have the cluster's administrator do it", lack, err)
	}
	return fmt.Errorf("could not %s: %w", lack, err)
}

// checkSettings refuses topics that would lose what the stage keeps in them.
func (s *stage) checkSettings(ts *topics) error {
	if refused := s.refusals(ts); len(refused) > 0 {
		return fatalf("%s", refused[0].Problem)
	}
	return nil
}
