// Package apache runs Apache Kafka on loopback, for tests, benchmarks and `make kafka`.
// It needs Java 17 or later, and Maven for the first use of each version. Read cluster.go first.
package apache

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
)

// DefaultVersion is the Kafka that the project's claims rest on.
const DefaultVersion = "4.4.0"

// Options describe a cluster. The zero value is one broker of DefaultVersion on a free port.
type Options struct {
	// Version must be 3.9.0 or later.
	Version string
	Brokers int
	// Voters is how many of the brokers, from the first, are controllers too. The default is all.
	Voters int
	// Dir takes the data and logs. The default is a temporary folder, which Stop removes.
	Dir string
	// Port is the first broker's, and the others count up from it. The default is free ports.
	Port int
	// Heap is each broker's, written as for -Xmx. The default is 1g.
	Heap      string
	JavaFlags []string
	// Properties are broker settings, which win over the defaults.
	Properties map[string]string

	// Users, if not empty, opens the TLS, MutualTLS and SASL listeners too. It maps names to
	// passwords, which work with PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512.
	Users map[string]string

	// Proxies each get a plain listener of their own on every broker. One is told where that listens,
	// and returns the address for the broker to advertise, so that a client never gets past it.
	Proxies []func(broker int, addr string) (advertised string, err error)
}

// Cluster is a running Kafka cluster. On Linux its brokers also end when this process does.
// Its methods must not be called concurrently.
type Cluster struct {
	// Certificates is set if Options.Users was.
	Certificates Certificates

	options   Options
	java      string
	classPath string
	temporary bool
	brokers   []*broker
}

// Start returns once every broker answers. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	options.Version = cmp.Or(options.Version, DefaultVersion)
	options.Brokers = cmp.Or(options.Brokers, 1)
	options.Voters = cmp.Or(options.Voters, options.Brokers)
	options.Heap = cmp.Or(options.Heap, "1g")
	if options.Brokers < 0 {
		return nil, fmt.Errorf("cannot start %d brokers: ask for 1 or more", options.Brokers)
	}
	java, err := findTool("java", "Java 17 or later")
	if err != nil {
		return nil, err
	}
	jars, err := Jars(ctx, "kafka-"+options.Version,
		"org.apache.kafka:kafka_2.13:"+options.Version, "org.slf4j:slf4j-simple:1.7.36")
	if err != nil {
		return nil, err
	}
	c := &Cluster{options: options, java: java, classPath: filepath.Join(jars, "*")}
	if err := c.start(ctx); err != nil {
		c.Stop()
		return nil, fmt.Errorf("cannot start Kafka %s: %w", options.Version, err)
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) (err error) {
	if err := c.makeDir(); err != nil {
		return err
	}
	if len(c.options.Users) > 0 {
		if c.Certificates, err = writeCertificates(c.options.Dir); err != nil {
			return err
		}
	}
	if err := c.placeBrokers(); err != nil {
		return err
	}
	id := newClusterID()
	group, ctx := errgroup.WithContext(ctx)
	for _, b := range c.brokers {
		group.Go(func() error {
			if err := c.format(ctx, b, id); err != nil {
				return err
			}
			return c.launch(ctx, b, len(c.brokers))
		})
	}
	return group.Wait()
}

func (c *Cluster) makeDir() (err error) {
	if c.options.Dir != "" {
		return os.MkdirAll(c.options.Dir, 0o755)
	}
	c.options.Dir, err = os.MkdirTemp("", "eosproc-kafka-")
	c.temporary = err == nil
	return err
}

// newClusterID returns 16 bytes in base64. Hex digits are base64 too, and never look like a flag.
func newClusterID() string {
	id := make([]byte, 11)
	_, _ = rand.Read(id)
	return hex.EncodeToString(id)[:21] + "A"
}

// Addrs lists the brokers' plain-text addresses.
func (c *Cluster) Addrs() []string { return c.AddrsOf(Plain) }

// AddrsOf lists the brokers' addresses for one kind of connection.
func (c *Cluster) AddrsOf(listener Listener) []string {
	var addrs []string
	for _, b := range c.brokers {
		addrs = append(addrs, b.addrs[listener])
	}
	return addrs
}

// Dir is the folder that holds each broker's settings, data and log.
func (c *Cluster) Dir() string { return c.options.Dir }

// Signal sends a signal to a broker, and fails if it is down. Brokers count from 0, as their node ids do.
func (c *Cluster) Signal(broker int, signal os.Signal) error {
	if err := c.brokers[broker].process.Signal(signal); err != nil {
		return fmt.Errorf("signal broker %d: %w", broker, err)
	}
	return nil
}

// Kill ends a broker as a crash would, and waits until it is gone.
func (c *Cluster) Kill(broker int) { c.brokers[broker].kill() }

// Restart kills a broker if it runs, starts it on its old data and ports, and waits until it answers.
func (c *Cluster) Restart(ctx context.Context, broker int) error {
	c.Kill(broker)
	return c.launch(ctx, c.brokers[broker], 1)
}

// Wipe kills a broker and deletes its replicas. The controller's log stays, as if on another disk.
func (c *Cluster) Wipe(broker int) error {
	c.Kill(broker)
	dir := c.brokers[broker].dataDir()
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !slices.Contains([]string{"__cluster_metadata-0", "meta.properties", "bootstrap.checkpoint"}, entry.Name()) {
			err = cmp.Or(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// Stop kills every broker.
func (c *Cluster) Stop() {
	for _, b := range c.brokers {
		b.kill()
	}
	if c.temporary {
		_ = os.RemoveAll(c.options.Dir)
	}
}
