package apache

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eosproc/eosproc/test/kit/process"
)

const startTimeout = 3 * time.Minute

type broker struct {
	id    int
	dir   string
	addrs map[Listener]string

	proxied []proxiedListener

	// process is nil until the first start.
	process *process.Process
}

type proxiedListener struct{ bound, advertised string }

func (b *broker) settingsFile() string { return filepath.Join(b.dir, "server.properties") }
func (b *broker) dataDir() string      { return filepath.Join(b.dir, "data") }

// format writes the broker's settings, and prepares its data folder unless an earlier run did.
func (c *Cluster) format(ctx context.Context, b *broker, clusterID string) error {
	if err := os.MkdirAll(b.dir, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(b.settingsFile(), c.settings(b), 0o600); err != nil {
		return err
	}
	if exists(filepath.Join(b.dataDir(), "meta.properties")) {
		return nil
	}
	args := []string{"-XX:TieredStopAtLevel=1", "-cp", c.classPath,
		"kafka.tools.StorageTool", "format", "-t", clusterID, "-c", b.settingsFile()}
	args = append(args, scramFlags(c.options.Users)...)
	if out, err := exec.CommandContext(ctx, c.java, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("formatting %s: %w\n%s", b.dataDir(), err, lastLines(string(out)))
	}
	return nil
}

// launch starts the broker and waits until it knows itself among at least so many live brokers.
func (c *Cluster) launch(ctx context.Context, b *broker, live int) error {
	cmd := exec.Command(c.java, slices.Concat(
		[]string{"-Xmx" + c.options.Heap, "-Dorg.slf4j.simpleLogger.showDateTime=true"},
		c.options.JavaFlags,
		[]string{"-cp", c.classPath, "kafka.Kafka", b.settingsFile()})...)
	started, err := process.Start(cmd, process.Options{Name: fmt.Sprint("broker ", b.id), LogFile: filepath.Join(b.dir, "broker.log")})
	if err != nil {
		return err
	}
	b.process = started
	return b.awaitReady(ctx, live)
}

func (b *broker) awaitReady(ctx context.Context, live int) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for ; !b.ready(ctx, live); time.Sleep(100 * time.Millisecond) {
		if !b.process.Running() {
			return fmt.Errorf("broker %d exited:\n%s", b.id, lastLines(b.process.Log()))
		}
		if ctx.Err() != nil {
			return fmt.Errorf("waiting for broker %d: %w\n%s", b.id, ctx.Err(), lastLines(b.process.Log()))
		}
	}
	return nil
}

func (b *broker) ready(ctx context.Context, live int) bool {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.addrs[Plain]))
	if err != nil {
		return false
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{}
	metadata, err := request.RequestWith(ctx, client.SeedBrokers()[0])
	return err == nil && len(metadata.Brokers) >= live &&
		slices.ContainsFunc(metadata.Brokers, func(m kmsg.MetadataResponseBroker) bool { return int(m.NodeID) == b.id })
}

func (b *broker) kill() {
	if b.process != nil {
		b.process.Kill()
	}
}
