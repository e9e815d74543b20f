// Package embedded runs a Kafka-compatible broker (franz-go's kfake) inside the process, for the demo,
// for trying a topology and for quick tests. It is not Kafka, and its timings say nothing.
package embedded

import (
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
)

const (
	maxBatchBytes = 9 << 20 // an 8 MiB record, with room for its key and headers

	// kfake loses a committed value if it compacts during a transaction that later aborts, so its
	// cleaner must never wake.
	cleanerInterval = 100 * 365 * 24 * time.Hour
)

// Options configure a broker. The zero value is an empty broker, in memory, on a free port.
type Options struct {
	Port    int              // on 127.0.0.1; zero picks a free one
	DataDir string           // empty keeps everything in memory
	Topics  map[string]int32 // topics to create, with their partition counts
}

// Broker is a running broker.
type Broker struct {
	cluster *kfake.Cluster
}

// Start starts a broker on the loopback interface.
func Start(o Options) (*Broker, error) {
	opts := []kfake.Opt{
		kfake.NumBrokers(1),
		kfake.Ports(o.Port),
		kfake.BrokerConfigs(map[string]string{
			"log.cleaner.backoff.ms":       strconv.FormatInt(cleanerInterval.Milliseconds(), 10),
			"message.max.bytes":            strconv.Itoa(maxBatchBytes),
			"group.min.session.timeout.ms": "1000",
		}),
	}
	if o.DataDir != "" {
		opts = append(opts, kfake.DataDir(o.DataDir))
	}
	for topic, partitions := range o.Topics {
		opts = append(opts, kfake.SeedTopics(partitions, topic))
	}
	cluster, err := kfake.NewCluster(opts...)
	if err != nil {
		return nil, fmt.Errorf("start the embedded broker: %w", err)
	}
	return &Broker{cluster: cluster}, nil
}

// Addr is the broker's host and port.
func (b *Broker) Addr() string { return b.cluster.ListenAddrs()[0] }

// Close stops the broker.
func (b *Broker) Close() { b.cluster.Close() }
