package txn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// leastSinkRetention is how long a sink that the stage creates keeps an output, unless the cluster's default is longer.
const leastSinkRetention = 7 * 24 * time.Hour

// guards override the broker defaults that could lose or refuse a committed record. Unlike a need's
// configs they are not checked afterwards, since some hosted clusters do not let a topic set them.
func guards() map[string]string {
	unlimited := strconv.FormatInt(math.MaxInt64, 10)
	return map[string]string{
		"unclean.leader.election.enable": "false",
		configTimestampType:              "CreateTime",
		configTimestampBefore:            unlimited,
		configTimestampAfter:             unlimited,
	}
}

// settings are all that a topic is created with, apart from those that depend on its replicas.
func (n need) settings() map[string]string {
	settings := maps.Clone(n.guards)
	maps.Copy(settings, n.configs)
	return settings
}

// create makes a topic. Its replicas are fixed from then on, so it waits for brokers rather than settle for fewer.
func (s *stage) create(ctx context.Context, n need) error {
	replicas, defaults, err := s.awaitBrokers(ctx, n)
	if err != nil {
		return err
	}
	settings := n.settings()
	settings["min.insync.replicas"] = strconv.Itoa(replicas/2 + 1)
	if usual, ours := defaults[configRetention].Value, settings[configRetention]; usual != nil && ours != "" {
		settings[configRetention] = longerRetention(ours, *usual)
	}
	created, err := s.engine.admin.CreateTopic(ctx, n.partitions, int16(replicas), pointers(settings), n.name)
	if refusesSetting(err) {
		s.dropRefusedGuards(ctx, n, replicas, settings)
		created, err = s.engine.admin.CreateTopic(ctx, n.partitions, int16(replicas), pointers(settings), n.name)
	}
	if err == nil {
		s.log.Info("created topic", "topic", n.name, "partitions", n.partitions, "replicas", replicas)
	} else if created.ErrMessage != "" {
		err = fmt.Errorf("%w (%s)", err, created.ErrMessage)
	}
	return err
}

// awaitBrokers returns once there is a live broker for each replica that a topic should have: the most of
// the cluster's default, a source's replicas, and the live brokers up to three. It also returns the
// cluster's default settings, if they can be read.
func (s *stage) awaitBrokers(ctx context.Context, n need) (replicas int, defaults map[string]kadm.Config, err error) {
	const tellEvery = 15 * time.Second
	for told := (time.Time{}); ; {
		ts, err := describeTopics(ctx, s.engine.client, s.plan.Sources)
		if err != nil {
			return 0, nil, err
		}
		usual, err := s.clusterDefaults(ctx, n)
		if err != nil {
			return 0, nil, err
		}
		replicas = max(int(usual.ReplicationFactor), min(ts.brokers, 3))
		for _, source := range ts.byName {
			replicas = max(replicas, source.replicas)
		}
		if errors.Is(usual.Err, kerr.InvalidReplicationFactor) {
			replicas = max(replicas, ts.brokers+1)
		}
		if replicas <= ts.brokers {
			return replicas, usual.Configs, nil
		}
		if time.Since(told) >= tellEvery {
			told = time.Now()
			s.log.Warn("waiting for brokers, to create a topic with as many replicas as the cluster's default or the source has: "+
				"start them, or create the topic yourself", "topic", n.name, "replicas", replicas, "brokers", ts.brokers)
		}
		if errors.Is(usual.Err, kerr.TopicAlreadyExists) {
			return 0, nil, usual.Err
		}
		if err := sleep(ctx, 500*time.Millisecond); err != nil {
			return 0, nil, err
		}
	}
}

// clusterDefaults learns from a dry run what a topic would get, which takes no right on the cluster. Kafka
// tells only a user who may read the topic's settings, and a stage needs that right only under its own prefix.
func (s *stage) clusterDefaults(ctx context.Context, n need) (kadm.CreateTopicResponse, error) {
	const defaultReplicas = -1
	usual, err := s.dryRun(ctx, n, defaultReplicas, nil)
	if err != nil || usual.Err != nil || usual.ReplicationFactor > 0 {
		return usual, err
	}
	own, err := s.dryRun(ctx, need{name: s.rules.ID + ".defaults", partitions: 1}, defaultReplicas, nil)
	if own.Err != nil {
		return usual, nil
	}
	return own, err
}

// dryRun asks what creating a topic would do. The cluster's refusal is in the response.
func (s *stage) dryRun(ctx context.Context, n need, replicas int, settings map[string]string) (kadm.CreateTopicResponse, error) {
	responses, err := s.engine.admin.ValidateCreateTopics(ctx, n.partitions, int16(replicas), pointers(settings), n.name)
	if response := responses[n.name]; err != nil || !kerr.IsRetriable(response.Err) {
		return response, err
	}
	return kadm.CreateTopicResponse{}, responses[n.name].Err
}

func refusesSetting(err error) bool {
	return errors.Is(err, kerr.InvalidConfig) || errors.Is(err, kerr.PolicyViolation)
}

// dropRefusedGuards leaves in settings the guards that the cluster takes. If it refuses the topic even
// without any, it leaves them all, and the refusal stands.
func (s *stage) dropRefusedGuards(ctx context.Context, n need, replicas int, settings map[string]string) {
	taken := maps.Clone(settings)
	maps.DeleteFunc(taken, func(name, _ string) bool { return n.guards[name] != "" })
	refused := func() bool {
		response, _ := s.dryRun(ctx, n, replicas, taken)
		return refusesSetting(response.Err)
	}
	if refused() {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(n.guards)) {
		if taken[name] = settings[name]; refused() {
			s.log.Warn("the cluster does not let a topic have this setting, so its own applies", "topic", n.name, "setting", name+"="+settings[name])
			delete(taken, name)
			delete(settings, name)
		}
	}
}

// longerRetention compares two values of retention.ms, where a negative one means for ever.
func longerRetention(ours, other string) string {
	ourMillis, _ := strconv.ParseInt(ours, 10, 64)
	otherMillis, err := strconv.ParseInt(other, 10, 64)
	if err == nil && ourMillis >= 0 && (otherMillis < 0 || otherMillis > ourMillis) {
		return other
	}
	return ours
}

func pointers(settings map[string]string) map[string]*string {
	pointed := make(map[string]*string, len(settings))
	for name, value := range settings {
		pointed[name] = &value
	}
	return pointed
}
