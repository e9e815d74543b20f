package topics

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eosproc/eosproc/internal/kafka"
	"github.com/eosproc/eosproc/processor/stored"
	"github.com/eosproc/eosproc/txn/limits"
)

// createdMaxBytes is the usual size limit of the topics that a stage creates. It is well above Kafka's
// default, because a compressed input can be much larger than its own topic's limit.
const createdMaxBytes = 8 << 20

// size is the max.message.bytes that a stage wants for its topics. Many clusters cap that setting, so only what the
// sources already have is required. Otherwise each stage of a chain would need more than the one before.
type size struct {
	// least is the largest limit among the sources.
	least int
	// withRoom also holds what the stage stores beside a record. With less, the very largest inputs become dead letters.
	withRoom int
}

func sizeFor(sources []string, d *Description) (s size) {
	for _, source := range sources {
		s.least = max(s.least, d.Topics[source].maxBytes())
	}
	s.withRoom = min(s.least+stored.Room+limits.Framing, kafka.LargestBatch)
	return s
}

func (s size) best() int { return max(s.withRoom, createdMaxBytes) }

// limitsFrom returns the values to try, from the best down to least.
func (s size) limitsFrom(least int) (values []string) {
	for _, limit := range slices.Compact([]int{s.best(), s.withRoom, s.least}) {
		if limit >= least {
			values = append(values, strconv.Itoa(limit))
		}
	}
	return values
}

// tolerates tries to raise the limit of a topic that lacks room. It reports that the topic stays as it is.
func (p *Provider) tolerates(ctx context.Context, n need, t Topic) bool {
	if p.tolerated[n.name] == t.maxBytes() {
		return true
	}
	if p.stage.Cluster.CreateTopics {
		if denial, denied := errors.AsType[*kerr.Error](p.raiseLimit(ctx, n, n.size.withRoom)); !denied || denial.Retriable {
			return false
		}
	}
	p.tolerated[n.name] = t.maxBytes()
	p.stage.Log.Warn("a topic's max.message.bytes could not be raised, so an input that is nearly as large becomes a dead letter",
		"topic", n.name, "limit", t.maxBytes(), "largest_input", t.MaxRecordBytes()-stored.Room)
	return true
}

// raiseLimit gives the topic the best limit that the cluster allows, down to least.
func (p *Provider) raiseLimit(ctx context.Context, n need, least int) (err error) {
	for _, limit := range n.size.limitsFrom(least) {
		if err = p.setLimit(ctx, n.name, limit); !forbidsSetting(err) {
			break
		}
	}
	return err
}

func (p *Provider) setLimit(ctx context.Context, topic, limit string) error {
	altered, err := p.stage.Admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Op: kadm.SetConfig, Name: maxMessageBytes, Value: &limit}}, topic)
	if err == nil && len(altered) > 0 {
		return altered[0].Err
	}
	return err
}
