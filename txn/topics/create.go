package topics

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eosproc/eosproc/txn/internal/wait"
	"github.com/eosproc/eosproc/txn/link"
)

// creator makes one topic.
type creator struct {
	stage *link.Stage
	need
}

func (c creator) create(ctx context.Context) error {
	replicas, defaults, err := c.awaitBrokers(ctx)
	if err != nil {
		return err
	}
	settings := c.settings()
	settings["min.insync.replicas"] = strconv.Itoa(replicas/2 + 1)
	if usual, ours := defaults[retention].Value, settings[retention]; usual != nil && ours != "" {
		settings[retention] = longerRetention(ours, *usual)
	}
	created, err := c.stage.Admin.CreateTopic(ctx, c.partitions, int16(replicas), pointers(settings), c.name)
	if forbidsSetting(err) {
		c.fitToPolicy(ctx, replicas, settings)
		created, err = c.stage.Admin.CreateTopic(ctx, c.partitions, int16(replicas), pointers(settings), c.name)
	}
	if err == nil {
		c.stage.Log.Info("created topic", "topic", c.name, "partitions", c.partitions, "replicas", replicas)
	} else if created.ErrMessage != "" {
		err = fmt.Errorf("%w (%s)", err, created.ErrMessage)
	}
	return err
}

// awaitBrokers returns once there is a live broker for each replica that the topic should have. A topic's
// replicas are fixed when it is created, so it is better to wait than to settle for fewer. It also returns
// the cluster's default settings, if they can be read.
func (c creator) awaitBrokers(ctx context.Context) (replicas int, defaults map[string]kadm.Config, err error) {
	const warnEvery = 15 * time.Second
	for warned := (time.Time{}); ; {
		sources, err := Describe(ctx, c.stage.Client, c.stage.Sources...)
		if err != nil {
			return 0, nil, err
		}
		usual, err := c.clusterDefaults(ctx)
		if err != nil {
			return 0, nil, err
		}
		if replicas = wantedReplicas(sources, usual); replicas <= sources.brokers {
			return replicas, usual.Configs, nil
		}
		if time.Since(warned) >= warnEvery {
			warned = time.Now()
			c.stage.Log.Warn("waiting for brokers, to create a topic with as many replicas as the cluster's default or the source has: "+
				"start them, or create the topic yourself", "topic", c.name, "replicas", replicas, "brokers", sources.brokers)
		}
		if errors.Is(usual.Err, kerr.TopicAlreadyExists) {
			return 0, nil, usual.Err
		}
		if err := wait.Sleep(ctx, 500*time.Millisecond); err != nil {
			return 0, nil, err
		}
	}
}

// wantedReplicas is the most of the cluster's default, a source's replicas, and the live brokers up to three.
func wantedReplicas(sources *Description, usual kadm.CreateTopicResponse) int {
	replicas := max(int(usual.ReplicationFactor), min(sources.brokers, 3))
	for _, source := range sources.Topics {
		replicas = max(replicas, source.replicas)
	}
	if errors.Is(usual.Err, kerr.InvalidReplicationFactor) { // The default is more than the live brokers.
		replicas = max(replicas, sources.brokers+1)
	}
	return replicas
}

// clusterDefaults learns from a dry run what a topic would get, which takes no right on the cluster. Kafka
// tells only a user who may read the topic's settings, and a stage needs that right only under its own prefix.
func (c creator) clusterDefaults(ctx context.Context) (kadm.CreateTopicResponse, error) {
	const defaultReplicas = -1
	usual, err := c.dryRun(ctx, defaultReplicas, nil)
	if err != nil || usual.Err != nil || usual.ReplicationFactor > 0 {
		return usual, err
	}
	underOwnPrefix := creator{c.stage, need{name: c.stage.Rules.ID + ".defaults", partitions: 1}}
	own, err := underOwnPrefix.dryRun(ctx, defaultReplicas, nil)
	if own.Err != nil {
		return usual, nil
	}
	return own, err
}

// dryRun asks what creating the topic would do. An error that a retry cannot cure is in the response.
func (c creator) dryRun(ctx context.Context, replicas int, settings map[string]string) (kadm.CreateTopicResponse, error) {
	responses, err := c.stage.Admin.ValidateCreateTopics(ctx, c.partitions, int16(replicas), pointers(settings), c.name)
	if response := responses[c.name]; err != nil || !kerr.IsRetriable(response.Err) {
		return response, err
	}
	return kadm.CreateTopicResponse{}, responses[c.name].Err
}

func forbidsSetting(err error) bool {
	return errors.Is(err, kerr.InvalidConfig) || errors.Is(err, kerr.PolicyViolation)
}

// fitToPolicy leaves in settings the best size limit and the guards that the cluster takes. If the cluster forbids the
// topic even with the least size and no guard, it changes nothing, and the error stands.
func (c creator) fitToPolicy(ctx context.Context, replicas int, settings map[string]string) {
	taken := maps.Clone(settings)
	maps.DeleteFunc(taken, func(name, _ string) bool { return c.guards[name] != "" })
	forbidden := func() bool {
		response, _ := c.dryRun(ctx, replicas, taken)
		return forbidsSetting(response.Err)
	}
	allows := func(limit string) bool { taken[maxMessageBytes] = limit; return !forbidden() }
	if !slices.ContainsFunc(c.size.limitsFrom(c.size.least), allows) {
		return
	}
	settings[maxMessageBytes] = taken[maxMessageBytes]
	for _, name := range slices.Sorted(maps.Keys(c.guards)) {
		if taken[name] = settings[name]; forbidden() {
			c.stage.Log.Warn("the cluster does not let a topic have this setting, so its own applies", "topic", c.name, "setting", name+"="+settings[name])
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
