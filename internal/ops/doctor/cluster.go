package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Kafka's own logs, which it creates on first use.
const (
	transactionLog = "__transaction_state"
	offsetLog      = "__consumer_offsets"
)

// cluster is what the brokers say of themselves and of the topology's topics.
type cluster struct {
	brokers         []int32
	defaultReplicas int      // zero if no broker shows it
	names           []string // of the topology's topics
	topics          map[string]*topic
}

type topic struct {
	name       string
	err        error // nil if it exists and may be seen
	partitions []kmsg.MetadataResponseTopicPartition
	allowed    int32 // a bit for each kmsg.ACLOperation; negative if the broker does not say
	settings   settings
}

func (t *topic) exists() bool  { return t.err == nil }
func (t *topic) missing() bool { return errors.Is(t.err, kerr.UnknownTopicOrPartition) }

// replicas is the count of the partition with the fewest.
func (t *topic) replicas() (fewest int) {
	for i, p := range t.partitions {
		if i == 0 || len(p.Replicas) < fewest {
			fewest = len(p.Replicas)
		}
	}
	return fewest
}

// settings are a topic's or a broker's. They are empty if they could not be read.
type settings map[string]string

func (s settings) number(name string) (int64, bool) {
	n, err := strconv.ParseInt(s[name], 10, 64)
	return n, err == nil
}

func settingsOf(resource kadm.ResourceConfig) settings {
	s := settings{}
	for _, config := range resource.Configs {
		s[config.Key] = config.MaybeValue()
	}
	return s
}

func (e *exam) describe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, stage := range e.plan.Stages {
		e.names = union(e.names, slices.Concat(stage.Sources, stage.Rules.Written())...)
	}
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation, request.IncludeTopicAuthorizedOperations = false, true
	e.topics = map[string]*topic{}
	for _, name := range union(slices.Clone(e.names), transactionLog, offsetLog) {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
		e.topics[name] = &topic{name: name, err: kerr.UnknownTopicOrPartition, allowed: -1}
	}
	metadata, err := request.RequestWith(ctx, e.client)
	if err != nil {
		return fmt.Errorf("describe the topics: %w", err)
	}
	for _, b := range metadata.Brokers {
		e.brokers = append(e.brokers, b.NodeID)
	}
	if slices.Sort(e.brokers); len(e.brokers) == 0 {
		return errors.New("the cluster lists no live broker: check its controllers")
	}
	for _, described := range metadata.Topics {
		if t := e.topics[*described.Topic]; t != nil {
			t.err, t.partitions, t.allowed = kerr.ErrorForCode(described.ErrorCode), described.Partitions, described.AuthorizedOperations
			slices.SortFunc(t.partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return cmp.Compare(a.Partition, b.Partition) })
		}
	}
	for _, name := range union(slices.Clone(e.names), transactionLog, offsetLog) {
		e.readSettings(ctx, e.topics[name])
	}
	return nil
}

// readSettings also says which checks must do without the topic or its settings.
func (e *exam) readSettings(ctx context.Context, t *topic) {
	needSettings, ours := []Check{MinInsync, UncleanElection}, slices.Contains(e.names, t.name)
	if ours {
		needSettings = append(needSettings, CleanupPolicy, SizeLimits, Retention)
	}
	switch {
	case t.missing() && ours && !e.isWritten(t.name):
		e.omit(t.name, "it does not exist", append(needSettings, Replication, ISR, HangingTransaction)...)
	case t.missing():
	case t.err != nil && ours:
		e.omit(t.name, because(t.err), append(needSettings, Replication, ISR, Topics, HangingTransaction)...)
	case t.err != nil:
		e.omit(t.name, because(t.err), append(needSettings, Replication, ISR)...)
	default:
		described, err := e.admin.DescribeTopicConfigs(ctx, t.name)
		resource, absent := described.On(t.name, nil)
		if err = cmp.Or(err, absent, resource.Err); err != nil {
			e.omit(t.name, "settings: "+because(err), needSettings...)
			return
		}
		t.settings = settingsOf(resource)
	}
}

// existing returns those of names that exist and may be seen.
func (e *exam) existing(names ...string) (found []*topic) {
	for _, name := range names {
		if t := e.topics[name]; t.exists() {
			found = append(found, t)
		}
	}
	return found
}

func isDenied(err error) bool {
	return errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.GroupAuthorizationFailed) ||
		errors.Is(err, kerr.ClusterAuthorizationFailed) || errors.Is(err, kerr.TransactionalIDAuthorizationFailed)
}

// because words the reason for an omission.
func because(err error) string {
	switch {
	case isDenied(err):
		return "this user's ACLs do not allow a look"
	case errors.Is(err, context.DeadlineExceeded):
		return "no answer in time"
	}
	return err.Error()
}
